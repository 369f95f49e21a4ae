"""A camera that needs no hardware."""

import zlib
from collections.abc import Callable

from unlens.arrays import Image
from unlens.frame import Frame
from unlens_device.cameras.base import Camera, Exposure
from unlens_device.cameras.pace import FrameClock
from unlens_device.cameras.sensor import REFERENCE_EXPOSURE_US, SimulatedSensor
from unlens_device.simulation.bench import Bench

FPS = 60.0


class SimulatedCamera(Camera):
    """Exposes `sensor` to `light(monotonic_ns)`, at the pace of a real camera."""

    exposure_range_us = (20, 4_000_000)
    max_gain = 16.0

    def __init__(
        self, sensor: SimulatedSensor, light: Callable[[int], Image], fps: float = FPS
    ) -> None:
        self.sensor, self.light, self.mode = sensor, light, sensor.mode
        self._clock = FrameClock(fps)
        self._exposure = Exposure(exposure_us=REFERENCE_EXPOSURE_US)

    def configure(self, wanted: Exposure) -> Exposure:
        self._exposure = self.within_range(wanted)
        return self._exposure

    def read(self, timeout_s: float) -> Frame:
        return self._expose(self._clock.next_frame(self._exposure.exposure_us))

    def capture(self, timeout_s: float) -> Frame:
        return self._expose(self._clock.fresh_frame(self._exposure.exposure_us))

    def close(self) -> None:
        pass

    def _expose(self, began_ns: int) -> Frame:
        return self.sensor.expose(self.light(began_ns), self._exposure, began_ns)


class BenchCamera(SimulatedCamera):
    """The demo's camera: a Bayer sensor with one 2×2 cell for each pixel of the bench's PSF."""

    def __init__(self, psf: Image, fps: float = FPS, seed: int | None = None) -> None:
        self.bench = Bench(psf)
        height, width = self.bench.shape
        # Named after its mask, so that a calibration of one mask is never used for another.
        name = f"sim-{zlib.crc32(self.bench.psf.tobytes()):08x}"
        sensor = SimulatedSensor((2 * height, 2 * width), seed=seed, name=name)
        super().__init__(sensor, self.bench, fps)
