"""Finding where things are in a frame, to a small fraction of a pixel."""

from typing import NamedTuple

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.datasets.geometry import Points, pixel_grid
from unlens.errors import UnlensError
from unlens.imaging import fourier


class CalibrationError(UnlensError):
    """The cameras do not see what they should."""


class Match(NamedTuple):
    shift: Points
    likeness: float
    """1 for the same pattern, wholly in the frame; near 0 for none."""


def grey(image: Image) -> Floats:
    plane: Floats = cv2.transform(image, np.array([[0.25, 0.5, 0.25]]))
    return plane


def centroid(image: Image) -> Points:
    """Of the light that stands clear of the noise."""
    plane = cv2.GaussianBlur(grey(image), (0, 0), 2)
    moments = cv2.moments(np.maximum(plane - 0.1 * plane.max(), 0))
    return np.array([moments[name] / max(moments["m00"], 1e-9) for name in ("m10", "m01")])


def spot_centres(image: Image, guesses: Points, radius: float) -> Points:
    """The centre of the light within `radius` of each guess; NaN where there is no whole spot."""
    plane, side = grey(image), 2 * int(radius) + 3
    offsets = pixel_grid((side, side)) - side // 2
    window = np.linalg.norm(offsets, axis=-1) <= radius
    centres = guesses.copy()
    for centre in centres:
        for _ in range(4):
            patch = cv2.getRectSubPix(plane, (side, side), centre.tolist())
            weights = np.maximum(patch - 0.1 * patch[window].max(), 0) * window
            centre += np.tensordot(weights, offsets, 2) / max(weights.sum(), 1e-9)
        margin = min(*centre, *(np.array(plane.shape[::-1]) - 1 - centre))
        if patch[window].max() < 0.15 * plane.max() or margin < 0.7 * radius:
            centre[:] = np.nan
    return centres


class Pattern:
    """A frame to find again, shifted, by the correlation of its fine detail."""

    def __init__(self, image: Image) -> None:
        self._shape = shape_of(image)
        height, width = (cv2.getOptimalDFTSize(2 * side) for side in self._shape)
        self._grid = height, width
        self._conjugate = fourier.conjugate(self._detail(image))

    def find(self, image: Image) -> Match:
        product = fourier.multiply(self._detail(image), self._conjugate)
        correlation = np.fft.fftshift(fourier.plane_from(product, self._grid[0]))
        inner = correlation[1:-1, 1:-1]
        row, column = np.unravel_index(inner.argmax(), inner.shape)
        around = correlation[row : row + 3, column : column + 3].astype(float)
        peak = np.array([column + 1, row + 1]) - np.array(self._grid[::-1]) // 2
        return Match(peak + _summit(around), float(around[1, 1]))

    def _detail(self, image: Image) -> Floats:
        plane = grey(image)
        detail = cv2.GaussianBlur(plane, (0, 0), 1) - cv2.GaussianBlur(plane, (0, 0), 3)
        detail[:4] = detail[-4:] = detail[:, :4] = detail[:, -4:] = 0  # where the blur saw an edge
        detail /= max(float(np.linalg.norm(detail)), 1e-12)
        return fourier.spectrum(fourier.on_grid(detail, self._grid), self._shape[0])


def _summit(around: Points) -> Points:
    """The top of the Gaussian through 3×3 values, from their middle."""
    z = np.log(np.maximum(around, 1e-9))
    slope = np.array([z[1, 2] - z[1, 0], z[2, 1] - z[0, 1]]) / 2
    twist = (z[0, 0] + z[2, 2] - z[0, 2] - z[2, 0]) / 4
    curve = [[z[1, 0] - 2 * z[1, 1] + z[1, 2], twist], [twist, z[0, 1] - 2 * z[1, 1] + z[2, 1]]]
    return np.asarray(np.clip(-np.linalg.pinv(curve) @ slope, -1, 1))
