"""The reconstructor that a command's --psf, --model and --method options ask for."""

import threading
from pathlib import Path

import click

from unlens.arrays import Image, Shape, shape_of
from unlens.bundle import Model, load_model
from unlens.bundle.archive import find_bundle
from unlens.errors import InputError
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.psf import psf_at, read_psf
from unlens.imaging.resize import resize
from unlens.imaging.view import View
from unlens.progress import Progress, ignore_progress
from unlens.recon.base import Reconstructor
from unlens.recon.methods import build_method


class Choice:
    """Threads may share it. A method is set up once, for each size of capture that it meets."""

    def __init__(
        self,
        psf: Path | None,
        model: str | None,
        method: str | None,
        iterations: int | None,
        strength: float,
        pixels: PixelSettings,
    ) -> None:
        if not (psf or model):
            raise click.UsageError("Give the camera's --psf, or a --model.")
        if iterations and method in (None, "wiener"):
            raise click.UsageError("--iterations needs an iterative --method, such as admm.")
        self.files = [psf, find_bundle(model) if model else None]
        self.name = method or model or "wiener"
        self._method, self._iterations, self._strength = method, iterations, strength
        self._psf = read_psf(psf, bayer=pixels.bayer, channels=pixels.channels) if psf else None
        self._model: Model | None = load_model(model, self._psf) if model else None
        self.remembered = self._model.manifest.pixels if self._model else AS_STORED
        self.view = self._model.view if self._model else View()
        if self._model and self._psf is None:
            self._psf = self._model.psf
        if method or not model:
            self._method = method or "wiener"
            self.view = self.view.model_copy(update={"auto_brightness": True})
        elif psf and self._model and self._model.manifest.shape:
            click.echo(f"Note: {model} was trained for one camera, and needs no --psf.", err=True)
        self._ready: dict[Shape, Reconstructor] = {}
        self._setting_up, self._thread = threading.Lock(), threading.local()

    def size_for(self, shape: Shape) -> Shape:
        """A model for one camera works at its own size, and so do methods that use its view."""
        if self._model and self._model.manifest.shape:
            self._model.check_fits(shape)
            return self._model.shape
        return shape

    def __call__(self, measurement: Image, progress: Progress = ignore_progress) -> Image:
        measurement = resize(measurement, shape := self.size_for(shape_of(measurement)))
        self._thread.progress = progress
        with self._setting_up:
            if shape not in self._ready:
                self._ready = {shape: self._set_up(shape)}
            reconstruct = self._ready[shape]
        return reconstruct(measurement)

    def _set_up(self, shape: Shape) -> Reconstructor:
        if self._model and self._model.manifest.shape and not self._method:
            return self._model
        if self._psf is None:
            raise InputError("This model holds no PSF for a --method.", hint="Give one with --psf.")
        psf = psf_at(self._psf, shape)
        if self._model and not self._method:
            return Model(self._model.bundle, psf)
        return build_method(
            self._method or "wiener",
            psf,
            self._iterations,
            self._strength,
            lambda done, total: self._thread.progress(done, total),
        )
