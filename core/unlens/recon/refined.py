"""The Wiener filter, iterated. Unlike ADMM's penalties, it suits any mask and any size."""

import numpy as np

from unlens.arrays import Image
from unlens.imaging.forward import Convolution
from unlens.imaging.planes import image_of, planes_of
from unlens.progress import Progress, ignore_progress
from unlens.recon.base import checked
from unlens.recon.wiener import Wiener

_SMOOTHING = 0.04
"""The weight of total variation, as a share of the picture's highlights."""


class Refined:
    """Starts from the Wiener picture. Each iteration smooths it, works out what the camera would
    have recorded of that, and adds the Wiener picture of what is left unexplained.

    The filter finds its damping from that remainder, so it backs off as only noise is left.
    """

    def __init__(
        self,
        psf: Image,
        iterations: int = 8,
        *,
        strength: float = 1.0,
        progress: Progress = ignore_progress,
    ) -> None:
        self._wiener, self._camera = Wiener(psf, strength=strength), Convolution(psf)
        self._iterations, self._progress = iterations, progress
        self._smoothing = _SMOOTHING * strength**0.5

    def __call__(self, measurement: Image) -> Image:
        measurement = checked(measurement, self._wiener.shape)
        scene = self._wiener(measurement)
        weight = max(self._smoothing * float(np.quantile(scene, 0.99)), 1e-9)
        for done in range(self._iterations):
            self._progress(done, self._iterations)
            scene = _smoothed(scene, weight)
            scene += self._wiener(measurement - self._camera(scene))
        self._progress(self._iterations, self._iterations)
        return _smoothed(scene, weight)


def _smoothed(scene: Image, weight: float) -> Image:
    """Ten steps of total-variation denoising by projected gradient, with no negative light."""
    planes = planes_of(scene)  # NumPy is slow to spread one length over a pixel's colours
    down, across = flow = np.zeros((2, *planes.shape), np.float32)
    smooth = planes.copy()
    for _ in range(10):
        smooth *= 0.24  # steps below a quarter are stable
        down[:, :-1] += smooth[:, 1:]
        down[:, :-1] -= smooth[:, :-1]
        across[..., :-1] += smooth[..., 1:]
        across[..., :-1] -= smooth[..., :-1]
        # One length for all three colours, so that they keep their edges in the same place.
        length = np.sqrt(np.einsum("dcyx,dcyx->yx", flow, flow))
        flow *= weight / np.maximum(length, weight)
        np.add(planes, down, out=smooth)
        smooth += across
        smooth[:, 1:] -= down[:, :-1]
        smooth[..., 1:] -= across[..., :-1]
    return image_of(np.maximum(smooth, 0, out=smooth))
