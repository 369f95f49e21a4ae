"""The five Pi sensors, and the counts that light makes on them."""

from typing import NamedTuple

import cv2
import numpy as np


class Mode(NamedTuple):
    size: tuple[int, int]
    bit_depth: int
    sees: tuple[int, int]
    """The part of the pixel array that the mode covers."""


class Sensor(NamedTuple):
    modes: list[Mode]
    order: str | None
    """As granted. Modes are listed as RGGB, the order before the board's flips."""
    black_level: int
    line_us: float
    longest_us: int
    gains: tuple[float, float]


def modes(bit_depth, whole, *cropped):
    half = (whole[0] // 2, whole[1] // 2)
    return [
        *(Mode(size, bit_depth, sees) for size, sees in cropped),
        Mode(half, bit_depth, whole),
        Mode(whole, bit_depth, whole),
    ]


_OV5647 = modes(10, (2592, 1944), ((640, 480), (2560, 1920)), ((1920, 1080), (1928, 1080)))
_IMX219 = [
    mode
    for bits in (10, 8)
    for mode in modes(bits, (3280, 2464), ((640, 480), (1280, 960)), ((1920, 1080), (1920, 1080)))
]
_IMX477 = [
    Mode((1332, 990), 10, (2664, 1980)),
    *modes(12, (4056, 3040), ((2028, 1080), (4056, 2160))),
]
_IMX708 = modes(10, (4608, 2592), ((1536, 864), (3072, 1728)))
_IMX296 = [Mode((1456, 1088), 10, (1456, 1088))]

SENSORS = {
    "ov5647": Sensor(_OV5647, "GBRG", 1024, 21.6, 3_280_000, (1.0, 63.9)),
    "imx219": Sensor(_IMX219, "BGGR", 4096, 18.9, 11_760_000, (1.0, 10.67)),
    "imx477": Sensor(_IMX477, "BGGR", 4096, 15.2, 670_000_000, (1.0, 22.26)),
    "imx708_wide_noir": Sensor(_IMX708, "BGGR", 4096, 13.4, 112_000_000, (1.12, 16.0)),
    "imx296": Sensor(_IMX296, "GRBG", 3840, 14.8, 15_500_000, (1.0, 251.0)),
    "imx296_mono": Sensor(_IMX296, None, 3840, 14.8, 15_500_000, (1.0, 251.0)),
}


def expose(sensor, mode, light, milliseconds):
    """The mosaic, in counts of the mode's own depth."""
    full_scale = 2**mode.bit_depth - 1
    black = sensor.black_level >> (16 - mode.bit_depth)
    levels = np.clip(black + light * (milliseconds / 10 * (full_scale - black)), 0, full_scale)
    width, height = mode.size
    cells = cv2.resize(levels.round().astype(np.uint16), (width // 2, height // 2))
    counts = np.empty((height, width), np.uint16)
    for place, colour in enumerate(sensor.order or "GGGG"):
        counts[place // 2 :: 2, place % 2 :: 2] = cells[..., "RGB".index(colour)]
    return counts
