"""A camera that plays saved captures, over and over."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unlens.arrays import shape_of
from unlens.datasets import open_pairs
from unlens.errors import CameraError, InputError, naming
from unlens.frame import Frame
from unlens.imaging.folders import images_in
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.read import of_known_scale, read_frame
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.cameras.pace import FrameClock

log = logging.getLogger(__name__)

FPS = 60.0
HOLD_S = 0.5
"""Saved captures are seldom a film, so each stays long enough to be seen."""

_EXPOSURE = Exposure(exposure_us=1000)
_BLACK_LEVEL = 1024
"""Leaves room for noise below black."""


class ReplayCamera(Camera):
    """A file that cannot be read, or that differs in kind from the first, is named and skipped."""

    exposure_range_us = _EXPOSURE.exposure_us, _EXPOSURE.exposure_us
    max_gain = 1.0

    def __init__(
        self,
        folder: Path,
        pixels: PixelSettings = AS_STORED,
        remembered: PixelSettings = AS_STORED,
        hold_s: float = HOLD_S,
    ) -> None:
        self._folder, self._hold_s = folder.resolve(), hold_s
        self._captures = deque(_captures_in(folder, pixels, remembered))
        self._clock = FrameClock(FPS)
        self._playable: SensorMode | None = None
        self._frame, self._shown_s = self._next_capture(), time.monotonic()
        self.mode = self._playable = self._mode_of(self._frame)

    def configure(self, wanted: Exposure) -> Exposure:
        return _EXPOSURE

    def read(self, timeout_s: float) -> Frame:
        return self._show(self._clock.next_frame(_EXPOSURE.exposure_us))

    def capture(self, timeout_s: float) -> Frame:
        return self._show(self._clock.fresh_frame(_EXPOSURE.exposure_us))

    def close(self) -> None:
        pass

    def _show(self, began_ns: int) -> Frame:
        if time.monotonic() - self._shown_s >= self._hold_s:
            self._frame, self._shown_s = self._next_capture(), time.monotonic()
        return replace(self._frame, exposure_us=_EXPOSURE.exposure_us, monotonic_ns=began_ns)

    def _next_capture(self) -> Frame:
        while self._captures:
            capture = self._captures.popleft()
            try:
                frame = capture.read()
                with naming(capture.name):
                    frame = _as_counts(of_known_scale(frame))
                if self._playable not in (None, self._mode_of(frame)):
                    raise InputError(
                        f"{capture.name}: Its size or format differs from the first's."
                    )
            except InputError as error:
                if not self._captures:
                    raise CameraError(error.message, error.hint) from error
                log.warning("Skipped %s", error)
            else:
                self._captures.append(capture)
                return frame
        raise CameraError(f"{self._folder}: There are no captures here.")

    def _mode_of(self, frame: Frame) -> SensorMode:
        height, width = shape_of(frame.pixels)
        return SensorMode(
            sensor=f"replay of {self._folder}",
            height=height,
            width=width,
            bit_depth=frame.bit_depth,
            bayer=frame.bayer,
        )


class _Capture(NamedTuple):
    name: str
    read: Callable[[], Frame]


def _captures_in(folder: Path, pixels: PixelSettings, remembered: PixelSettings) -> list[_Capture]:
    """A dataset's measurements, or else the folder's own pictures."""
    if not folder.is_dir():
        raise CameraError(f"{folder}: There is no such folder.")
    try:
        pairs = open_pairs(folder, pixels, remembered)
    except InputError as error:
        if not (files := images_in(folder)):
            raise CameraError(f"{folder}: There are no captures here.", str(error)) from error
        return [
            _Capture(str(path), partial(read_frame, path, pixels, remembered)) for path in files
        ]

    def measurement(index: int) -> Frame:
        return Frame(pairs[index].measurement, bit_depth=1)

    return [_Capture(f"{folder}, pair {i}", partial(measurement, i)) for i in range(len(pairs))]


def _as_counts(frame: Frame) -> Frame:
    """Cameras give integers, which is what lets a shot be saved as a PNG."""
    if frame.pixels.dtype in (np.uint8, np.uint16):
        return frame
    levels = (frame.pixels - frame.black_level) / (frame.full_scale - frame.black_level)
    counts = np.rint(levels * (65535 - _BLACK_LEVEL) + _BLACK_LEVEL).clip(0, 65535)
    return replace(frame, pixels=counts.astype(np.uint16), bit_depth=16, black_level=_BLACK_LEVEL)
