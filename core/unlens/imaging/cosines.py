"""The coarse content of a picture, as its lowest cosine (DCT) coefficients."""

from math import sqrt

import numpy as np

from unlens.arrays import Floats, Shape


def cosines(length: int, count: int) -> Floats:
    """The first `count` orthonormal cosines over `length` pixels, one in each row."""
    angles = np.outer(np.arange(count), np.arange(length) + 0.5) * np.pi / length
    basis = np.cos(angles) * sqrt(2 / length)
    basis[0] /= sqrt(2)
    return basis.astype(np.float32)


def coarse_band(shape: Shape, count: int) -> Shape:
    """About `count` coefficients, as fine across the picture as down it."""
    rows = min(max(round(sqrt(count * shape[0] / shape[1])), 1), shape[0], count)
    return rows, min(count // rows, shape[1])
