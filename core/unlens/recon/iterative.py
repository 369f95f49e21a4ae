"""The loop around every iterative solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.errors import InputError
from unlens.imaging.psf import as_psf
from unlens.progress import Progress
from unlens.recon.base import checked


class Iterative(ABC):
    """Solves one channel at a time, which keeps its arrays in the processor's cache.

    Published solver settings assume a PSF of unit L2 norm and a measurement that peaks at 1.
    Subclasses see both that way, and the result is scaled back.
    """

    def __init__(self, psf: Image, iterations: int, progress: Progress) -> None:
        if iterations < 1:
            raise InputError(f"A solver needs at least 1 iteration, not {iterations}.")
        psf = as_psf(psf)
        self.shape, self.iterations, self._progress = shape_of(psf), iterations, progress
        self._psf_gain = 1 / cv2.norm(psf)
        self._psf = psf * np.float32(self._psf_gain)

    def __call__(self, measurement: Image) -> Image:
        measurement = checked(measurement, self.shape)
        peak = float(measurement.max())
        if peak <= 0:
            return np.zeros_like(measurement)
        steps = iter(range(1, 3 * self.iterations + 1))

        def advance() -> None:
            self._progress(next(steps), 3 * self.iterations)

        planes = [self._solve(measurement[..., c] / peak, c, advance) for c in range(3)]
        picture: Image = np.maximum(cv2.merge(planes), 0) * np.float32(peak * self._psf_gain)
        return picture

    @abstractmethod
    def _solve(self, measurement: Floats, channel: int, advance: Callable[[], None]) -> Floats:
        """Reconstruct one channel, calling `advance` after each iteration."""
