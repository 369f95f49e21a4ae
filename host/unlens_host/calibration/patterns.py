"""What calibration shows. Where position matters it is black and white, which no gamma shifts."""

from collections.abc import Iterable
from typing import Self

import cv2
import numpy as np

from unlens.arrays import Picture8, Shape
from unlens.datasets.geometry import Points
from unlens.formats import Record
from unlens_host.displays.base import Screen, Tile
from unlens_host.sources import scaled

GRID_COLUMNS, GRID_ROWS = 11, 4


class Box(Record):
    """A rectangle of the monitor's pixels."""

    x: int
    y: int
    height: int
    width: int

    @classmethod
    def around(cls, centre: Points, shape: Shape, monitor: Shape) -> Self:
        """Moved, if need be, to lie on the monitor."""
        size = np.array(shape[::-1])
        x, y = np.clip(np.rint(centre - (size - 1) / 2), 0, monitor[::-1] - size).astype(int)
        return cls(x=x, y=y, height=shape[0], width=shape[1])

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    @property
    def centre(self) -> Points:
        return np.array([self.x + (self.width - 1) / 2, self.y + (self.height - 1) / 2])

    @property
    def from_unit(self) -> Points:
        """To monitor pixels, from a picture that runs from 0 to 1 each way."""
        return np.array([[self.width, 0, self.x - 0.5], [0, self.height, self.y - 0.5], [0, 0, 1]])

    def overlaps(self, other: Self) -> bool:
        reach = np.add(self.shape, other.shape)[::-1] / 2
        return bool(np.all(np.abs(self.centre - other.centre) < reach))

    def filled(self, level: int = 255) -> Tile:
        return Tile(self.x, self.y, np.full((*self.shape, 3), level, np.uint8))


def copies_of(picture: Picture8, boxes: Iterable[Box]) -> Screen:
    return [Tile(box.x, box.y, scaled(picture, box.shape)) for box in boxes]


def whole_screen(monitor: Shape, level: int) -> Screen:
    return [Box(x=0, y=0, height=monitor[0], width=monitor[1]).filled(level)]


def circle_grid(box: Box, upright: bool, slide: float) -> tuple[Screen, Points, float]:
    """The 11×4 asymmetric grid, its centres, and the clear radius around each.

    It spans the box one way, and `slide` moves it the other way, from 0 to 1.
    """
    length, breadth = box.shape if upright else box.shape[::-1]
    step = min(length / (GRID_COLUMNS + 0.2), breadth / (2 * GRID_ROWS + 0.2))
    column, row = np.divmod(np.arange(GRID_COLUMNS * GRID_ROWS), GRID_ROWS)
    along = (length - 1) / 2 + step * (column - GRID_COLUMNS // 2)
    across = step * (0.6 + 2 * row + column % 2) + slide * (breadth - step * (2 * GRID_ROWS + 0.2))
    centres = np.rint(np.stack([across, along] if upright else [along, across], axis=-1))
    pixels = np.zeros((*box.shape, 3), np.uint8)
    for centre in centres.astype(int).tolist():
        cv2.circle(pixels, centre, max(round(0.28 * step), 1), (255, 255, 255), cv2.FILLED)
    return [Tile(box.x, box.y, pixels)], centres + np.array([box.x, box.y]), step / 2**0.5


def reference_picture(shape: Shape) -> Picture8:
    """Scattered white squares: bright enough to meter, and sharp enough to locate through a mask.

    Datasets hold frames of it, so it must never change.
    """
    row, column = np.indices((24, 24))
    lit = (row**2 * 31 + column**2 * 17 + row * column * 59 + row * 7) % 101 < 18
    pixels = np.repeat(lit[..., None], 3, axis=2).astype(np.uint8) * 255
    return np.asarray(cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_NEAREST))
