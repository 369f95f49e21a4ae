"""A camera that plays saved captures, over and over."""

import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from unlens.arrays import shape_of
from unlens.errors import CameraError, InputError
from unlens.frame import Frame
from unlens.imaging.folders import images_in
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.read import read_frame
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.cameras.pace import FrameClock

log = logging.getLogger(__name__)

FPS = 60.0
HOLD_S = 0.5
"""Saved captures are seldom a film, so each stays long enough to be seen."""

_EXPOSURE = Exposure(exposure_us=1000)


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
        self._folder, self._files = folder, _captures_in(folder)
        self._pixels, self._remembered, self._hold_s = pixels, remembered, hold_s
        self._clock = FrameClock(FPS)
        self._playable: SensorMode | None = None
        self._frame, self._shown_s = self._next_file(), time.monotonic()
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
            self._frame, self._shown_s = self._next_file(), time.monotonic()
        return replace(self._frame, exposure_us=_EXPOSURE.exposure_us, monotonic_ns=began_ns)

    def _next_file(self) -> Frame:
        while self._files:
            path = self._files.pop(0)
            try:
                frame = _as_counts(read_frame(path, self._pixels, self._remembered))
                if self._playable not in (None, self._mode_of(frame)):
                    raise InputError(f"{path}: Its size or format differs from the first file's.")
            except InputError as error:
                if not self._files:
                    raise CameraError(error.message, error.hint) from error
                log.warning("Skipped %s", error)
            else:
                self._files.append(path)
                return frame
        raise CameraError(f"{self._folder}: There are no captures here.")

    def _mode_of(self, frame: Frame) -> SensorMode:
        height, width = shape_of(frame.pixels)
        return SensorMode(
            sensor=f"replay of {self._folder.resolve()}",
            height=height,
            width=width,
            bit_depth=frame.bit_depth,
            bayer=frame.bayer,
        )


def _captures_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise CameraError(f"{folder}: There is no such folder.")
    from unlens.datasets.layouts import FOLDER_PAIRS

    for root in folder, folder / "test":
        for measurements, targets in FOLDER_PAIRS:
            if (root / measurements).is_dir() and (root / targets).is_dir():
                return images_in(root / measurements)
    return images_in(folder)


def _as_counts(frame: Frame) -> Frame:
    """Cameras give integers, which is what lets a shot be saved as a PNG."""
    if frame.pixels.dtype in (np.uint8, np.uint16):
        return frame
    scale = 65535 / frame.full_scale
    counts = np.rint(frame.pixels * scale).clip(0, 65535).astype(np.uint16)
    return replace(frame, pixels=counts, bit_depth=16, black_level=frame.black_level * scale)
