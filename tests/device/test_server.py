"""The real server on loopback: TLS beside plain HTTP, and clients that stall."""

import email
import http.client
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice

import pytest

from tests.device.rigs import decode, until
from unlens.errors import InputError
from unlens_device.web import crowd, server, watching
from unlens_device.web.app import create_app
from unlens_device.web.context import shell
from unlens_device.web.server import WebServer


def get(port, path, trust=None):
    if trust:
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=trust)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    with closing(connection):
        connection.request("GET", path)
        reply = connection.getresponse()
        reply.body = reply.read()
        return reply


def test_one_port_speaks_tls_with_a_certificate_that_can_be_pinned_and_lasts(device):
    app = create_app(device, host="0.0.0.0")
    with WebServer(app, "127.0.0.1", 0) as running:
        pem = get(running.port, "/certificate.pem").body.decode()
        assert "PRIVATE" not in pem
        assert get(running.port, "/welcome").getheader("Location") == f"{running.url}/welcome"
        assert get(running.port, "/welcome", ssl.create_default_context(cadata=pem)).status == 200
    assert shell(create_app(device, host="0.0.0.0")).certificate.pem == pem


def test_clients_that_fall_silent_hold_up_nobody(device, monkeypatch):
    monkeypatch.setattr(server, "SILENCE_S", 3600)
    device.change_settings({"kiosk": True})
    app = create_app(device, host="0.0.0.0")
    trust = ssl.create_default_context(cadata=shell(app).certificate.pem)
    with ExitStack() as stalled, WebServer(app, "127.0.0.1", 0) as running:
        for said in [b"", b"\x16\x03\x01", b"GET /api/v1/live HT"] * 4:
            stalled.enter_context(socket.create_connection(("127.0.0.1", running.port))).send(said)
        assert get(running.port, "/api/v1/status", trust).status == 200
        assert until(lambda: get(running.port, "/api/v1/live").body)


def test_viewers_past_the_limit_are_sent_away_and_status_still_answers(device, monkeypatch):
    monkeypatch.setitem(crowd.MOST_WAITING, "audience", 4)
    monkeypatch.setattr(server, "THREADS", 6)
    monkeypatch.setattr(watching, "LONGEST_POLL_S", 60)
    app, pictures = create_app(device), type(device.live.pictures)()
    monkeypatch.setattr(device.live, "pictures", pictures)
    until(pictures.newest)
    with WebServer(app, "127.0.0.1", 0) as running, ThreadPoolExecutor(20) as pool:
        viewers = [pool.submit(get, running.port, "/api/v1/live?after=99999") for _ in range(20)]
        until(lambda: sum(viewer.done() for viewer in viewers) == 16)
        assert get(running.port, "/api/v1/status").status == 200
        for _ in range(100_000):
            pictures.put(pictures.newest()[1])
        answers = [(v.result().status, v.result().getheader("Retry-After")) for v in viewers]
    assert (answers.count((204, "1")), answers.count((200, None))) == (16, 4)


def test_requests_one_after_another_share_a_few_threads(device):
    app, used = create_app(device), set()
    app.before_request(lambda: used.add(threading.current_thread()))
    with WebServer(app, "127.0.0.1", 0) as running:
        assert {get(running.port, "/api/v1/status").status for _ in range(200)} == {200}
    assert len(used) < 20 and not any(thread.is_alive() for thread in used)


def test_a_port_in_use_is_explained(device):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError) as refusal:
        WebServer(create_app(device), "127.0.0.1", taken.getsockname()[1])
    assert "already in use" in str(refusal.value) and "--port" in refusal.value.hint


def test_one_request_brings_a_run_of_pictures_and_gives_its_seat_back(device, monkeypatch):
    monkeypatch.setitem(crowd.MOST_WAITING, "audience", 1)
    monkeypatch.setattr(watching, "LONGEST_POLL_S", 60)
    client = create_app(device).test_client()
    with client.get("/api/v1/live?seconds=10") as reply:
        sent = f"Content-Type: {reply.content_type}\r\n".encode()
        sent += b"".join(islice(reply.response, 2)) + b"\r\n--unlens-picture--"
        assert client.get("/api/v1/live").headers["Retry-After"]
    first, second = email.message_from_bytes(sent).get_payload()
    assert int(second["X-Frame"]) > int(first["X-Frame"])
    assert decode(second.get_payload(decode=True)).shape == (50, 80, 3)
    assert client.get("/api/v1/live?seconds=0.01").data.endswith(b"--unlens-picture--\r\n")
    assert client.get("/api/v1/live?seconds=11").status_code == 400
