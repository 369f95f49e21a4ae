"""A mask as it would be made, and where it sits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats
from unlens.optics.sensors import Sensor

Doubles = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Mask:
    """A map of square cells centred on the optical axis, behind a rectangular aperture.

    Rows and columns run as they do in the sensor's pictures.
    """

    cells: Floats
    """Heights in µm of a clear material or, with no refractive index, 1 open and 0 opaque."""
    pitch_um: float
    refractive_index: float | None
    smooth: bool
    """Whether the cells sample a curved surface. Otherwise each is flat, with sheer sides."""
    aperture_width_mm: float
    aperture_height_mm: float
    distance_mm: float
    """From the mask to the sensor."""
    source_mm: float
    """From the scene to the mask."""
    sensor: Sensor


def cell_centres(count: int, pitch: float) -> Doubles:
    return (np.arange(count, dtype=np.float64) - (count - 1) / 2) * pitch


def cell_edges(count: int, pitch: float) -> Doubles:
    return cell_centres(count + 1, pitch)
