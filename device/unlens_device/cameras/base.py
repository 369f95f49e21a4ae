"""What every camera promises."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Self

from pydantic import Field

from unlens.arrays import Shape, shape_of
from unlens.formats import Record
from unlens.frame import Bayer, Frame

SETTLING_FRAMES = 12
"""A Pi sensor may need this many before a new exposure shows."""


class Exposure(Record):
    exposure_us: int = Field(gt=0)
    gain: float = Field(default=1.0, ge=1.0)


class SensorMode(Record):
    """What a calibration depends on: it holds only for frames of the same mode."""

    sensor: str
    height: int
    width: int
    bit_depth: int
    bayer: Bayer | None

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    def describes(self, frame: Frame) -> bool:
        found = shape_of(frame.pixels), frame.bit_depth, frame.bayer
        return found == (self.shape, self.bit_depth, self.bayer)

    def __str__(self) -> str:
        return f"{self.sensor}, {self.width}×{self.height}, {self.bit_depth} bits"


class Camera(ABC):
    """A source of linear raw frames, opened by its constructor and used by one thread at a time.

    Every failure, a timeout included, is a `CameraError`. A timeout counts from the end of the
    time that the exposure itself needs.
    """

    mode: SensorMode
    exposure_range_us: tuple[int, int]
    max_gain: float
    settings: Mapping[str, str | float | bool] = MappingProxyType({})
    """What the driver locked to keep frames linear and comparable, as read back."""

    @abstractmethod
    def configure(self, wanted: Exposure) -> Exposure:
        """Set the exposure, and return what the sensor accepted."""

    @abstractmethod
    def read(self, timeout_s: float) -> Frame:
        """The newest frame not yet returned, for a live view."""

    @abstractmethod
    def capture(self, timeout_s: float) -> Frame:
        """A frame with the configured exposure, which began after this call."""

    @abstractmethod
    def close(self) -> None: ...

    def within_range(self, wanted: Exposure) -> Exposure:
        shortest_us, longest_us = self.exposure_range_us
        return Exposure(
            exposure_us=min(max(wanted.exposure_us, shortest_us), longest_us),
            gain=min(wanted.gain, self.max_gain),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
