"""The moves that every step of calibration makes."""

from collections.abc import Iterable

from unlens.arrays import Image
from unlens_device.calibration.capture import average
from unlens_device.exposure import find_exposure
from unlens_device.jobs import Job
from unlens_host.displays.base import Screen
from unlens_host.rig import Rig


class Bench:
    """Some of a rig's cameras, or all of them."""

    def __init__(self, rig: Rig, job: Job, names: Iterable[str] = ()) -> None:
        self.rig, self.job, self.names = rig, job, list(names or rig.stations)
        self.plan, self.monitor = rig.plan, rig.display.shape
        self.dark: dict[str, Image] = {}

    def only(self, *names: str) -> "Bench":
        return Bench(self.rig, self.job, names)

    def expose_for(self, screen: Screen, level: float = 0.7, quantile: float = 0.999) -> None:
        self._show(screen)
        self.rig.each(lambda s: find_exposure(s, level, quantile, s.exposure), self.names)

    def take_darks(self, frames: int = 1) -> None:
        self.dark = self.look((), frames)

    def look(self, screen: Screen, frames: int = 1) -> dict[str, Image]:
        self._show(screen)
        return self.rig.each(lambda s: average(s, frames, s.view_shape), self.names)

    def light(self, screen: Screen, frames: int = 1) -> dict[str, Image]:
        """What the screen adds to the dark frames."""
        return {name: view - self.dark[name] for name, view in self.look(screen, frames).items()}

    def _show(self, screen: Screen) -> None:
        self.job.sleep(0)
        self.rig.show(screen)
