import importlib
import socket
import uuid

import pytest

from unlens_device.install import watchdog


@pytest.fixture(params=["file", "abstract"])
def heard(request, tmp_path_factory, monkeypatch):
    """Call it for the messages that systemd has been sent since the last call."""
    path = str(tmp_path_factory.mktemp("run") / "notify")
    address = path if request.param == "file" else f"@{uuid.uuid4()}"
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "30000000")
    importlib.reload(watchdog)

    def receive():
        try:
            return [systemd.recv(100).decode(), *receive()]
        except BlockingIOError:
            return []

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address.replace("@", "\0"))
        systemd.setblocking(False)
        yield receive


def test_pings_once_a_second_and_at_once_when_the_deadline_changes(heard, monkeypatch):
    watchdog.ready()
    assert heard() == ["READY=1"]
    for now, busy_s in [(0, 0), (0.5, 0), (1.1, 0), (1.2, 40), (1.3, 0)]:
        with monkeypatch.context() as patch:
            patch.setattr(watchdog.time, "monotonic", lambda now=now: now)
            watchdog.alive(busy_s)
    assert heard() == [f"WATCHDOG_USEC={s}000000\nWATCHDOG=1" for s in (30, 30, 70, 30)]


def test_silent_outside_systemd_and_unharmed_by_a_lost_socket(heard, monkeypatch):
    monkeypatch.delenv("WATCHDOG_USEC")
    watchdog.alive()
    monkeypatch.setenv("NOTIFY_SOCKET", "/nonexistent")
    watchdog.ready()
    assert heard() == []
