"""Amplitude masks: patterns of open and opaque cells, which cast their shadow on the sensor."""

import math

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from unlens.arrays import Shape
from unlens.errors import InputError
from unlens.optics.designs.base import ApertureSide, Design
from unlens.optics.mask import Mask, cell_centres
from unlens.progress import Progress, ignore_progress

Bits = NDArray[np.bool_]
CELLS_PER_ZONE = 6


class ZonePlate(Design):
    """A Fresnel zone plate: rings of equal area, the outermost `feature_um` wide."""

    aperture_width_mm: ApertureSide = 3.0
    aperture_height_mm: ApertureSide = 3.0
    feature_um: float = Field(default=40.0, ge=2, le=500)

    def build(self, progress: Progress = ignore_progress) -> Mask:
        pitch_um = self.feature_um / CELLS_PER_ZONE
        y, x = (cell_centres(count, pitch_um) for count in self._cells_to_cover(pitch_um))
        radius_um = 500 * min(self.aperture_width_mm, self.aperture_height_mm)
        radius_squared = x**2 + y[:, None] ** 2
        zone = radius_squared // (2 * radius_um * self.feature_um)
        return self._mask((zone % 2 == 0) & (radius_squared <= radius_um**2), pitch_um)


class Code(Design):
    """The longest code that fits the aperture, repeated to fill it."""

    feature_um: float = Field(default=40.0, ge=2, le=500)

    def _shape(self) -> Shape:
        shape = self._cells_to_cover(self.feature_um)
        if min(shape) < 7:
            raise InputError(
                f"Only {min(shape)} cells of {self.feature_um:g} µm fit across the aperture.",
                hint="A code needs at least 7: choose smaller features.",
            )
        return shape


class Mura(Code):
    """A modified uniformly redundant array (MURA)."""

    def build(self, progress: Progress = ignore_progress) -> Mask:
        rows, columns = self._shape()
        prime = next(filter(_is_prime, range(min(rows, columns), 2, -1)))
        tile = mura(prime)
        cells = tile[np.ix_(np.arange(rows) % prime, np.arange(columns) % prime)]
        return self._mask(cells, self.feature_um)


class Mls(Code):
    """A separable pattern of maximum-length sequences (MLS), after FlatCam."""

    def build(self, progress: Progress = ignore_progress) -> Mask:
        down, across = (
            np.resize(np.roll(maximum_length_sequence(int(math.log2(count + 1))), self.seed), count)
            for count in self._shape()
        )
        return self._mask(down[:, None] == across, self.feature_um)


def mura(prime: int) -> Bits:
    is_square = np.isin(np.arange(prime), np.arange(1, prime) ** 2 % prime)
    cells: Bits = is_square[:, None] == is_square
    cells[:, 0], cells[0] = True, False
    return cells


def maximum_length_sequence(bits: int) -> Bits:
    """The output of the first shift register of this length that passes through every state."""
    for taps in range(1 << (bits - 1), 1 << bits):
        states = [1]
        while (state := (states[-1] >> 1) ^ (taps if states[-1] & 1 else 0)) != 1:
            states.append(state)
        if len(states) == (1 << bits) - 1:
            break
    return np.array([state & 1 for state in states], np.bool_)


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))
