"""A bundle, ready to reconstruct."""

from math import prod
from os import PathLike

import numpy as np

from unlens.arrays import Image, Shape, describe, shape_of
from unlens.bundle import stages
from unlens.bundle.archive import Bundle, find_bundle
from unlens.errors import InputError, blaming_the_file, naming
from unlens.imaging.planes import image_of, planes_of
from unlens.imaging.psf import as_image, as_psf
from unlens.imaging.resize import fit_within, resize, same_frame
from unlens.imaging.write import encode_npy
from unlens.recon.base import checked

PSF_FILE, SAMPLE_INPUT, SAMPLE_OUTPUT = "psf.npy", "sample/input.npy", "sample/output.npy"
_FAULT = "The model cannot run here"
_SAMPLE_STEP = 5
_SAMPLE_TOLERANCE = 0.01


def load_model(model: str | PathLike[str], psf: Image | None = None) -> "Model":
    """Load a built-in model by name, or a bundle file. A model for any camera needs its `psf`."""
    path = find_bundle(model)
    with naming(model):
        bundle = Bundle.read(path)
        if bundle.manifest.shape is None and psf is None:
            raise InputError("This model works from your camera's PSF.", hint="Give it with --psf.")
        return Model(bundle, psf)


class Model:
    """Call it with a measurement of its `shape`, or of that frame at another scale."""

    def __init__(self, bundle: Bundle, psf: Image | None = None) -> None:
        self.bundle, self.manifest, self.view = bundle, bundle.manifest, bundle.manifest.view
        with blaming_the_file(_FAULT):
            if self.manifest.shape is None:
                self.psf: Image | None = as_psf(bundle.array(PSF_FILE) if psf is None else psf)
                self.shape: Shape = shape_of(self.psf)
                self.view = self.view.model_copy(update={"auto_brightness": True})
                self.working_shape = fit_within(self.shape, prod(self.manifest.working_shape))
            else:
                self.psf = as_psf(bundle.array(PSF_FILE)) if PSF_FILE in bundle.files else None
                self.shape, self.working_shape = self.manifest.shape, self.manifest.working_shape
            if self.psf is not None and not same_frame(shape_of(self.psf), self.shape):
                raise InputError("The bundle's PSF is of another frame than its captures.")
            self._stages = stages.build_stages(bundle, self.psf, self.working_shape)

    def __call__(self, measurement: Image) -> Image:
        if self.manifest.shape and np.asarray(measurement).dtype.kind in "ui":
            raise InputError(
                "This model takes floats from 0 to 1, and the measurement holds integers.",
                hint="Subtract the black level and divide by the full scale, as `read_image` does.",
            )
        measurement = as_image(measurement, "measurement")
        picture = image_of(self.trace(measurement)["picture"][0])
        return resize(picture, shape_of(measurement))

    def trace(self, measurement: Image) -> stages.Values:
        """Every array that the stages make, by name."""
        self.check_fits(shape_of(measurement))
        working = checked(resize(measurement, self.working_shape), self.working_shape)
        values = {"measurement": planes_of(working)[None]}
        with blaming_the_file(_FAULT):
            for stage in self._stages:
                values |= stage(values)
            if not np.isfinite(values["picture"]).all():
                raise InputError("The model's output has NaN or infinite pixels.")
        return values

    def check_fits(self, shape: Shape) -> None:
        if not same_frame(shape, self.shape):
            raise InputError(
                f"The capture is {describe(shape)} and the model is for {describe(self.shape)}, "
                "which no scaling can match.",
                hint="A model works only for the camera and sensor mode that it was made for.",
            )

    def sample_files(self) -> dict[str, bytes]:
        """A synthetic input and this model's answer, small enough to travel in the bundle."""
        coarse = np.random.default_rng(0).uniform(0.2, 0.202, (5, 8, 3)).astype(np.float32)
        return {SAMPLE_INPUT: encode_npy(coarse), SAMPLE_OUTPUT: encode_npy(self._answer(coarse))}

    def verify(self) -> None:
        """Check that the bundle gives the same answer here as where it was made."""
        model = self if self.manifest.shape else Model(self.bundle)  # with the sample's own PSF
        with blaming_the_file(_FAULT):
            expected = self.bundle.array(SAMPLE_OUTPUT)
            error = np.abs(model._answer(self.bundle.array(SAMPLE_INPUT)) - expected).mean()
        if not error <= _SAMPLE_TOLERANCE * max(np.abs(expected).mean(), 0.1):
            raise InputError(f"The model gets its own sample wrong here, by {error:.2g}.")

    def _answer(self, coarse: Image) -> Image:
        return self(resize(coarse, self.working_shape))[::_SAMPLE_STEP, ::_SAMPLE_STEP]
