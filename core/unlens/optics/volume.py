"""Solving for all depths at once, so that each plane holds its own light and no other's blur."""

from collections.abc import Sequence

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Shape
from unlens.imaging import fourier
from unlens.imaging.forward import Convolution
from unlens.progress import Progress, ignore_progress
from unlens.recon.base import checked

_WHITEN_ABOVE = 0.1
"""Cycles a pixel. Errors in coarser detail than this count for less."""


def separate_planes(
    measurement: Image,
    psfs: Sequence[Image],
    iterations: int | None = None,
    progress: Progress = ignore_progress,
) -> list[Image]:
    """FISTA on the sum of the planes' measurements, with no negative light."""
    iterations = iterations or 150
    cameras = [Convolution(psf) for psf in psfs]
    measurement = checked(measurement, cameras[0].shape)
    is_grey = all((image == image[..., :1]).all() for image in (measurement, *psfs))
    count = 1 if is_grey else 3
    channels = []
    for channel in range(count):
        problem = _Problem([camera.transfer[channel] for camera in cameras], cameras[0].shape)
        step = problem.longest_step()
        planes = ahead = np.zeros((len(psfs), *problem.shape), np.float32)
        for done in range(iterations):
            progress(channel * iterations + done, count * iterations)
            slope = problem.slope(ahead, measurement[..., channel])
            previous, planes = planes, np.maximum(ahead - step * slope, 0)
            ahead = planes + done / (done + 3) * (planes - previous)
        channels.append(planes)
    return list(np.stack(channels * (3 // count), axis=-1))


class _Problem:
    """Least squares in one channel.

    Depth shows only in fine detail, which a PSF passes weakly. Weighting the error towards it
    saves thousands of iterations; the taper keeps the sensor's edge from passing for detail.
    """

    def __init__(self, transfers: list[Floats], shape: Shape) -> None:
        self.shape, self._transfers = shape, transfers
        self._conjugates = [fourier.conjugate(transfer) for transfer in transfers]
        self._grid = transfers[0].shape[0], transfers[0].shape[1]
        radius = np.hypot(*fourier.frequencies(self._grid))
        power = sum(map(fourier.power, transfers))
        floor = np.mean(power, where=np.abs(radius / _WHITEN_ABOVE - 1) < 0.3)
        self._weights = (1 / (power + floor)).astype(np.float32)
        down, across = (np.minimum(4 * np.hanning(side + 2)[1:-1], 1) for side in shape)
        self._taper = np.outer(down, across).astype(np.float32)

    def slope(self, planes: Floats, measurement: Floats | float) -> Floats:
        total = np.zeros(self._grid, np.float32)
        for plane, transfer in zip(planes, self._transfers, strict=True):
            total += fourier.multiply(self._spectrum(plane), transfer)
        error = (self._plane(total) - measurement) * self._taper
        weighted = self._spectrum(self._plane(self._spectrum(error) * self._weights) * self._taper)
        return np.stack([self._plane(fourier.multiply(weighted, c)) for c in self._conjugates])

    def longest_step(self) -> float:
        """One over the largest eigenvalue, by power iteration, with a margin."""
        planes = np.random.default_rng(0).random((len(self._transfers), *self.shape), np.float32)
        for _ in range(15):
            planes = self.slope(planes / cv2.norm(planes.ravel()), 0)
        return float(0.8 / cv2.norm(planes.ravel()))

    def _spectrum(self, plane: Floats) -> Floats:
        return fourier.spectrum(fourier.on_grid(plane, self._grid), self.shape[0])

    def _plane(self, packed: Floats) -> Floats:
        return fourier.plane_from(packed, self.shape[0])[: self.shape[0], : self.shape[1]]
