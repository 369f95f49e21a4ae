"""A simulated image sensor: light in, noisy Bayer counts out."""

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Shape, shape_of
from unlens.frame import Bayer, Frame
from unlens.imaging.raw import mosaic
from unlens_device.cameras.base import Exposure, SensorMode

REFERENCE_EXPOSURE_US = 10_000
"""Light of 1 reaches full scale in this time, at a gain of 1."""


class SimulatedSensor:
    """Has shot and read noise, a black level and saturation. Charges are in electrons."""

    def __init__(
        self,
        shape: Shape,
        *,
        bayer: Bayer | None = "RGGB",
        bit_depth: int = 12,
        black_level: int = 64,
        full_well: float = 20_000,
        read_noise: float = 3.0,
        seed: int | None = None,
        name: str = "sim",
    ) -> None:
        height, width = self.shape = shape
        self.mode = SensorMode(
            sensor=name, height=height, width=width, bit_depth=bit_depth, bayer=bayer
        )
        self.black_level, self.full_well, self.read_noise = black_level, full_well, read_noise
        self._rng = np.random.default_rng(seed)
        # Drawing normal numbers would take most of a frame's time, so each frame takes its noise
        # from a random place in one long draw.
        self._normals = self._rng.standard_normal(height * width + 2**16, dtype=np.float32)

    def expose(self, light: Image, exposure: Exposure, monotonic_ns: int = 0) -> Frame:
        seconds_ratio = exposure.exposure_us / REFERENCE_EXPOSURE_US
        electrons = np.maximum(self._sample(light), 0) * (self.full_well * seconds_ratio)
        start = self._rng.integers(self._normals.size - electrons.size)
        normals = self._normals[start : start + electrons.size].reshape(self.shape)
        electrons += np.sqrt(electrons + self.read_noise**2) * normals

        full_scale = (1 << self.mode.bit_depth) - 1
        electrons *= exposure.gain * (full_scale - self.black_level) / self.full_well
        electrons += self.black_level + 0.5
        return Frame(
            pixels=electrons.clip(0, full_scale, out=electrons).astype(np.uint16),
            bit_depth=self.mode.bit_depth,
            black_level=self.black_level,
            bayer=self.mode.bayer,
            exposure_us=exposure.exposure_us,
            gain=exposure.gain,
            monotonic_ns=monotonic_ns,
        )

    def _sample(self, light: Image) -> Floats:
        """What each pixel sees through its colour filter."""
        height, width = self.shape
        if shape_of(light) != self.shape:
            per_cell = shape_of(light) == (height / 2, width / 2)
            method = cv2.INTER_NEAREST if per_cell else cv2.INTER_LINEAR
            light = cv2.resize(light, (width, height), interpolation=method)
        return mosaic(light, self.mode.bayer) if self.mode.bayer else light[..., 1]
