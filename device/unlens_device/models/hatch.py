"""How a process on the device reaches the running service.

The service listens on loopback. Its port and a secret are in a file of the state folder, so whoever
may read that folder may ask.
"""

import json
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from unlens.errors import UnlensError
from unlens.files import write_atomically
from unlens_device.models import wire
from unlens_device.models.wire import Message, Say

_SILENCE_S = 120
_MOST_REQUEST_BYTES = 1 << 20


class NotRunningError(UnlensError):
    def __init__(self) -> None:
        super().__init__(
            "unlens is not running on the device.", "Start it, or see `unlens doctor`."
        )


def _address_file(state: Path) -> Path:
    return state / "models" / "hatch.json"


def ask(state: Path, request: Message, on_note: Say = wire.ignore) -> Any:
    try:
        address = json.loads(_address_file(state).read_bytes())
        link = socket.create_connection(("127.0.0.1", address["port"]), _SILENCE_S)
    except (FileNotFoundError, ConnectionError, ValueError):
        raise NotRunningError from None
    stopped = "unlens stopped on the device before it had answered."
    with link, link.makefile("rb") as reader:
        try:
            link.sendall(wire.encode(request | {"secret": address["secret"]}))
            return wire.await_result(reader, on_note, stopped)
        except (ConnectionError, TimeoutError):
            raise wire.HungUpError(stopped) from None


@contextmanager
def listening(state: Path, handle: Callable[[Message, Say], object]) -> Iterator[None]:
    secret = secrets.token_hex()

    class Caller(socketserver.StreamRequestHandler):
        timeout = _SILENCE_S

        def handle(self) -> None:
            with suppress(OSError):  # the caller has gone
                request = wire.decode(self.rfile.readline(_MOST_REQUEST_BYTES)) or {}
                if secrets.compare_digest(ascii(request.get("secret")), ascii(secret)):
                    wire.answer(self.say, lambda: handle(request, self.say))

        def say(self, message: Message) -> None:
            self.wfile.write(wire.encode(message))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Caller) as server:
        server.daemon_threads = True
        address = {"port": server.server_address[1], "secret": secret}
        _address_file(state).unlink(missing_ok=True)  # on a full disk, this makes the room
        with suppress(OSError):  # if not, the camera must run all the same
            write_atomically(_address_file(state), wire.encode(address), mode=0o600, durable=False)
        threading.Thread(target=server.serve_forever, args=[0.1], name="hatch", daemon=True).start()
        try:
            yield
        finally:
            _address_file(state).unlink(missing_ok=True)
            server.shutdown()
