"""Names for the arrays that every module passes around."""

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]
"""Height × width × RGB, linear in light, black at 0 and full scale at 1."""

Floats = NDArray[np.float32]
"""Any other float32 array: a single plane, a stack of planes, a spectrum."""

Picture8 = NDArray[np.uint8]
"""Height × width × RGB, ready for a screen."""

Shape = tuple[int, int]
"""Height and width. OpenCV wants them the other way round."""


def shape_of(image: NDArray[np.generic]) -> Shape:
    return image.shape[0], image.shape[1]


def describe(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
