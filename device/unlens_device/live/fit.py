"""Noticing that the mask has moved since the camera was calibrated."""

import statistics
import time
from collections import deque

from unlens.arrays import Image
from unlens.errors import UnlensError
from unlens.imaging.match import MISMATCH_BELOW, PsfMatch

INTERVAL_S = 1.0
SCORES = 5

MISFIT = UnlensError(
    "The frames no longer fit the calibration: the mask may have been bumped.",
    hint="Calibrate again in Set up.",
)


class FitMonitor:
    """Scores a frame now and then against the PSF in use. One odd scene raises no alarm."""

    def __init__(self) -> None:
        self.misfit = False
        self._matching: tuple[Image, PsfMatch] | None = None
        self._scores: deque[float] = deque(maxlen=SCORES)
        self._due_s = 0.0

    def look_at(self, measurement: Image, psf: Image) -> None:
        if self._matching is None or self._matching[0] is not psf:
            self._matching, self.misfit = (psf, PsfMatch(psf)), False
            self._scores.clear()
        if time.monotonic() < self._due_s:
            return
        self._due_s = time.monotonic() + INTERVAL_S
        if (score := self._matching[1](measurement)) is not None:
            self._scores.append(score)
        if len(self._scores) == SCORES:
            self.misfit = statistics.mean(self._scores) < MISMATCH_BELOW
