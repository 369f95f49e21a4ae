"""A frame as the sensor delivered it."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

Bayer = Literal["RGGB", "BGGR", "GRBG", "GBRG"]
"""The colours of the top-left 2×2 pixels, in reading order."""


@dataclass(frozen=True)
class Frame:
    """Linear counts: height × width for a mosaic or a grey sensor, or height × width × RGB.

    Float pixels that already run from 0 to 1 have a `bit_depth` of 1.
    """

    pixels: NDArray[Any]
    bit_depth: int
    black_level: float = 0
    bayer: Bayer | None = None
    exposure_us: int = 0
    gain: float = 1.0
    monotonic_ns: int = 0
    """When the exposure began, on the clock of `time.monotonic_ns`."""
    is_guessed: bool = False
    """Whether only a file's data type speaks for its scale."""

    @property
    def full_scale(self) -> int:
        return (1 << self.bit_depth) - 1
