"""A real monitor. SDL wants a main thread, so its window lives in a process of its own."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from unlens.arrays import Shape
from unlens_host.displays.base import Display, DisplayError, Screen

_ANSWER_TIMEOUT_S = 30


class Monitor(Display):
    def __init__(self, number: int) -> None:
        self._number = number
        self._window: subprocess.Popen[bytes] | None = None
        self._shape = 0, 0

    @property
    def shape(self) -> Shape:
        self._open()
        return self._shape

    def prepare(self, screen: Screen) -> None:
        boxes = [(x, y, *pixels.shape[1::-1]) for x, y, pixels in screen]
        self._send(boxes, *(tile.pixels.tobytes() for tile in screen))

    def flip(self) -> int:
        self._send("flip")
        self._answer()
        return time.monotonic_ns()

    def close(self) -> None:
        window, self._window = self._window, None
        if window:
            with suppress(BrokenPipeError), window:  # it ends when its input does
                try:
                    window.communicate(timeout=5)
                except subprocess.TimeoutExpired:
                    window.kill()

    def _open(self) -> subprocess.Popen[bytes]:
        if self._window is None:
            self._window = subprocess.Popen(
                [sys.executable, "-P", "-m", "unlens_host.displays.window", str(self._number)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
            self._shape = tuple(self._answer()["shape"])
        return self._window

    def _send(self, command: object, *payloads: bytes) -> None:
        pipe = self._open().stdin
        assert pipe
        try:
            pipe.writelines([json.dumps(command).encode() + b"\n", *payloads])
            pipe.flush()
        except BrokenPipeError:
            self._answer()  # its last words say why it went

    def _answer(self) -> dict[str, Any]:
        assert self._window and self._window.stdout
        watchdog = threading.Timer(_ANSWER_TIMEOUT_S, self._window.kill)
        watchdog.start()
        try:
            line = self._window.stdout.readline()
        finally:
            watchdog.cancel()
        answer: dict[str, Any] = json.loads(line or '{"error": "The monitor stopped answering."}')
        if "error" in answer:
            self.close()
            raise DisplayError(answer["error"])
        return answer
