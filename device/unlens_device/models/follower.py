"""Putting the stored model into the live view, and taking it out again if it fails."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from unlens.arrays import Image, shape_of
from unlens.bundle import Bundle, Model
from unlens.errors import CameraError, UnlensError
from unlens.imaging.psf import psf_at
from unlens_device.calibration.store import fit_psf
from unlens_device.cameras.base import SensorMode
from unlens_device.live.developer import Optics, scaled_view
from unlens_device.live.pipeline import LivePicture
from unlens_device.models.fit import check_mask, check_sensor
from unlens_device.models.store import Entry, ModelStore, Stock

if TYPE_CHECKING:
    from unlens_device.appliance import Appliance

log = logging.getLogger(__name__)

TRIAL_FRAMES, LONGEST_TRIAL_S = 2, 40


class _WatchedModel(Model):
    on_failure: Callable[[UnlensError], None] = staticmethod(lambda error: None)

    def __call__(self, measurement: Image) -> Image:
        self.check_fits(shape_of(measurement))  # which is no fault of the model's
        try:
            return super().__call__(measurement)
        except UnlensError as error:
            self.on_failure(error)
            raise


class _Loaded:
    """A stored model, and the optics that it makes of the camera's own."""

    def __init__(self, entry: Entry, bundle: Bundle, failed: Callable[["_Loaded"], None]) -> None:
        self.entry, self._bundle, self._failed = entry, bundle, failed
        self.failure: UnlensError | None = None
        self.model = self._watched(None) if bundle.manifest.shape else None
        """One for any PSF is set up by the live view, for its present size and focus."""
        self._made: tuple[Optics | UnlensError, Optics | UnlensError] | None = None

    def optics(self, mode: SensorMode, own: Optics | UnlensError) -> Optics | UnlensError:
        """The same object until the camera's own change."""
        made = self._made
        if made is None or made[0] is not own:
            try:
                made = own, self._combined(mode, own)
            except UnlensError as error:
                made = own, error
            self._made = made
        return made[1]

    def _combined(self, mode: SensorMode, own: Optics | UnlensError) -> Optics:
        if (model := self.model) is None:
            if isinstance(own, UnlensError):
                raise own
            return replace(own, model=None, any_psf=self._watched)
        check_sensor(model, mode)
        if isinstance(own, UnlensError):
            if model.psf is None:
                raise own
            own = Optics(mode, fit_psf(model.psf, mode), model.view)
            exposed = not mode.sensor.startswith("replay")
        else:
            exposed = own.framing.auto_brightness
            if not self.entry.forced:
                check_mask(model, own.psf)
        framing = scaled_view(model.view, model.shape, shape_of(own.psf))
        brightness = {"auto_brightness": exposed or framing.auto_brightness}
        return replace(own, model=model, framing=framing.model_copy(update=brightness))

    def runs_in(self, optics: Optics) -> bool:
        return optics.model is self.model if self.model else optics.any_psf == self._watched

    def made(self, live: LivePicture) -> bool:
        return live.developer.model is not None and live.developer.model.bundle is self._bundle

    def _watched(self, psf: Image | None) -> Model:
        try:
            model = _WatchedModel(self._bundle, psf)
        except UnlensError as error:
            self._fail(error)
            raise
        model.on_failure = self._fail
        return model

    def _fail(self, error: UnlensError) -> None:
        if self.failure is None:
            self.failure = error
            self._failed(self)


class ModelFollower:
    """The live thread asks for its optics before each frame, so a switch is one assignment."""

    def __init__(self, appliance: "Appliance") -> None:
        self._appliance, self.store = appliance, ModelStore(appliance.state)
        self._shown: _Loaded | None = None
        self._spare: _Loaded | None = None
        """What to show from the next frame on, should the shown model fail."""
        self.deciding = threading.RLock()
        self._trouble: UnlensError | None = None

    @property
    def shown(self) -> Entry | None:
        shown, optics = self._shown, self._appliance.optics()
        return shown.entry if shown and optics and shown.runs_in(optics) else None

    def apply(self, mode: SensorMode, own: Optics | UnlensError) -> Optics | UnlensError:
        """With another camera or mask, the model rests until its own is back."""
        shown = self._shown
        found = shown.optics(mode, own) if shown else own
        return found if isinstance(found, Optics) else own

    def warning(self) -> UnlensError | None:
        shown, mode = self._shown, self._appliance.worker.mode
        found = shown and mode and shown.optics(mode, self._appliance.own_optics(mode))
        if shown and isinstance(found, UnlensError):
            return UnlensError(f"{shown.entry.name} is not in use. {found.message}", found.hint)
        return self._trouble

    def resume(self) -> None:
        """Show the newest model of the store that still loads."""
        with self.deciding:
            try:
                stock = self.store.read()
            except UnlensError as error:
                self._warn(str(error))
                return
            while True:
                try:
                    self._shown = self._load(stock.active)
                    return
                except UnlensError as error:
                    stock = self._give_up(stock, error)

    def switch(self, wanted: Stock, is_new: bool) -> None:
        """A new model must prove itself on the camera. An earlier one may come back without."""
        with self.deciding:
            before, method = self._shown, self._appliance.settings.method
            new = self._load(wanted.active)
            on_trial = new is not None
            try:
                if new:
                    self._rehearse(new)
            except UnlensError:
                if is_new or (new and new.failure):
                    raise
                on_trial = False
            self._shown, self._spare = new, before
            try:
                self._appliance.change_settings({"method": "learned" if on_trial else None})
                if new and on_trial:
                    self._await_pictures(new)
                self.store.write(wanted)
            except (UnlensError, OSError):
                self._shown, self._spare = before, None
                with suppress(UnlensError, OSError):
                    self._appliance.change_settings({"method": method})
                raise
            self._trouble = None
            if wanted.history[1:2] != (before and before.entry.id,):
                self._spare = None

    def _load(self, entry: Entry | None) -> _Loaded | None:
        if entry is None:
            return None
        for loaded in self._shown, self._spare:
            if loaded and loaded.entry == entry and not loaded.failure:
                return loaded
        return _Loaded(entry, Bundle.read(self.store.path(entry.id)), self._failed)

    def _rehearse(self, new: _Loaded) -> None:
        """Run it on a real frame while the old one still plays."""
        worker, raw = self._appliance.worker, self._appliance.live.raw.newest()
        if worker.mode is None or worker.error or raw is None:
            raise CameraError(f"There is no picture to try the model on. {worker.error or ''}")
        own = self._appliance.own_optics(worker.mode)
        if isinstance(found := new.optics(worker.mode, own), UnlensError):
            raise found
        measurement = raw[1].measurement
        (found.model or found.any_psf(psf_at(found.psf, shape_of(measurement))))(measurement)

    def _await_pictures(self, new: _Loaded) -> None:
        pictures, deadline_s = self._appliance.live.pictures, time.monotonic() + LONGEST_TRIAL_S
        number, good = pictures.number, 0
        while good < TRIAL_FRAMES:
            if new.failure or time.monotonic() > deadline_s:
                cause = new.failure or self._appliance.problem() or "It made no picture in time."
                raise UnlensError(f"The model failed live, so the device went back. {cause}")
            if found := pictures.wait(number, 0.1):
                number = found[0]
                good += new.made(found[1])

    def _failed(self, loaded: _Loaded) -> None:
        """On the live thread, which must not wait for the disk."""
        if self._shown is loaded:
            self._shown, self._spare = self._spare, None
            threading.Thread(target=self._go_back, args=[loaded], name="rollback").start()

    def _go_back(self, failed: _Loaded) -> None:
        with self.deciding:
            stock = self.store.read()
            if failed.failure and stock.history[:1] == (failed.entry.id,):
                self._give_up(stock, failed.failure)
                if self._shown is None:
                    self.resume()

    def _give_up(self, stock: Stock, error: UnlensError) -> Stock:
        name, stock = stock.active and stock.active.name, stock.rolled_back(str(error))
        with suppress(OSError):  # with a full disk, it is given up again after a restart
            self.store.write(stock)
        self._warn(f"The model {name} failed, so the device went back to the one before. {error}")
        return stock

    def _warn(self, warning: str) -> None:
        log.warning("%s", warning)
        self._trouble = UnlensError(warning)
