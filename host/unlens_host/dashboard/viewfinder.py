"""Live pictures from every camera while the rig has no other work."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from unlens.errors import UnlensError
from unlens_device.exposure import TIMEOUT_S, next_live_exposure
from unlens_host.calibration.overlay import alignment_card
from unlens_host.calibration.patterns import Box, copies_of
from unlens_host.calibration.result import Calibration
from unlens_host.rig import Rig
from unlens_host.station import Station

_FRAME_INTERVAL_S, _RETRY_S, _WATCHED_S = 0.2, 1.0, 5.0


class Viewfinder:
    """Owns the rig, and lends it to jobs."""

    def __init__(self, rig: Rig) -> None:
        self._closing = ExitStack()
        self.rig = self._closing.enter_context(rig)
        self.calibration: Calibration | None = None
        self.problems: dict[str, str] = {}
        # A real screen may be the one that the browser is on, so it is taken only when asked.
        self.wants_card = rig.plan.monitor.number is None
        self._shows_card, self._watched_at = False, time.monotonic()
        self._in_use, self._closed = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="viewfinder", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        with self._in_use:  # a visitor's photo may be on the monitor
            self._closing.close()

    def watched(self) -> None:
        self._watched_at = time.monotonic()

    @contextmanager
    def lend(self) -> Iterator[Rig]:
        with self._in_use:
            self.problems, self._shows_card = {}, False
            yield self.rig

    def _run(self) -> None:
        while not self._closed.wait(_RETRY_S if self.problems else _FRAME_INTERVAL_S):
            if time.monotonic() - self._watched_at < _WATCHED_S and self._in_use.acquire(False):
                try:
                    problems = {"monitor": self._light()} | self.rig.each(self._look)
                    self.problems = {name: words for name, words in problems.items() if words}
                finally:
                    self._in_use.release()

    def _light(self) -> str:
        try:
            if self.wants_card:
                boxes = self._boxes()
                self.rig.show(copies_of(alignment_card(boxes[0].shape), boxes))
            elif self._shows_card:
                self.rig.release_screen()
        except UnlensError as error:
            self.wants_card = False
            return str(error)
        finally:
            self._shows_card = self.wants_card
        self.rig.settle_s = 0
        return ""

    def _boxes(self) -> list[Box]:
        if self.calibration and self.calibration.findings.monitor == self.rig.display.shape:
            return list(self.calibration.findings.copies.values())
        (height, width), count = self.rig.display.shape, len(self.rig.plan.copies)
        side = 2 * min(height, width // count) // 3
        lefts = ((2 * n + 1) * width // (2 * count) - side // 2 for n in range(count))
        return [Box(x=left, y=(height - side) // 2, height=side, width=side) for left in lefts]

    def _look(self, station: Station) -> str:
        """At the exposure that a run would use, if that is known."""
        known = self.rig.plan.cameras[station.name].exposure
        if self.calibration:
            known = self.calibration.findings.cameras[station.name].exposure
        try:
            frame = station.read(TIMEOUT_S)
            if exposure := known or next_live_exposure(frame, station):
                station.want(exposure)
        except UnlensError as error:
            return str(error)
        return ""
