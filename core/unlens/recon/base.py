"""What every reconstructor shares."""

from collections.abc import Callable

import numpy as np

from unlens.arrays import Image, Shape, describe, shape_of
from unlens.errors import InputError
from unlens.imaging.psf import as_image

Reconstructor = Callable[[Image], Image]
"""From a measurement to the scene: the same shape, orientation and scale of light."""


def checked(measurement: Image, shape: Shape, owner: str = "PSF") -> Image:
    measurement = as_image(measurement, "measurement")
    if shape_of(measurement) != shape:
        raise InputError(
            f"The measurement is {describe(shape_of(measurement))} "
            f"but the {owner} is for {describe(shape)}."
        )
    if not np.isfinite(measurement).all():
        raise InputError("The measurement has NaN or infinite pixels.")
    return measurement
