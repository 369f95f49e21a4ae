"""What training and scoring need of any dataset."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from unlens.arrays import Image
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.view import View


class Pair(NamedTuple):
    """The target covers the measurement's whole frame, at the same size."""

    id: str
    measurement: Image
    target: Image


class Pairs(ABC):
    """Pairs in id order, each read only when it is asked for."""

    camera: str | None = None
    """Which lensless camera they are from, where the dataset names it."""
    psf_file: Path | None = None
    view: View = View()
    """How this camera's pictures are turned and cropped for viewing, if the dataset knows."""
    unpaired: tuple[str, ...] = ()
    """The ids that lack a measurement or a target."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Pair: ...

    @abstractmethod
    def pixel_settings(self) -> PixelSettings:
        """How this camera's raw captures are read, for a model to remember."""

    @property
    @abstractmethod
    def checksum(self) -> int:
        """Changes with the files that the pairs come from, and is far quicker than reading them."""

    def __iter__(self) -> Iterator[Pair]:
        return (self[index] for index in range(len(self)))
