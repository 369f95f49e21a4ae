"""All that a paired key can run: `python -m unlens_device.models.gate STATE`.

It answers requests on standard input. Whatever command the client asked for is ignored.
"""

import hashlib
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from unlens.errors import InputError
from unlens_device.models import hatch, wire
from unlens_device.models.wire import Message, Say

LONGEST_SILENCE_S, LONGEST_WORK_S = 30, 180
_CHUNK_BYTES = 1 << 16


def gate_command(state: Path) -> list[str]:
    return [sys.executable, "-I", "-m", "unlens_device.models.gate", str(state.absolute())]


def install_request(data: bytes, force: bool) -> Message:
    """The gate says `{"send": true}` when it is ready for the bytes."""
    digest = hashlib.sha256(data).hexdigest()
    return {"do": "install", "size": len(data), "sha256": digest, "force": force}


def install_locally(state: Path, data: bytes, force: bool, on_note: Say = wire.ignore) -> Any:
    """As a push does, without the SSH."""
    pipe = subprocess.PIPE
    with subprocess.Popen(gate_command(state), stdin=pipe, stdout=pipe) as gate:
        to_gate, from_gate = gate.stdin, gate.stdout
        assert to_gate and from_gate

        def send(part: bytes) -> None:
            to_gate.write(part)
            to_gate.flush()

        send(wire.encode(install_request(data, force)))
        return wire.await_result(
            from_gate,
            lambda note: send(data) if "send" in note else on_note(note),
            "The model crashed or hung the process that was checking it.",
        )


class Gate:
    def __init__(self, state: Path) -> None:
        self._state, self._deadline_s = state, time.monotonic() + LONGEST_SILENCE_S

    def serve(self) -> None:
        threading.Thread(target=self._leave_when_overdue, daemon=True).start()
        while line := sys.stdin.buffer.readline(_CHUNK_BYTES):
            self._allow(LONGEST_WORK_S)
            wire.answer(self._say, partial(self._handle, wire.decode(line) or {}))
            self._allow(LONGEST_SILENCE_S)

    def _handle(self, request: Message) -> object:
        match request:
            case {"do": "status" | "pull"}:
                return hatch.ask(self._state, request, self._say)
            case {"do": "install", "size": int(size), "sha256": str(digest), "force": bool(force)}:
                if not 0 <= size <= wire.MOST_BUNDLE_BYTES:
                    limit = wire.MOST_BUNDLE_BYTES >> 20
                    raise InputError(f"The bundle is too large: the limit is {limit} MiB.")
                from unlens_device.models.intake import install

                return install(
                    self._state, lambda: self._receive(size, digest), self._say, force=force
                )
            case {"do": "rollback", "to": None | str() as to}:
                from unlens_device.models.intake import rollback

                return rollback(self._state, to)
            case {"do": "enrol", "code": str(code), "key": str(key)}:
                from unlens_device.models.keys import KeyRing

                KeyRing(self._state, self._state).enrol(code, key)
                return None
        raise InputError("This key can only manage models.")

    def _receive(self, size: int, digest: str) -> bytes:
        self._say({"send": True})
        data = bytearray()
        while len(data) < size:
            self._allow(LONGEST_SILENCE_S)
            if not (chunk := sys.stdin.buffer.read(min(size - len(data), _CHUNK_BYTES))):
                raise InputError(f"The upload broke off after {len(data):,} of {size:,} bytes.")
            data += chunk
        self._allow(LONGEST_WORK_S)
        if hashlib.sha256(data).hexdigest() != digest:
            raise InputError("The bundle was damaged on its way: its checksum differs.")
        return bytes(data)

    def _say(self, message: Message) -> None:
        sys.stdout.buffer.write(wire.encode(message))
        sys.stdout.buffer.flush()
        self._allow(LONGEST_WORK_S)

    def _allow(self, seconds: float) -> None:
        self._deadline_s = time.monotonic() + seconds

    def _leave_when_overdue(self) -> None:
        """A dead link or a hung model must not keep the turn to install."""
        while time.monotonic() < self._deadline_s:
            time.sleep(1)
        os._exit(1)


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with suppress(BrokenPipeError):
        Gate(Path(sys.argv[1])).serve()
    os._exit(0)  # all is on disk, and unloading the libraries takes time
