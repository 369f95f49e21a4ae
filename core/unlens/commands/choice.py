"""The reconstructor that a command's --psf, --model and --method options ask for."""

import threading
from collections.abc import Callable
from functools import lru_cache
from math import prod
from pathlib import Path

import click

from unlens.arrays import Image, Shape, shape_of
from unlens.bundle import Model, load_model
from unlens.bundle.archive import Bundle, find_bundle
from unlens.errors import InputError, naming
from unlens.imaging.match import MISMATCH_BELOW, PsfMatch
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.psf import mixing, psf_at, read_psf
from unlens.imaging.raw import develop
from unlens.imaging.read import of_known_scale, read_frame
from unlens.imaging.resize import downsampled, resize
from unlens.imaging.view import View
from unlens.progress import Progress, ignore_progress
from unlens.recon.base import Reconstructor
from unlens.recon.methods import build_method

DEFAULT_MODEL = "any-psf"


class Choice:
    """Threads may share it. Whatever needs a PSF is set up for the size of capture it meets."""

    def __init__(
        self,
        pixels: PixelSettings,
        psf: Path | None,
        model: str | None,
        method: str | None,
        iterations: int | None,
        strength: float | None,
        find_psf: Callable[[], Path | None] = lambda: None,
    ) -> None:
        if iterations and method in (None, "wiener"):
            raise click.UsageError("--iterations needs an iterative --method, such as admm.")
        if strength and not method:
            raise click.UsageError("--strength needs a --method, such as wiener.")
        bundle_file = find_bundle(model) if model else None
        self._fixed = fixed = _model_of_one_camera(bundle_file) if bundle_file else None
        if not (fixed or (psf := psf or find_psf())):
            raise click.UsageError("Give the camera's --psf, or a --model made for that camera.")
        if fixed and psf and not method:
            click.echo(f"Note: {model} is for one camera, and needs no --psf.", err=True)

        self.files, self._pixels = [psf, bundle_file], pixels
        self.remembered = fixed.manifest.pixels if fixed else AS_STORED
        self.view = fixed.view if fixed else View()
        self._psf = fixed.psf if fixed else None
        self.frame_pixels = prod(fixed.shape) if fixed else 1
        if method or not fixed:
            self.view = self.view.model_copy(update={"auto_brightness": True})
            if psf:
                given = pixels.over(self.remembered)
                self._psf = read_psf(psf, bayer=given.bayer, channels=given.channels)
                self.frame_pixels = self._psf.size // 3 // (pixels.downsample or 1) ** 2 + 1
            if self._psf is None:
                raise InputError(f"{model} holds no PSF for a --method.", "Give one with --psf.")
            # Behind a PSF that is nearly one point, a network has nothing to restore.
            if not (model or method) and mixing(self._psf) <= 0.5:
                method = "wiener"
        self.name, self._method = method or model or DEFAULT_MODEL, method
        self._iterations, self._strength = iterations, strength or 1.0
        self._for_shape = lru_cache(maxsize=2)(self._set_up)
        self._setting_up, self._thread = threading.Lock(), threading.local()

    def read(self, path: Path) -> Image:
        """For one camera's model, a large capture is binned straight to size, as on a device."""
        frame = read_frame(path, self._pixels, self.remembered)
        shape = downsampled(shape_of(frame.pixels), self._pixels.downsample or 1)
        if self._fixed:
            self._fixed.check_fits(shape)
            frame, shape = of_known_scale(frame), min(shape, self._fixed.shape)
        return develop(frame, shape)

    def __call__(self, measurement: Image, progress: Progress = ignore_progress) -> Image:
        if self._fixed:  # its crop counts in its own pixels
            self._fixed.check_fits(shape_of(measurement))
            measurement = resize(measurement, self._fixed.shape)
        self._thread.progress = progress
        with self._setting_up:
            reconstruct = self._for_shape(shape_of(measurement))
        return reconstruct(measurement)

    def is_from_another_mask(self, measurement: Image) -> bool:
        score = None if self._psf is None else PsfMatch(self._psf)(measurement)
        return score is not None and score < MISMATCH_BELOW

    def _set_up(self, shape: Shape) -> Reconstructor:
        if self._fixed and not self._method:
            return self._fixed
        assert self._psf is not None
        psf = psf_at(self._psf, shape)
        if not self._method:
            return load_model(self.name, psf)
        return build_method(
            self._method,
            psf,
            self._iterations,
            self._strength,
            lambda done, total: self._thread.progress(done, total),
        )


def _model_of_one_camera(path: Path) -> Model | None:
    with naming(path):
        bundle = Bundle.read(path)
        return Model(bundle) if bundle.manifest.shape else None
