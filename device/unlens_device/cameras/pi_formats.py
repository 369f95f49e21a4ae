"""The Pi's sensor modes and raw buffer layouts."""

import re
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from unlens.errors import CameraError
from unlens.frame import Bayer

_UNPACKED = re.compile(r"(?:S(RGGB|BGGR|GRBG|GBRG)|R)(8|10|12|14|16)")


def choose_mode(modes: list[dict[str, Any]]) -> dict[str, Any]:
    """The deepest and then the smallest of the modes that see the whole sensor.

    A cropped mode would cut off part of the PSF. Binning costs nothing, since a mask resolves far
    less than a pixel, and it gives less noise and more frames.
    """

    def area(size: tuple[int, ...]) -> int:
        return size[-2] * size[-1]

    widest = max(area(mode["crop_limits"]) for mode in modes)
    whole = [mode for mode in modes if area(mode["crop_limits"]) >= 0.99 * widest]
    return min(whole, key=lambda mode: (-mode["bit_depth"], area(mode["size"])))


@dataclass(frozen=True)
class RawLayout:
    """How the stream that libcamera granted, not the one that was asked for, holds its pixels."""

    width: int
    height: int
    bayer: Bayer | None
    bit_depth: int
    stored_bits: int

    @classmethod
    def granted(cls, configuration: dict[str, Any]) -> Self:
        name = configuration["raw"]["format"]
        if not (match := _UNPACKED.fullmatch(name)):
            raise CameraError(
                f"The camera delivers {name}, a packed or compressed format, not plain raw.",
                hint="Update the camera libraries: sudo apt update && sudo apt full-upgrade",
            )
        width, height = configuration["raw"]["size"]
        bayer = cast(Bayer | None, match[1])
        return cls(width, height, bayer, configuration["sensor"]["bit_depth"], int(match[2]))

    def decode(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        """Copy out the counts: rows end in padding, and a Pi 5 keeps values in the high bits."""
        words: NDArray[Any] = rows if self.stored_bits == 8 else rows.view("<u2")
        counts: NDArray[Any] = words[:, : self.width] >> (self.stored_bits - self.bit_depth)
        return counts
