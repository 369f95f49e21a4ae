"""One-pass deconvolution."""

import cv2
import numpy as np

from unlens.arrays import Image, shape_of
from unlens.imaging import fourier
from unlens.imaging.psf import as_psf
from unlens.recon.base import checked


class Wiener:
    def __init__(self, psf: Image, strength: float = 1.0) -> None:
        psf = as_psf(psf)
        self.shape = shape_of(psf)
        self._grid = fourier.padded_shape(self.shape)
        damping = 0.05 * strength * (np.hypot(*fourier.frequencies(self._grid)) + 0.004) ** 2
        transfers = [fourier.transfer_function(plane, self._grid) for plane in cv2.split(psf)]
        self._filters = [fourier.conjugate(h) / (fourier.power(h) + damping) for h in transfers]

    def __call__(self, measurement: Image) -> Image:
        height, width = self.shape
        top, left = (self._grid[0] - height) // 2, (self._grid[1] - width) // 2
        margins = (top, self._grid[0] - height - top), (left, self._grid[1] - width - left)
        planes = []
        for plane, response in zip(
            cv2.split(checked(measurement, self.shape)), self._filters, strict=True
        ):
            packed = fourier.spectrum(np.pad(plane, margins, "linear_ramp"))
            picture = fourier.plane_from(fourier.multiply(packed, response))
            planes.append(picture[top : top + height, left : left + width])
        merged: Image = cv2.merge(planes)
        return merged
