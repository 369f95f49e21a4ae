"""The thread that reconstructs the newest frame, and encodes it once for all viewers."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from unlens.arrays import Image, Picture8, shape_of
from unlens.errors import UnlensError
from unlens.frame import Frame
from unlens.imaging.raw import develop
from unlens.imaging.resize import fit_within
from unlens.imaging.view import View
from unlens.imaging.write import encode_jpeg
from unlens.recon.base import Reconstructor
from unlens_device.latest import Latest
from unlens_device.live.developer import Developer, Look, Optics, Recipe, build_reconstructor
from unlens_device.live.fit import FitMonitor
from unlens_device.live.sizing import BUDGET_S, MOST_PIXELS, Sizer
from unlens_device.settings import Settings

log = logging.getLogger(__name__)

STALE_AFTER_S = 2.0
STUCK_AFTER_S = 120.0
_KEPT_RECONSTRUCTORS = 5


@dataclass(frozen=True)
class RawPicture:
    frame: Frame
    measurement: Image
    made_s: float

    @cached_property
    def jpeg(self) -> bytes:
        # No sensor here has 16 bits: that is a file, whose counts may fill only a few of them.
        view = View(auto_brightness=self.frame.bit_depth == 16)
        return encode_jpeg(view.render(self.measurement))

    def fresh_for_s(self) -> float:
        """How much longer this may pass for live. It is negative once it is stale."""
        lifetime_s = STALE_AFTER_S + 2 * self.frame.exposure_us / 1e6
        return self.made_s + lifetime_s - time.monotonic()


@dataclass(frozen=True)
class LivePicture:
    raw: RawPicture
    developer: Developer
    scene: Image
    picture: Picture8
    jpeg: bytes
    latency_s: float
    """From the end of the exposure to the finished JPEG."""


class _Build:
    """A reconstructor, made on a thread of its own while the live view goes on."""

    def __init__(self, optics: Optics, recipe: Recipe) -> None:
        self.psf, self.any_psf, self.recipe = optics.psf, optics.any_psf, recipe
        self.result: Future[Reconstructor] = Future()
        threading.Thread(target=self._run, args=[optics], name="build", daemon=True).start()

    def _run(self, optics: Optics) -> None:
        try:
            self.result.set_result(build_reconstructor(optics, self.recipe))
        except Exception as error:
            self.result.set_exception(error)


class LivePipeline:
    """It asks for the optics and settings anew for each frame, so changes need no message."""

    def __init__(
        self,
        frames: Latest[Frame],
        optics: Callable[[], Optics | None],
        settings: Callable[[], Settings],
    ) -> None:
        self.raw: Latest[RawPicture] = Latest()
        self.pictures: Latest[LivePicture] = Latest()
        self.sizer, self.fit = Sizer(), FitMonitor()
        self.error: UnlensError | None = None
        self.preparing = False
        self._frames, self._optics, self._settings = frames, optics, settings
        self._developer: Developer | None = None
        self._builds: list[_Build] = []
        self._times_s: deque[float] = deque(maxlen=120)
        self._turned_s = time.monotonic()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="live", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(10)

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self._turned_s > STUCK_AFTER_S

    def current(self) -> LivePicture | None:
        """The newest picture, unless it is stale."""
        found = self.pictures.newest()
        return found[1] if found and found[1].raw.fresh_for_s() > 0 else None

    def fps(self) -> float:
        times_s = list(self._times_s)
        if len(times_s) < 2 or not self.current():
            return 0.0
        recent = [at_s for at_s in times_s[:-2] if at_s > times_s[-1] - 2] + times_s[-2:]
        return (len(recent) - 1) / max(recent[-1] - recent[0], 1e-3)

    def _run(self) -> None:
        number = 0
        while not self._stopping.is_set():
            self._turned_s = time.monotonic()
            if found := self._frames.wait(number, 0.2):
                number, frame = found
                try:
                    self._show(frame)
                    self.error = None
                except Exception as error:
                    if str(error) != str(self.error):
                        log.error("%s", error, exc_info=not isinstance(error, UnlensError))
                    self.error = UnlensError(str(error))
                    self._show_raw(frame)

    def _show(self, frame: Frame) -> None:
        developer = self._developer = self._choose_developer(frame)
        if developer is None:
            self._show_raw(frame)
            return
        began_s = time.thread_time()
        raw = RawPicture(frame, develop(frame, developer.recipe.shape), time.monotonic())
        # A large frame takes long to develop at any size, which a smaller picture cannot cure.
        began_s = max(began_s, time.thread_time() - BUDGET_S / 2)
        scene, picture = developer.process(frame, raw.measurement)
        jpeg = encode_jpeg(picture, quality=92)
        self.sizer.record(developer.recipe, time.thread_time() - began_s)

        now_s = time.monotonic()
        latency_s = now_s - frame.monotonic_ns / 1e9 - frame.exposure_us / 1e6
        self._times_s.append(now_s)
        self.raw.put(raw)
        self.pictures.put(LivePicture(raw, developer, scene, picture, jpeg, max(latency_s, 0)))
        self.fit.look_at(raw.measurement, developer.psf)

    def _show_raw(self, frame: Frame) -> None:
        shape = fit_within(shape_of(frame.pixels), MOST_PIXELS)
        self.raw.put(RawPicture(frame, develop(frame, shape), time.monotonic()))

    def _choose_developer(self, frame: Frame) -> Developer | None:
        """The one that the settings ask for or, while that is being built, the one before."""
        optics, settings, last = self._optics(), self._settings(), self._developer
        self.preparing = False
        if optics is None or not optics.mode.describes(frame):
            return None
        if last and last.optics.mode != optics.mode:
            self.sizer, last = Sizer(), None
        recipe, look = self.sizer.recipe(optics, settings), Look.of(settings)
        if last and (last.optics, last.recipe, last.look) == (optics, recipe, look):
            return last
        reconstruct = self._reconstructor(optics, recipe)
        self.preparing = reconstruct is None
        return Developer(optics, recipe, look, reconstruct) if reconstruct else last

    def _reconstructor(self, optics: Optics, recipe: Recipe) -> Reconstructor | None:
        if recipe.method == "learned":
            return optics.model
        for build in self._builds:
            if build.psf is optics.psf and (build.any_psf, build.recipe) == (
                optics.any_psf,
                recipe,
            ):
                return build.result.result() if build.result.done() else None
        # One at a time: a dragged slider asks for many that are never shown.
        if all(build.result.done() for build in self._builds):
            kept = [build for build in self._builds if build.psf is optics.psf]
            self._builds = [*kept[1 - _KEPT_RECONSTRUCTORS :], _Build(optics, recipe)]
        return None
