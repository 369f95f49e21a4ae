"""A monitor and the cameras that watch it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Self, TypeVar

from unlens.arrays import describe
from unlens.errors import InputError, naming
from unlens.frame import Frame
from unlens.imaging.pixels import PixelSettings
from unlens_device.cameras import open_camera
from unlens_device.cameras.base import Camera
from unlens_device.exposure import TIMEOUT_S
from unlens_device.jobs import Job
from unlens_host.calibration.result import Findings
from unlens_host.displays.base import Display, Screen
from unlens_host.displays.monitor import Monitor
from unlens_host.plan import Plan
from unlens_host.simulator.rig import SimulatedRig
from unlens_host.station import Station

T = TypeVar("T")
Opener = Callable[[], Camera]

_TICK_S = time.get_clock_info("monotonic").resolution
"""16 ms on Windows before Python 3.13, by which a wait could end early."""


class Rig:
    def __init__(self, plan: Plan, display: Display, openers: Mapping[str, Opener]) -> None:
        self.plan, self.display = plan, display
        self.stations = {name: Station(name, openers[name], plan) for name in plan.cameras}
        self.settle_s = display.slowest_settle_s
        self.shown_ns = 0
        self._prepared: Screen | None = None
        self._threads = ThreadPoolExecutor(len(self.stations), "camera")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown()
        self.display.close()
        for station in self.stations.values():
            station.close()

    @contextmanager
    def working_for(self, job: Job) -> Iterator[None]:
        """Have every camera open, and give the screen back afterwards."""
        for name, station in self.stations.items():
            station.job, station.alarm = job, job.say
            with naming(f"Camera {name}"):
                station.open()
        try:
            yield
        finally:
            self.release_screen()

    def restore(self, findings: Findings) -> None:
        """Set the rig as it was calibrated."""
        if self.display.shape != findings.monitor:
            raise InputError(
                f"The monitor has {describe(self.display.shape[::-1])} pixels, and was calibrated "
                f"with {describe(findings.monitor[::-1])}."
            )
        self.settle_s = findings.settle_ms / 1000
        for name, camera in findings.cameras.items():
            if (mode := self.stations[name].mode) != camera.mode:
                raise InputError(f"Camera {name} is {mode}; it was calibrated as {camera.mode}.")
            self.stations[name].configure(camera.exposure)

    def release_screen(self) -> None:
        self._prepared = None
        self.display.close()

    def show(self, screen: Screen, then: Screen | None = None) -> None:
        """`then` is got ready while this one settles."""
        if screen is not self._prepared:
            self.display.prepare(screen)
        self.shown_ns, self._prepared = self.display.flip(), then
        if then is not None:
            self.display.prepare(then)

    def wait(self, after_s: float) -> None:
        """Until that long after the screen was shown."""
        time.sleep(max(after_s + _TICK_S - (time.monotonic_ns() - self.shown_ns) / 1e9, 0))

    def each(self, work: Callable[[Station], T], names: Iterable[str] = ()) -> dict[str, T]:
        """Once the picture has settled, work with the named cameras, or all, at the same time."""
        self.wait(self.settle_s)
        tasks = {n: self._threads.submit(work, self.stations[n]) for n in names or self.stations}
        wait(tasks.values())
        return {name: task.result() for name, task in tasks.items()}

    def shoot(self, discard: int = 0) -> dict[str, Frame]:
        def expose(station: Station) -> Frame:
            for _ in range(discard):
                station.capture(TIMEOUT_S)
            return station.capture(TIMEOUT_S)

        return self.each(expose)

    def sample(
        self, screen: Screen, discard: int, then: Screen | None = None
    ) -> tuple[dict[str, Frame], dict[str, Frame]]:
        """The frames of a screen and, if the plan keeps them, of the dark monitor before it."""
        ambient = {}
        if self.plan.ambient:
            self.show((), then=screen)
            ambient = self.shoot(discard)
        self.show(screen, then)
        return self.shoot(discard), ambient


def assemble(plan: Plan) -> Rig:
    """The rig that a plan describes. Nothing is opened until it is used."""
    monitor = None if plan.monitor.number is None else Monitor(plan.monitor.number)
    real = {
        name: partial(_open_real, plan, name)
        for name, camera in plan.cameras.items()
        if not camera.source.startswith("sim:")
    }
    if monitor and len(real) == len(plan.cameras):
        return Rig(plan, monitor, real)
    simulated = SimulatedRig(plan, monitor)
    return Rig(plan, simulated.monitor, simulated.openers() | real)


def _open_real(plan: Plan, name: str) -> Camera:
    camera = plan.cameras[name]
    if camera.source.startswith("http"):
        from unlens_host.remote import RemoteCamera

        return RemoteCamera(camera.source, camera.token, camera.fingerprint)
    return open_camera(camera.source, pixels=PixelSettings(bit_depth=plan.bit_depth))
