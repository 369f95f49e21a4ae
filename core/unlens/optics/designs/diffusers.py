"""Phase masks whose PSF is a web of thin lines."""

import math

import cv2
import numpy as np
from pydantic import Field

from unlens.arrays import Floats, Shape
from unlens.optics.designs.base import (
    PDMS_INDEX,
    ApertureSide,
    Design,
    Distance,
    RefractiveIndex,
    SourceDistance,
    Surface,
)
from unlens.optics.mask import Mask
from unlens.optics.propagate import GREEN_NM, phasor, propagate
from unlens.progress import Progress, ignore_progress

GREEN_UM = GREEN_NM / 1000
FWHM_PER_SIGMA = 2.355
RETRIEVAL_ROUNDS = 25


class Diffuser(Surface):
    """A Gaussian random surface. Its grain and spread match the paper's measured caustics."""

    aperture_width_mm: ApertureSide = 4.73
    aperture_height_mm: ApertureSide = 3.33
    distance_mm: Distance = 4.5
    source_mm: SourceDistance = 161.0
    feature_um: float = Field(default=100.0, ge=10, le=1000)
    """The standard deviation of the blur that smooths the surface."""
    spread_degrees: float = Field(default=2.5, gt=0, le=20)
    """The full width at half maximum of the light that a wide beam becomes."""

    def build(self, progress: Progress = ignore_progress) -> Mask:
        heights = _smooth_noise(self.map_shape, self.feature_um / self.pitch_um, self.seed)
        slope = math.radians(self.spread_degrees) / FWHM_PER_SIGMA / (self.refractive_index - 1)
        return self._relief(heights * (slope * self.pitch_um / np.diff(heights).std()))


class PhaseContour(Design):
    """A stepped phase mask that draws the contours of smooth noise, after PhlatCam."""

    refractive_index: RefractiveIndex = PDMS_INDEX
    pitch_um: float = Field(default=4.0, ge=0.5, le=20)
    feature_um: float = Field(default=50.0, ge=10, le=1000)

    def build(self, progress: Progress = ignore_progress) -> Mask:
        """Near-field phase retrieval: go to and fro, keeping the phase and fixing the amplitude."""
        rows, columns = self._cells_to_cover(self.pitch_um)
        distance_um = 1000 / (1 / self.distance_mm + 1 / self.source_mm)
        grid = cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns)
        above = _smooth_noise(grid, self.feature_um / self.pitch_um, self.seed) > 0
        edges = cv2.morphologyEx(above.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3)))
        cycles = np.zeros(grid, np.float32)
        for done in range(RETRIEVAL_ROUNDS):
            progress(done, RETRIEVAL_ROUNDS)
            field = propagate(phasor(cycles), self.pitch_um, GREEN_UM, distance_um)
            field *= edges / (np.abs(field) + 1e-9)
            field = propagate(field, self.pitch_um, GREEN_UM, -distance_um)
            cycles = np.angle(field) / np.float32(2 * math.pi)
        heights_um = cycles[:rows, :columns] % 1 * (GREEN_UM / (self.refractive_index - 1))
        return self._mask(heights_um, self.pitch_um, self.refractive_index)


def _smooth_noise(shape: Shape, sigma: float, seed: int) -> Floats:
    """White noise under a Gaussian blur that wraps round, so that it is alike everywhere."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    frequency_squared = np.fft.fftfreq(shape[0])[:, None] ** 2 + np.fft.rfftfreq(shape[1]) ** 2
    blur = np.exp(-2 * (math.pi * sigma) ** 2 * frequency_squared)
    blur[0, 0] = 0
    return np.fft.irfft2(np.fft.rfft2(noise) * blur, shape).astype(np.float32)
