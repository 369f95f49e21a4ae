"""What every display promises."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unlens.arrays import Picture8, Shape
from unlens.errors import UnlensError


class DisplayError(UnlensError):
    """The monitor cannot be used, or its window has gone."""


class Tile(NamedTuple):
    x: int
    y: int
    pixels: Picture8


Screen = Sequence[Tile]
"""Everything on the monitor. The rest is black."""


def compose(screen: Screen, shape: Shape) -> Picture8:
    canvas = np.zeros((*shape, 3), np.uint8)
    for x, y, pixels in screen:
        canvas[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return canvas


class Display(ABC):
    """Opens when it is first used, and again after `close`."""

    slowest_settle_s = 1.0

    @property
    @abstractmethod
    def shape(self) -> Shape: ...

    @abstractmethod
    def prepare(self, screen: Screen) -> None:
        """Get the next screen ready, unseen."""

    @abstractmethod
    def flip(self) -> int:
        """Show it, and return `time.monotonic_ns` from after it was handed to the monitor."""

    @abstractmethod
    def close(self) -> None: ...
