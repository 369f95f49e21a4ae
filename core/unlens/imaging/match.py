"""Whether a measurement still comes through the mask that a PSF describes."""

from math import sqrt

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.imaging.resize import fit_within, resize

MISMATCH_BELOW = 0.09
"""A mask that has turned or tilted scores near 0, and a sound calibration from 0.2 to 0.5."""

_BAND = 7, 30
"""Cycles a frame: fine enough to show a small movement, and coarse enough to stand above noise."""
_MIN_SIGNAL_TO_NOISE = 8


class PsfMatch:
    """The forward model multiplies a scene's spectrum by the PSF's, so the PSF's ripples must
    show in the measurement's, whatever the scene. The score is their correlation, in logarithms.

    A reconstruction's own residual cannot tell this: a wrong scene fits a wrong PSF well enough.
    """

    def __init__(self, psf: Image) -> None:
        height, width = (max(length, 2) for length in fit_within(shape_of(psf), 40_000))
        self._shape = height, width
        side = sqrt(height * width)
        down, across = (np.fft.fftshift(np.fft.fftfreq(length)) for length in self._shape)
        frequency = np.hypot(down[:, None], across)
        self._band = (frequency * side > _BAND[0]) & (frequency * side < _BAND[1])
        self._noise_band = frequency > 0.4
        self._window = np.sqrt(cv2.createHanningWindow((width, height), cv2.CV_32F))
        self._ripples = _ripples(_log_power(self._grey(psf)))[self._band]

    def __call__(self, measurement: Image) -> float | None:
        """None if the scene is too dark or too plain to tell, or the PSF has no ripples."""
        grey = self._grey(measurement)
        log_power = _log_power((grey - cv2.GaussianBlur(grey, (0, 0), 6)) * self._window)
        if len(self._ripples) < 100 or self._ripples.std() < 0.3:
            return None
        above_noise = log_power[self._band].mean() - log_power[self._noise_band].mean()
        if not above_noise > np.log(_MIN_SIGNAL_TO_NOISE):
            return None
        return float(np.corrcoef(self._ripples, _ripples(log_power)[self._band])[0, 1])

    def _grey(self, image: Image) -> Floats:
        return np.asarray(resize(image, self._shape).sum(axis=2))


def _log_power(plane: Floats) -> Floats:
    power = np.abs(np.fft.fftshift(np.fft.fft2(plane))) ** 2
    return np.asarray(np.log(power + 1e-20), np.float32)


def _ripples(log_power: Floats) -> Floats:
    return np.asarray(log_power - cv2.GaussianBlur(log_power, (0, 0), 3))
