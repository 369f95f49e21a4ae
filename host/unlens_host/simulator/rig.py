"""Simulated cameras that see what the display really shows."""

import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from unlens.arrays import Image
from unlens.frame import Frame
from unlens_device.cameras.base import Camera
from unlens_device.cameras.sensor import SimulatedSensor
from unlens_device.cameras.sim import SimulatedCamera
from unlens_host.displays.base import Display, compose
from unlens_host.plan import Plan
from unlens_host.simulator.monitor import Shown, SimulatedMonitor
from unlens_host.simulator.optics import Optics

_LONGEST_WAIT_S = 0.01


class SimulatedRig:
    def __init__(self, plan: Plan, window: Display | None = None) -> None:
        self.plan, settings = plan, plan.simulator
        shape = settings.monitor_height, settings.monitor_height * 16 // 9
        self.monitor = SimulatedMonitor(shape, np.random.default_rng(settings.seed), window)
        self._optics: dict[str, Optics] = {}

    def optics(self, name: str) -> Optics:
        """Dividers give each copy of the picture an equal strip of the monitor."""
        if name not in self._optics:
            camera, settings = self.plan.cameras[name], self.plan.simulator
            height, width = self.monitor.shape
            strip = width // len(self.plan.copies)
            left = strip * list(self.plan.copies).index(camera.sees)
            aim = np.array([left + strip / 2, height / 2])
            aim += np.random.default_rng([settings.seed, left]).uniform(-0.06, 0.06, 2) * height
            self._optics[name] = Optics(
                camera.source.removeprefix("sim:"),
                (settings.sensor_height, settings.sensor_height * 8 // 5),
                aim,
                0.85 * min(height, strip),
                slice(left, left + strip),
                settings.seed,
            )
        return self._optics[name]

    def openers(self) -> dict[str, Callable[[], Camera]]:
        cameras = self.plan.cameras.items()
        return {
            name: partial(self.open, name) for name, c in cameras if c.source.startswith("sim:")
        }

    def open(self, name: str) -> "RigCamera":
        optics, bit_depth = self.optics(name), self.plan.bit_depth
        black_level = 1 << (bit_depth - 6)
        sensor = SimulatedSensor(
            optics.sensor, bit_depth=bit_depth, black_level=black_level, full_well=10_500
        )
        return RigCamera(sensor, optics, self.monitor)


class RigCamera(SimulatedCamera):
    """Collects the light of a long exposure without making anyone wait for it."""

    def __init__(self, sensor: SimulatedSensor, optics: Optics, monitor: SimulatedMonitor) -> None:
        super().__init__(sensor, self._light)
        self._optics, self._monitor = optics, monitor
        self._rendered: dict[int, Image] = {}

    def capture(self, timeout_s: float) -> Frame:
        began_ns = time.monotonic_ns()
        time.sleep(self._duration_s())
        return self._expose(began_ns)

    def _duration_s(self) -> float:
        return min(self._exposure.exposure_us / 1e6, _LONGEST_WAIT_S)

    def _light(self, began_ns: int) -> Image:
        seen = self._monitor.seen(began_ns, self._duration_s())
        self._rendered = {shown.since_ns: self._render(shown) for _, shown in seen}
        lights = [self._rendered[shown.since_ns] * np.float32(share) for share, shown in seen]
        return sum(lights[1:], start=lights[0])

    def _render(self, shown: Shown) -> Image:
        if shown.since_ns in self._rendered:
            return self._rendered[shown.since_ns]
        field = compose(shown.screen, self._monitor.shape)[:, self._optics.field]
        return self._optics.light(cv2.LUT(field, self._monitor.tone_curve()))
