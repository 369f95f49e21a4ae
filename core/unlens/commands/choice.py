"""The reconstructor that a command's --psf, --model and --method options ask for."""

import threading
from pathlib import Path

import click

from unlens.arrays import Image, Shape, shape_of
from unlens.bundle import Model
from unlens.bundle.archive import Bundle, find_bundle
from unlens.errors import InputError, naming
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.psf import mixing, psf_at, read_psf
from unlens.imaging.resize import resize
from unlens.imaging.view import View
from unlens.progress import Progress, ignore_progress
from unlens.recon.base import Reconstructor
from unlens.recon.methods import build_method

DEFAULT_MODEL = "any-psf"


class Choice:
    """Threads may share it. Whatever needs a PSF is set up for the size of capture it meets."""

    def __init__(
        self,
        psf: Path | None,
        model: str | None,
        method: str | None,
        iterations: int | None,
        strength: float | None,
        pixels: PixelSettings,
    ) -> None:
        if not (psf or model):
            raise click.UsageError("Give the camera's --psf, or a --model.")
        if iterations and method in (None, "wiener"):
            raise click.UsageError("--iterations needs an iterative --method, such as admm.")
        if strength and not method:
            raise click.UsageError("--strength needs a --method, such as wiener.")
        self._psf = read_psf(psf, bayer=pixels.bayer, channels=pixels.channels) if psf else None
        if self._psf is not None and not (model or method):
            # Behind a PSF that is nearly one point, a network has nothing to restore.
            model, method = (DEFAULT_MODEL, None) if mixing(self._psf) > 0.5 else (None, "wiener")
        self.name, self._method = method or str(model), method
        self._iterations, self._strength = iterations, strength or 1.0
        self.files = [psf, find_bundle(model) if model else None]

        self._bundle = Bundle.read(find_bundle(model)) if model else None
        self._fixed: Model | None = None
        self.remembered, self.view = AS_STORED, View(auto_brightness=True)
        if self._bundle and self._bundle.manifest.shape:
            with naming(model):
                self._use_model_of_one_camera(Model(self._bundle))
        elif not psf:
            raise click.UsageError(f"{model} works from your camera's PSF: give it with --psf.")
        self._ready: dict[Shape, Reconstructor] = {}
        self._setting_up, self._thread = threading.Lock(), threading.local()

    def __call__(self, measurement: Image, progress: Progress = ignore_progress) -> Image:
        if self._fixed:  # its crop counts in its own pixels
            self._fixed.check_fits(shape_of(measurement))
            measurement = resize(measurement, self._fixed.shape)
        shape, self._thread.progress = shape_of(measurement), progress
        with self._setting_up:
            if shape not in self._ready:
                self._ready = {shape: self._set_up(shape)}
            reconstruct = self._ready[shape]
        return reconstruct(measurement)

    def _use_model_of_one_camera(self, model: Model) -> None:
        self._fixed, self.remembered, self.view = model, model.manifest.pixels, model.view
        if self._method:
            self._psf = model.psf if self._psf is None else self._psf
            self.view = self.view.model_copy(update={"auto_brightness": True})
        elif self._psf is not None:
            click.echo(f"Note: {self.name} is for one camera, and needs no --psf.", err=True)

    def _set_up(self, shape: Shape) -> Reconstructor:
        if self._fixed and not self._method:
            return self._fixed
        if self._psf is None:
            raise InputError("This model holds no PSF for a --method.", hint="Give one with --psf.")
        psf = psf_at(self._psf, shape)
        if self._bundle and not self._method:
            return Model(self._bundle, psf)
        return build_method(
            self.name,
            psf,
            self._iterations,
            self._strength,
            lambda done, total: self._thread.progress(done, total),
        )
