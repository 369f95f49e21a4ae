"""Whether a model was made for this camera."""

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Shape, describe, shape_of
from unlens.bundle import Model
from unlens.errors import InputError
from unlens.imaging.resize import fit_within, resize, same_frame
from unlens_device.cameras.base import SensorMode

SAME_MASK_ABOVE = 0.5
_COMPARED_PIXELS = 10_000


def check_sensor(model: Model, mode: SensorMode) -> None:
    if not same_frame(model.shape, mode.shape):
        raise InputError(
            f"The model is for another sensor: its frames are {describe(model.shape)}, and this "
            f"camera's are {describe(mode.shape)}.",
            hint="Train one for this camera.",
        )


def check_mask(model: Model, psf: Image) -> None:
    if model.psf is not None and (likeness := psf_likeness(model.psf, psf)) < SAME_MASK_ABOVE:
        raise InputError(
            f"The model is for another mask: its PSF is {likeness:.0%} like this camera's "
            "calibration.",
            hint="Train one for this camera or, if the calibration is out of date, force it.",
        )


def psf_likeness(one: Image, other: Image) -> float:
    """The correlation of their detail at the best shift, since a point source can be anywhere."""
    shape = fit_within(min(shape_of(one), shape_of(other)), _COMPARED_PIXELS)
    first, second = (np.fft.rfft2(_detail(psf, shape)) for psf in (one, other))
    return float(np.fft.irfft2(first * second.conj(), shape).max())


def _detail(psf: Image, shape: Shape) -> Floats:
    # The root keeps the one brightest spot of two different masks from deciding.
    grey = np.sqrt(resize(psf, shape).sum(axis=2).clip(min=0))
    detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2)
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1e-12))
