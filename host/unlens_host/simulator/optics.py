"""What a simulated camera makes of the monitor's light, and where it really looks."""

from functools import cache, cached_property

import cv2
import numpy as np

from unlens.arrays import Image, Shape, shape_of
from unlens.datasets.geometry import Points, pixel_grid, project, rescaling
from unlens.imaging.forward import Convolution
from unlens.optics.designs import make_design
from unlens.optics.propagate import compute_psf

_FINEST_LENSLESS = 300, 480
_WHITE_LEVEL = {"rml": 0.6, "diffuser": 0.8, "lens": 3.0}


@cache
def _mask(kind: str, shape: Shape, seed: int) -> Convolution:
    mask = make_design(kind, seed=seed).build()
    return Convolution(compute_psf(mask, shape, wavelengths_nm=[532]))


class Optics:
    """Sees a `field` of the monitor between two dividers, slightly askew, off centre and tinted.

    `aim` is the monitor point near which it looks, and `span` the rows that about fill its frame.
    """

    def __init__(
        self, kind: str, sensor: Shape, aim: Points, span: float, field: slice, seed: int
    ) -> None:
        rng = np.random.default_rng([seed, *kind.encode(), field.start])
        self.kind, self.sensor, self.field, self._seed = kind, sensor, field, seed
        self.aim = aim + rng.uniform(-0.03, 0.03, 2) * span
        self._span = span * rng.uniform(0.92, 1.08)
        angle = np.radians(rng.uniform(-2, 2))
        self._pose = np.eye(3)
        self._pose[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        self._pose[2, :2] = rng.uniform(-0.03, 0.03, 2)
        self._pose[0] *= rng.choice([-1, 1]) if kind == "lens" else -1
        self._pose[1] *= 1 if kind == "lens" else -1  # a mask turns the scene, as a pinhole does
        self._radial = rng.uniform(-0.2, -0.04) * np.array([1, -0.2]) * (kind == "lens")
        self._axis = rng.uniform(-0.05, 0.05, 2)
        self.colours = np.diag(rng.uniform([0.7, 1, 0.45], [0.95, 1, 0.7])) @ (
            0.82 * np.eye(3) + rng.uniform(0.03, 0.09, (3, 3))
        )

    def monitor_point(self, sensor_points: Points) -> Points:
        """The truth: what is imaged at these pixels, or centres the PSF there."""
        height, width = self.sensor
        rays = (sensor_points - [(width - 1) / 2, (height - 1) / 2]) / height - self._axis
        r2 = np.sum(rays**2, axis=-1, keepdims=True)
        # A division model: unlike the polynomial that calibration fits, as a real lens is.
        straight = rays / (1 + self._radial[0] * r2 + self._radial[1] * r2**2) + self._axis
        return np.asarray(self.aim + self._span * project(self._pose, straight))

    def light(self, glowing: Image) -> Image:
        """On the sensor, from the light of the monitor's `field`."""
        places, vignetting = self._sampling
        blur = max(0.6 * self._span / len(places), 0.6)
        image = cv2.remap(cv2.GaussianBlur(glowing, (0, 0), blur), places, None, cv2.INTER_LINEAR)
        image *= vignetting
        if self.kind != "lens":
            image = _mask(self.kind, shape_of(places), self._seed)(image)
        tinted: Image = cv2.transform(image, _WHITE_LEVEL[self.kind] * self.colours)
        return tinted

    @cached_property
    def _sampling(self) -> tuple[Image, Image]:
        shape = self.sensor[0] // 2, self.sensor[1] // 2
        if self.kind != "lens":
            shape = min(shape, _FINEST_LENSLESS)
        places = self.monitor_point(project(rescaling(shape, self.sensor), pixel_grid(shape)))
        off_axis = np.sum(((places - self.aim) / self._span) ** 2, axis=-1, keepdims=True)
        places[..., 0] -= self.field.start
        return places.astype(np.float32), (1 / (1 + 0.4 * off_axis) ** 2).astype(np.float32)
