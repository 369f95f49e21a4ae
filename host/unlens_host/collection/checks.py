"""Judging each frame by what is in it, whatever its time stamp claims."""

import zlib
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from unlens.arrays import Floats
from unlens.frame import Frame
from unlens.imaging.raw import develop
from unlens_device.exposure import saturated_share
from unlens_host.calibration.expectation import THUMBNAIL, rms
from unlens_host.calibration.result import Calibration
from unlens_host.plan import Checks

Predictions = dict[str, Floats]
"""The thumbnail that each camera should record."""

_GHOST_SHARE = 0.2


def discards(attempt: int) -> int:
    """Frames to let pass first, in case a camera has a queue of old ones with new time stamps."""
    return min(2**attempt, 16) if attempt > 1 else 0


class FrameChecker:
    def __init__(self, calibration: Calibration, limits: Checks) -> None:
        names = calibration.findings.cameras
        self._expected = {name: calibration.expectation(name) for name in names}
        self._recent: dict[str, deque[int]] = {name: deque(maxlen=32) for name in names}
        self._limits = limits

    def predict(self, light: Floats) -> Predictions:
        return {name: expected.predict(light) for name, expected in self._expected.items()}

    def repeats(self, frames: Mapping[str, Frame]) -> str:
        """Noise makes every real exposure unique. Call this in the order of capture."""
        problem = ""
        for name, frame in frames.items():
            rows = np.ascontiguousarray(frame.pixels[::7])
            checksum = zlib.crc32(rows.data)
            if checksum in self._recent[name] and rows.min() < rows.max():
                problem = f"{name} sent a duplicate of an earlier frame"
            self._recent[name].append(checksum)
        return problem

    def problem(
        self,
        frames: Mapping[str, Frame],
        predicted: Predictions,
        earlier: Sequence[Predictions],
        ambient: Mapping[str, Frame],
    ) -> str:
        """What is wrong with a sample, or nothing. `earlier` are the pictures shown before it."""
        for name, frame in frames.items():
            if (clipped := saturated_share(frame)) > self._limits.saturated:
                return f"{name} is saturated on {clipped:.0%} of its pixels"
            expected = self._expected[name]
            seen = _thumbnail(frame) - (_thumbnail(ambient[name]) if ambient else expected.dark)
            if expected.error(seen, predicted[name]) > (
                self._limits.mismatch or expected.tolerance
            ):
                too_dark = seen.mean() < 0.3 * predicted[name].mean()
                return f"{name} is dark" if too_dark else f"{name} shows the wrong picture"
            for other in earlier:
                change = other[name] - predicted[name]
                # Pictures that the model cannot tell apart would only cause needless retakes.
                if rms(change) > expected.tolerance / 6 * (rms(seen) + expected.limits[0]):
                    ghost = np.vdot(seen - predicted[name], change) / np.vdot(change, change)
                    if ghost > _GHOST_SHARE:
                        return f"{name} is stale: it shows an earlier picture"
        return ""


def _thumbnail(frame: Frame) -> Floats:
    return develop(frame, THUMBNAIL).reshape(-1, 3)
