"""Averaged and bracketed captures of things that hold still."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unlens.arrays import Image, Shape
from unlens.frame import Frame
from unlens.imaging.raw import develop
from unlens.progress import Progress, ignore_progress
from unlens_device.cameras.base import Camera, Exposure
from unlens_device.exposure import (
    LONGEST_AUTOMATIC_US,
    SATURATED,
    TIMEOUT_S,
    amount,
    brightness,
    exposure_of,
    find_exposure,
    saturated_share,
)

PSF_PEAK = 0.8
BRACKET = 1, 4, 16
FRAMES_PER_STEP = 6
_DIMMEST_PEAK = 0.1


class PsfCapture(NamedTuple):
    psf: Image
    """As captured at `exposure`, less the dark frame. The background is still in it."""
    exposure: Exposure
    clipped: float
    """The share of the sensor that was saturated even at the shortest exposure."""


def average(
    camera: Camera, count: int, shape: Shape | None = None, progress: Progress = ignore_progress
) -> Image:
    """The mean of `count` fresh frames at the present exposure."""
    total = develop(camera.capture(TIMEOUT_S), shape)
    for done in range(1, count):
        progress(done, count)
        total += develop(camera.capture(TIMEOUT_S), shape)
    return total / np.float32(count)


def capture_psf(
    camera: Camera, shape: Shape, dark: Image | None = None, progress: Progress = ignore_progress
) -> PsfCapture:
    """Expose for the peaks, then longer for the faint parts, and merge what did not saturate."""
    shortest = find_exposure(camera, PSF_PEAK, quantile=1)
    longest_us = min(camera.exposure_range_us[1], LONGEST_AUTOMATIC_US)
    longer = [us for factor in BRACKET[1:] if (us := shortest.exposure_us * factor) <= longest_us]
    times_us = [shortest.exposure_us, *longer]
    # With nothing to see, the exposure is at its longest, and averaging would only delay the news.
    count = FRAMES_PER_STEP if brightness(camera.capture(TIMEOUT_S), 1) > _DIMMEST_PEAK else 1

    light, weight = np.zeros((2, *shape, 3), np.float32)
    for step, time_us in enumerate(times_us):
        camera.configure(Exposure(exposure_us=time_us, gain=shortest.gain))
        for index in range(count):
            progress(step * count + index, len(times_us) * count)
            frame = camera.capture(TIMEOUT_S)
            if step == index == 0:
                exposure, clipped = exposure_of(frame), saturated_share(frame)
            usable = _unsaturated(frame, shape) if step else np.float32(1)
            light += usable * (develop(frame, shape) - (0 if dark is None else dark))
            # Dividing summed light by summed exposure weights each frame as shot noise asks.
            weight += usable * np.float32(amount(exposure_of(frame)) / amount(exposure))
    return PsfCapture(light / weight, exposure, clipped)


def _unsaturated(frame: Frame, shape: Shape) -> Image:
    """1 where no sensor pixel that went into a developed one is saturated, else 0."""
    saturated = (frame.pixels >= SATURATED * frame.full_scale).astype(np.uint8)
    share = develop(replace(frame, pixels=saturated, bit_depth=1, black_level=0), shape)
    return (share < 1e-6).astype(np.float32)
