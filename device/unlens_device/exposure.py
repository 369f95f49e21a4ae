"""Metering a raw frame, and choosing the exposure from it."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.frame import Frame
from unlens_device.cameras.base import Camera, Exposure

TARGET = 0.7
QUANTILE = 0.999
SATURATED = 0.98
TIMEOUT_S = 1.5
"""How long a camera may be silent, on top of the time that its exposure takes."""

FIRST_GUESS = Exposure(exposure_us=10_000)
LONGEST_AUTOMATIC_US = 1_000_000
_LONGEST_SMOOTH_US = 33_000
_MOST_LIVE_GAIN = 8.0
_METERED_PIXELS = 20_000


def _tally(frame: Frame, every_pixel: bool) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each level, and how many pixels have it. A large frame is neither copied nor sorted."""
    # An odd step visits all four colours of a Bayer mosaic.
    step = 1 if every_pixel else math.isqrt(frame.pixels.size // _METERED_PIXELS) | 1
    counts = frame.pixels[::step, ::step].astype(np.uint16, copy=False)
    size = max(frame.full_scale, int(counts.max())) + 1
    tally = cv2.calcHist([counts.reshape(len(counts), -1)], [0], None, [size], [0, size])
    levels = (np.arange(size) - frame.black_level) / (frame.full_scale - frame.black_level)
    return levels, tally.ravel().astype(np.int64)


def brightness(frame: Frame, quantile: float = QUANTILE) -> float:
    """The level below which that share of the pixels lies. At 1, a few hot pixels are ignored."""
    levels, tally = _tally(frame, every_pixel=quantile == 1)
    rank = int(tally.sum() * min(quantile, 1 - 1e-5))
    return float(levels[np.searchsorted(tally.cumsum(), rank, "right")])


def mean_level(frame: Frame) -> float:
    """From 0 at black to 1 at full scale."""
    counts = float(frame.pixels[::3].mean(dtype=np.float64))
    return (counts - frame.black_level) / (frame.full_scale - frame.black_level)


def saturated_share(frame: Frame) -> float:
    return np.count_nonzero(frame.pixels >= int(SATURATED * frame.full_scale)) / frame.pixels.size


def histogram(frame: Frame, bins: int = 64, *, every_pixel: bool = False) -> list[int]:
    levels, tally = _tally(frame, every_pixel)
    return list(map(int, np.histogram(levels.clip(0, 1), bins, (0, 1), weights=tally)[0]))


def exposure_of(frame: Frame) -> Exposure:
    return Exposure(exposure_us=max(frame.exposure_us, 1), gain=max(frame.gain, 1.0))


def amount(exposure: Exposure | Frame) -> float:
    """Time × gain, to which a pixel's value is proportional."""
    return exposure.exposure_us * exposure.gain


def _correction(level: float, target: float) -> float:
    # A saturated level only says that there is too much light, not by how much.
    return 0.25 if level >= SATURATED else target / max(level, target / 16)


def _split(wanted: float, camera: Camera, smooth_us: int, most_gain: float) -> Exposure:
    """Lengthen the exposure up to `smooth_us`, then raise the gain, then lengthen it further."""
    shortest, longest = camera.exposure_range_us
    longest = max(shortest, min(longest, LONGEST_AUTOMATIC_US))
    gain = min(max(wanted / min(smooth_us, longest), 1.0), most_gain, camera.max_gain)
    return Exposure(exposure_us=min(max(round(wanted / gain), shortest, 1), longest), gain=gain)


def find_exposure(
    camera: Camera,
    target: float = TARGET,
    quantile: float = QUANTILE,
    start: Exposure | None = None,
) -> Exposure:
    """Set the exposure that brings a still scene's `quantile` to `target`, or the nearest to it."""
    exposure = camera.configure(start or FIRST_GUESS)
    for _ in range(12):
        correction = _correction(brightness(camera.capture(TIMEOUT_S), quantile), target)
        if abs(correction - 1) < 0.05:
            break
        wanted = _split(
            amount(exposure) * correction, camera, LONGEST_AUTOMATIC_US, camera.max_gain
        )
        previous, exposure = exposure, camera.configure(wanted)
        if exposure == previous:
            break
    return exposure


def next_live_exposure(frame: Frame, camera: Camera, quantile: float = QUANTILE) -> Exposure | None:
    """A better exposure for a moving scene, or None while the frame is bright enough and unclipped.

    It follows from the frame's own exposure, so a sensor that applies changes late cannot make it
    overshoot.
    """
    level = brightness(frame, quantile)
    if 0.7 * TARGET < level < 1.25 * TARGET:
        return None
    wanted = amount(exposure_of(frame)) * _correction(level, TARGET)
    return _split(wanted, camera, _LONGEST_SMOOTH_US, _MOST_LIVE_GAIN)
