"""Flat shapes with smooth edges, placed to a fraction of a pixel so that slow motion glides."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from unlens.arrays import Picture8

HEIGHT, WIDTH = 300, 480
_SHIFT = 4

Colour = tuple[int, int, int]
Point = tuple[float, float]


def _fixed(values: ArrayLike) -> NDArray[Any]:
    return np.rint(np.multiply(values, 1 << _SHIFT)).astype(np.int32)


def gradient(*colours: Colour) -> Picture8:
    """A background that runs through `colours` from top to bottom."""
    rows = np.linspace(0, len(colours) - 1, HEIGHT)
    channels = [np.interp(rows, range(len(colours)), stops) for stops in np.transpose(colours)]
    return np.stack(channels, axis=1).astype(np.uint8)[:, None].repeat(WIDTH, axis=1)


def glowing(background: Picture8, centre: Point, radius: float, colour: Colour) -> Picture8:
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    weight = np.exp(-((columns - centre[0]) ** 2 + (rows - centre[1]) ** 2) / radius**2)[..., None]
    return np.asarray(background * (1 - weight) + weight * colour, np.uint8)


class Canvas:
    def __init__(self, background: Picture8) -> None:
        self.pixels = background.copy()

    def oval(
        self,
        centre: Point,
        radii: Point,
        colour: Colour,
        *,
        tilt: float = 0,
        arc: tuple[int, int] = (0, 360),
        outline: int = cv2.FILLED,
    ) -> None:
        place, size = _fixed([centre, radii]).tolist()
        cv2.ellipse(self.pixels, place, size, tilt, *arc, colour, outline, cv2.LINE_AA, _SHIFT)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        self.oval(centre, (radius, radius), colour)

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        cv2.fillPoly(self.pixels, [_fixed(points)], colour, cv2.LINE_AA, _SHIFT)

    def line(self, points: ArrayLike, colour: Colour, width: int) -> None:
        cv2.polylines(self.pixels, [_fixed(points)], False, colour, width, cv2.LINE_AA, _SHIFT)

    def ridge(self, level: float, waves: Sequence[Point], drift: float, colour: Colour) -> None:
        """Hills down to the bottom edge: a sum of waves, each a height and a length."""
        across = np.linspace(0, WIDTH, 61)
        top = sum((size * np.sin((across + drift) / length) for size, length in waves), level)
        outline = np.column_stack([across, top])
        self.polygon(np.vstack([outline, [(WIDTH, HEIGHT), (0, HEIGHT)]]), colour)
