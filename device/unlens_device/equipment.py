"""Which camera is used, and which PSF and model go with it."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from unlens.arrays import Image, describe, shape_of
from unlens.bundle import Model, load_model
from unlens.bundle.archive import Bundle, find_bundle
from unlens.errors import CameraError, InputError, UnlensError, naming
from unlens.imaging.decode import read_bytes
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.resize import same_frame
from unlens.imaging.view import View
from unlens_device.calibration.store import (
    Calibration,
    CalibrationStore,
    decode_camera_psf,
    fit_psf,
)
from unlens_device.cameras import find_cameras, open_camera
from unlens_device.cameras.base import Camera, SensorMode
from unlens_device.live.developer import BUILT_IN_ANY_PSF, Optics, scaled_view


@dataclass(frozen=True)
class Given:
    """What the command line names."""

    camera: str | None = None
    psfs: tuple[Path, ...] = ()
    model: str | None = None
    pixels: PixelSettings = AS_STORED
    still_model: str | None = None


def _read_psf(path: Path, pixels: PixelSettings) -> Image:
    with naming(path):
        return decode_camera_psf(read_bytes(path), pixels)


def _camera_model(name: str | None) -> Model | None:
    """None for a model that works from any PSF, which is built once the PSF is known."""
    if name is None:
        return None
    path = find_bundle(name)
    with naming(name):
        bundle = Bundle.read(path)
        return Model(bundle) if bundle.manifest.shape else None


class Equipment:
    """The PSF is, in order: one calibrated in this run, --psf, a saved one, or the model's."""

    def __init__(self, given: Given, calibrations: CalibrationStore) -> None:
        self.given, self._calibrations = given, calibrations
        self.spec: str | None = None
        self._psfs = [_read_psf(path, given.pixels) for path in given.psfs]
        self._psf = self._psfs[len(self._psfs) // 2] if self._psfs else None
        self._model, self._still_model = map(_camera_model, (given.model, given.still_model))
        if given.still_model and not self._still_model:
            raise InputError(f"{given.still_model}: A still model must be trained for this camera.")
        self._any_psf = BUILT_IN_ANY_PSF
        if given.model and not self._model:
            self._any_psf = partial(load_model, given.model)
        self._outdated: list[Model | None] = []
        self._given_for: SensorMode | None = None
        self._simulated: SensorMode | None = None
        self._recalibrated: set[SensorMode] = set()
        self._known: dict[tuple[SensorMode, bool], Optics | UnlensError] = {}
        self._lock = threading.RLock()

    def open(self, spec: str | None) -> Camera:
        """With no spec, the first real camera. The simulator never stands in unasked."""
        if spec is None:
            if not (found := find_cameras()):
                raise CameraError(
                    "No camera was found.",
                    hint="Check its cable, then see the Doctor page.",
                )
            spec = found[0][0]
        model = self._model or self._still_model
        remembered = model.manifest.pixels if model else AS_STORED
        mask = self._simulated_mask() if spec == "sim" else None
        camera = open_camera(spec, psf=mask, pixels=self.given.pixels, remembered=remembered)
        self.spec, self._given_for = spec, self._given_for or camera.mode
        if spec == "sim":
            self._simulated = camera.mode
        return camera

    def optics(self, mode: SensorMode, *, less_ambient: bool = False) -> Optics | UnlensError:
        """The same object until something changes, or the reason why there is none."""
        key = mode, less_ambient
        if (known := self._known.get(key)) is not None:
            return known
        with self._lock:
            try:
                found: Optics | UnlensError
                found = self._with_ambient(mode) if less_ambient else self._assemble(mode)
            except UnlensError as error:
                found = error
            return self._known.setdefault(key, found)

    def is_new(self) -> bool:
        """Whether no PSF or model has ever been made or named here."""
        named = self._psfs or self._model or self.given.camera == "sim"
        return not (named or self._calibrations.has_any())

    def calibrate(self, calibration: Calibration) -> None:
        with self._lock:
            self._calibrations.save(calibration)
            self._recalibrated.add(calibration.record.mode)
            # Models from before may be of another mask, so they rest until the next start.
            self._outdated += self._models(calibration.record.mode)
            self._known = {}

    def set_ambient(self, mode: SensorMode, light_per_us: Image) -> None:
        with self._lock:
            self._calibrations.save_ambient(mode, light_per_us)
            self._known.pop((mode, True), None)

    @cached_property
    def _simulated_model(self) -> Model | None:
        return self._model if self._model or self._psfs else load_model("demo")

    def _simulated_mask(self) -> Image:
        if self._psf is not None:
            return self._psf
        if self._simulated_model is None or self._simulated_model.psf is None:
            raise InputError("This model has no PSF to simulate.", hint="Give one with --psf.")
        return self._simulated_model.psf

    def _with_ambient(self, mode: SensorMode) -> Optics | UnlensError:
        plain = self.optics(mode)
        if isinstance(plain, UnlensError):
            return plain
        return replace(plain, ambient=self._calibrations.load_ambient(mode))

    def _is_given(self, mode: SensorMode) -> bool:
        """Files from the command line describe the camera that it opened, and no other."""
        return mode in (self._given_for, self._simulated)

    def _models(self, mode: SensorMode) -> list[Model | None]:
        """The live one and the one for stills."""
        live = self._simulated_model if mode == self._simulated else self._model
        return [live, self._still_model] if self._is_given(mode) else [None, None]

    def _assemble(self, mode: SensorMode) -> Optics:
        models = self._models(mode)
        for name, model in zip((self.given.model, self.given.still_model), models, strict=True):
            if model and not same_frame(model.shape, mode.shape):
                raise InputError(
                    f"{name}: The model is for frames of {describe(model.shape)}, and the "
                    f"camera's are {describe(mode.shape)}, which no scaling can match."
                )
        model = models[0] or models[1]

        dark = stack = None
        if self._is_given(mode) and self._psfs and mode not in self._recalibrated:
            fitted = []
            for path, psf in zip(self.given.psfs, self._psfs, strict=True):
                with naming(path):
                    fitted.append(fit_psf(psf, mode))
            psf = fitted[len(fitted) // 2]
            if len(fitted) > 1:
                from unlens.optics.depth import FocalStack

                stack = FocalStack(fitted, shape_of(psf))
        elif saved := self._calibrations.load(mode):
            psf, dark = saved.psf, saved.dark
        elif model and model.psf is not None:
            psf = fit_psf(model.psf, mode)
        else:
            raise self._uncalibrated(mode)
        framing = scaled_view(model.view, model.shape, shape_of(psf)) if model else View()
        # A model's picture is as bright as the exposure makes it, which only a replay leaves alone.
        exposed = not (self.spec or "").startswith("replay:")
        framing = framing.model_copy(update={"auto_brightness": exposed})
        live, still = (None if each in self._outdated else each for each in models)
        return Optics(
            mode,
            psf,
            framing,
            dark,
            model=live,
            still_model=still,
            any_psf=self._any_psf,
            stack=stack,
        )

    def _uncalibrated(self, mode: SensorMode) -> UnlensError:
        message = "This camera has no calibration yet."
        if self._calibrations.has_any():
            message = f"The saved calibration is for another sensor mode than this one ({mode})."
        return UnlensError(message, hint="Open Set up to capture or upload its PSF.")
