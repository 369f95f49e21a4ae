"""The HTTP server. On a network one port speaks both plain HTTP and TLS."""

import logging
import signal
import socket
import ssl
import threading
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Self

import click
from cheroot import wsgi
from cheroot.makefile import MakeFile
from cheroot.server import HTTPConnection
from flask import Flask

from unlens.errors import InputError
from unlens_device.web.context import shell
from unlens_device.web.crowd import MOST_WAITING
from unlens_device.web.tls import own_names

log = logging.getLogger(__name__)

THREADS = max(MOST_WAITING.values()) + 32
SILENCE_S = 10
_TLS_HANDSHAKE = b"\x16"


class _Connection(HTTPConnection):
    """Shakes hands on a worker thread.

    cheroot's own TLS does so on the thread that accepts connections, where one phone that falls
    asleep in mid-handshake would hold up everybody.
    """

    server: "_Listener"
    _greeted = False

    def communicate(self) -> bool:
        if not self._greeted:
            self._greeted = True
            if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # a slow link skips pictures, not queues
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2**16)
            if self.server.tls:
                self._start_tls_if_offered(self.server.tls)
        return bool(super().communicate())  # type: ignore[no-untyped-call]

    def close(self) -> None:
        super().close()
        # cheroot caches these on the connection, a cycle that keeps it until a full collection.
        for cached in "resolve_peer_creds", "get_peer_creds":
            vars(self).pop(cached, None)

    def _start_tls_if_offered(self, context: ssl.SSLContext) -> None:
        if self.socket.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            return
        self.rfile.close()
        self.wfile.close()
        self.socket = context.wrap_socket(
            self.socket, server_side=True, do_handshake_on_connect=False
        )
        self.rfile, self.wfile = MakeFile(self.socket, "rb"), MakeFile(self.socket, "wb")
        self.ssl_env = {"wsgi.url_scheme": "https"}
        self.socket.do_handshake()


class _Listener(wsgi.Server):
    """Starts a thread only when none is idle.

    cheroot's own pool starts them all and uses each in turn, and each that has been used keeps a
    growing cache of the C library's memory.
    """

    ConnectionClass = _Connection
    keep_alive_conn_limit = 500
    max_request_header_size = 32 * 2**10
    expiration_interval = 0.1

    def __init__(self, app: Flask, host: str, port: int) -> None:
        super().__init__((host, port), app, 1, "unlens", request_queue_size=256, timeout=SILENCE_S)
        certificate = shell(app).certificate
        self.tls = certificate.context if certificate else None
        self._threads = ThreadPoolExecutor(THREADS, "request")
        self._talking: set[HTTPConnection] = set()
        try:
            self.prepare()
        except OSError as error:
            reason = str(error).rpartition("] ")[2].rstrip(")")
            raise InputError(
                f"Cannot listen on {host}, port {port}: {reason}.",
                hint="If unlens is already running, stop it; or choose another --port.",
            ) from error

    def process_conn(self, conn: HTTPConnection) -> None:
        self._threads.submit(self._answer, conn)

    def _answer(self, connection: HTTPConnection) -> None:
        self._talking.add(connection)
        keep_open = False
        try:
            with suppress(OSError):
                keep_open = self.ready and connection.communicate()  # type: ignore[no-untyped-call]
        except Exception:
            log.exception("A request could not be answered.")
        self._talking.discard(connection)
        self.put_conn(connection) if keep_open else connection.close()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        # Below the level of an error, these tell of visitors who walked out of range.
        if level >= logging.ERROR:
            log.error("%s", msg, exc_info=traceback)

    def hang_up(self) -> None:
        """Stop without waiting for clients that have gone silent."""
        self.stop()
        for connection in self._talking.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection.socket, socket.SHUT_RDWR)
        self._threads.shutdown()


class WebServer:
    """Listens from its creation, and answers inside a `with` block."""

    def __init__(self, app: Flask, host: str, port: int) -> None:
        self._listeners = [_Listener(app, host, port)]
        self.port = int(self._listeners[0].bind_addr[1])
        self._secure = shell(app).policy.on_network
        if self._secure and port == 80:
            # Browsers look for https://NAME there.
            try:
                self._listeners.append(_Listener(app, host, 443))
                shell(app).tls_port = 443
            except InputError:
                self._listeners[0].stop()
                raise
        name = own_names()[0] if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        scheme = "https" if self._secure else "http"
        self.url = f"{scheme}://{name}" + ("" if port == 80 else f":{self.port}")

    def __enter__(self) -> Self:
        for listener in self._listeners:
            threading.Thread(target=listener.serve, name="http", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for listener in self._listeners:
            listener.hang_up()


def run_server(
    app: Flask,
    host: str,
    port: int,
    *,
    open_browser: bool = False,
    when_ready: Callable[[], None] = lambda: None,
) -> None:
    """Say where the pages are, and serve them until Ctrl-C or SIGTERM."""

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with WebServer(app, host, port) as server, suppress(KeyboardInterrupt):
        click.echo(f"unlens is at {server.url}  (Ctrl-C stops it)")
        accounts, certificate = shell(app).accounts, shell(app).certificate
        if accounts and (code := accounts.setup_code):
            # Browsers do not send what follows the "#".
            click.echo(f"Setup code: {code}\nChoose your password at {server.url}/welcome#{code}")
        if certificate:
            click.echo(f"Certificate fingerprint (SHA-256): {certificate.fingerprint}")
        when_ready()
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        while True:
            threading.Event().wait(1)  # on Windows, Ctrl-C cannot break an endless wait
