"""Talking to a device's gate."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import paramiko

from unlens.progress import Progress, ignore_progress
from unlens_device.models import wire
from unlens_device.models.gate import install_request
from unlens_device.models.wire import HungUpError, Message, Say
from unlens_host.fleet.address import resolve
from unlens_host.fleet.roster import Roster
from unlens_host.fleet.ssh import LINK_ERRORS, log_in

SILENCE_S = 90
_CHUNK_BYTES = 1 << 17
_BROKE = "The connection broke, or the device's side was stopped, before it had answered."


class _Incoming(io.RawIOBase):
    """paramiko's own files take quadratic time over a long line."""

    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._channel.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Link:
    def __init__(self, transport: paramiko.Transport) -> None:
        self._transport = transport
        self._channel: paramiko.Channel | None = None

    @classmethod
    def to(cls, name: str, roster: Roster) -> Self:
        known, device = roster.find(name)
        return cls(log_in(resolve(known), device.host_key, device.user, [roster.key()]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """From any thread. It also ends a request that is waiting."""
        with suppress(*LINK_ERRORS):
            self._transport.close()

    def ask(
        self, request: Message, on_note: Say = wire.ignore, silence_s: float = SILENCE_S
    ) -> Any:
        try:
            if self._channel is None:
                self._channel = self._transport.open_session(timeout=silence_s)
                self._channel.exec_command("unlens-gate")  # the key decides what runs
                self._reader = io.BufferedReader(_Incoming(self._channel), _CHUNK_BYTES)
            self._channel.settimeout(silence_s)
            self._channel.sendall(wire.encode(request))
            return wire.await_result(self._reader, on_note, _BROKE)
        except TimeoutError:
            raise HungUpError(f"The device said nothing for {silence_s:g} s.") from None
        except LINK_ERRORS as error:
            raise HungUpError(_BROKE) from error

    def install(
        self,
        bundle: bytes,
        force: bool = False,
        progress: Progress = ignore_progress,
        on_step: Callable[[str], None] = lambda step: None,
    ) -> Any:
        def on_note(note: Message) -> None:
            if "step" in note:
                on_step(note["step"])
            elif "send" in note and self._channel:
                on_step("Sending")
                for start in range(0, len(bundle), _CHUNK_BYTES):
                    self._channel.sendall(bundle[start : start + _CHUNK_BYTES])
                    progress(min(start + _CHUNK_BYTES, len(bundle)), len(bundle))

        return self.ask(install_request(bundle, force), on_note)
