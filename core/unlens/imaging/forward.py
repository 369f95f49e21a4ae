"""The forward model: what a lensless camera records of a scene."""

from functools import cached_property

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.imaging import fourier
from unlens.imaging.psf import as_image, as_psf
from unlens.imaging.resize import cover

_DRAWS_AT_ONCE = 1 << 20


class Convolution:
    """Blur by the PSF, then crop to the sensor. Scene, PSF and measurement have one shape."""

    def __init__(self, psf: Image) -> None:
        psf = as_psf(psf)
        self.shape = shape_of(psf)
        # The PSF reaches half a frame each way, so half a frame of padding keeps wrapped light out.
        height, width = (cv2.getOptimalDFTSize(side + side // 2) for side in self.shape)
        self.grid = height, width
        self.transfer = [fourier.transfer_function(plane, self.grid) for plane in cv2.split(psf)]

    def __call__(self, scene: Image) -> Image:
        return self._each_channel(scene, adjoint=False)

    def adjoint(self, measurement: Image) -> Image:
        return self._each_channel(measurement, adjoint=True)

    def plane(self, plane: Floats, channel: int, *, adjoint: bool = False) -> Floats:
        """The same for one channel."""
        height, width = self.shape
        work = fourier.on_grid(plane, self.grid)
        fourier.spectrum(work, height, out=work)
        fourier.multiply(work, (self._conjugates if adjoint else self.transfer)[channel], out=work)
        return fourier.plane_from(work, height, out=work)[:height, :width]

    @cached_property
    def _conjugates(self) -> list[Floats]:
        return [fourier.conjugate(transfer) for transfer in self.transfer]

    def _each_channel(self, image: Image, *, adjoint: bool) -> Image:
        planes = [self.plane(image[..., c], c, adjoint=adjoint) for c in range(3)]
        merged: Image = cv2.merge(planes)
        return merged


def add_shot_noise(measurement: Image, snr_db: float, rng: np.random.Generator) -> Image:
    """Count photons, as many as make the signal's mean square `snr_db` above the noise's."""
    light: Image = np.maximum(measurement, 0, dtype=np.float32)
    if not light.any():
        return light
    sums = light.sum(dtype=np.float64), cv2.norm(light.ravel(), cv2.NORM_L2SQR)
    photons_at_full_scale = 10 ** (snr_db / 10) * sums[0] / sums[1]
    for band in np.array_split(light, 1 + light.size // _DRAWS_AT_ONCE):
        photons = rng.poisson(band.astype(np.float64) * photons_at_full_scale)
        band[:] = photons / photons_at_full_scale
    return light


def simulate(
    scene: Image, psf: Image, snr_db: float | None = None, seed: int | None = None
) -> Image:
    """The measurement of a scene that fills the frame. A scene of another shape is cut to fit."""
    camera = Convolution(psf)
    measurement = camera(cover(as_image(scene, "scene"), camera.shape))
    if snr_db is None:
        return measurement
    return add_shot_noise(measurement, snr_db, np.random.default_rng(seed))
