"""The running device: a camera, the live pipeline, the gallery and their settings."""

import math
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from unlens.errors import InputError, UnlensError
from unlens.imaging.view import cropped
from unlens_device.calibration.capture import average
from unlens_device.calibration.store import CalibrationStore, full_shape
from unlens_device.calibration.wizard import Wizard
from unlens_device.cameras import find_cameras
from unlens_device.cameras.base import SensorMode
from unlens_device.cameras.sim import BenchCamera
from unlens_device.equipment import Equipment, Given
from unlens_device.errors import BusyError
from unlens_device.exposure import SATURATED, TARGET, amount, brightness, find_exposure
from unlens_device.gallery.store import Gallery
from unlens_device.gallery.studio import Studio
from unlens_device.install import watchdog
from unlens_device.jobs import Job, Jobs
from unlens_device.live.developer import Look, Optics
from unlens_device.live.fit import MISFIT
from unlens_device.live.pipeline import LivePipeline
from unlens_device.live.sizing import spare_two_cores
from unlens_device.models.follower import ModelFollower
from unlens_device.models.service import managing_models
from unlens_device.settings import Settings, SettingsFile
from unlens_device.simulation.bench import Bench
from unlens_device.storage import owning, require_room
from unlens_device.worker import CameraWorker

AMBIENT_FRAMES = 16
WARM_UP_S = 10


class Appliance:
    """Runs inside a `with` block."""

    def __init__(
        self, state: Path, given: Given, *, kiosk: bool = False, gallery: Path | None = None
    ) -> None:
        spare_two_cores()
        self.state, self.always_kiosk = state, kiosk
        self._settings = SettingsFile(state / "settings.yaml")
        self.equipment = Equipment(given, CalibrationStore(state / "calibration"))
        spec = given.camera or self.settings.camera
        self.worker = CameraWorker(
            lambda: self.equipment.open(spec), self.settings.exposure, self._heartbeat
        )
        self.live = LivePipeline(self.worker.frames, self.optics, lambda: self.settings)
        self.models = ModelFollower(self)
        self.jobs = Jobs()
        self.wizard = Wizard(self.worker)
        self.gallery = Gallery(gallery or state / "gallery")
        self.studio = Studio(self.gallery, self.live, self.jobs, self.check_saving)

    def __enter__(self) -> Self:
        with ExitStack() as running:
            for part in owning(self.state), managing_models(self), self.worker, self.live:
                running.enter_context(part)
            running.callback(self.jobs.stop)
            # Ten thousand shots on an SD card must not hold up the first picture.
            threading.Thread(target=self.gallery.sweep, name="sweep", daemon=True).start()
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @property
    def settings(self) -> Settings:
        return self._settings.current

    @property
    def kiosk(self) -> bool:
        return self.always_kiosk or self.settings.kiosk

    @property
    def bench(self) -> Bench | None:
        camera = self.worker.camera
        return camera.bench if isinstance(camera, BenchCamera) else None

    def warm_up(self) -> UnlensError | None:
        """Wait a little for the first picture, so that a first request gets one. Or say why not."""
        self.worker.wait_for_first_attempt()
        if not self.problem():
            self.live.pictures.wait(0, WARM_UP_S)
        return self.problem()

    def optics(self) -> Optics | None:
        found = self._optics_or_reason()
        return found if isinstance(found, Optics) else None

    def own_optics(self, mode: SensorMode) -> Optics | UnlensError:
        """Without any model from the store."""
        return self.equipment.optics(mode, less_ambient=self.settings.subtract_ambient)

    def problem(self) -> UnlensError | None:
        """Why there is no live picture."""
        causes = self.worker.error, self._optics_or_reason(), self.live.error
        return next((cause for cause in causes if isinstance(cause, UnlensError)), None)

    def warning(self) -> UnlensError | None:
        """Why the live picture may be poor."""
        return MISFIT if self.live.fit.misfit and self.live.current() else self.models.warning()

    def change_settings(self, changes: Mapping[str, object]) -> Settings:
        if changes.get("subtract_ambient") and not self.has_ambient():
            raise InputError("The ambient light has not been measured yet.")
        settings = self._settings.update(changes)
        self.worker.set_exposure(settings.exposure)
        return settings

    def cameras(self) -> dict[str, str]:
        """The label of each camera that may be chosen, by its spec."""
        choices = dict(find_cameras())
        if given := self.equipment.given.camera:
            choices.setdefault(given, given)
        return choices | {"sim": "Simulated camera"}

    def choose_camera(self, spec: str) -> None:
        # Only from this list: `replay:` would let a browser read any folder.
        if spec not in self.cameras():
            raise InputError(f"There is no camera {spec!r} to choose.")
        if spec != self.equipment.spec or self.worker.error:
            self.worker.switch(lambda: self.equipment.open(spec))
            self.change_settings({"camera": spec, "exposure": None, **Look().model_dump()})

    def keep_calibration(self) -> None:
        self.equipment.calibrate(self.wizard.result())
        self.change_settings({"method": None, "subtract_ambient": False})

    def has_ambient(self) -> bool:
        found = self.worker.mode and self.equipment.optics(self.worker.mode, less_ambient=True)
        return isinstance(found, Optics) and found.ambient is not None

    def measure_ambient(self, job: Job) -> None:
        """With the subject dark or away, record the light that is left."""
        job.say("Measuring the ambient light")
        optics = self.optics()
        with self.worker.borrow() as camera:
            exposure = find_exposure(camera, TARGET, start=self.worker.exposure)
            if brightness(self.worker.capture()) >= SATURATED:
                raise InputError("The ambient light saturates the sensor.", hint="Dim the room.")
            shape = optics.dark.shape[:2] if optics and optics.dark is not None else None
            light = average(camera, AMBIENT_FRAMES, shape or full_shape(camera.mode), job.progress)
        if optics and optics.dark is not None:
            light -= optics.dark
        self.equipment.set_ambient(camera.mode, light / np.float32(amount(exposure)))
        self.change_settings({"subtract_ambient": True})

    def balance_white(self) -> Settings:
        """Take the middle of the live picture to be grey."""
        if (live := self.live.current()) is None or live.developer.recipe.method == "learned":
            raise BusyError("White balance needs a live picture from another method.")
        scene = cropped(live.scene, live.developer.view.crop)
        rows, columns = (slice(side // 4, math.ceil(side * 3 / 4)) for side in scene.shape[:2])
        means = scene[rows, columns].mean(axis=(0, 1))
        if means.min() <= 0.1 * max(means.max(), 1e-3):
            raise InputError(
                "The middle of the picture is too dark or too colourful.",
                hint="Show the camera something white or grey.",
            )
        return self.change_settings({"white_balance": (means[1] / means).round(3).tolist()})

    def check_saving(self) -> None:
        if self.kiosk and not self.settings.booth_saving:
            raise BusyError(
                "Booth mode saves no pictures.", hint="The Booth page can allow saving."
            )
        require_room(self.gallery.folder)

    def _optics_or_reason(self) -> Optics | UnlensError | None:
        if (mode := self.worker.mode) is None:
            return None
        return self.models.apply(mode, self.own_optics(mode))

    def _heartbeat(self, busy_s: float) -> None:
        if not self.live.stuck:
            watchdog.alive(busy_s)
