"""Every dimension that depends on someone else's product, or on the printer."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from unlens.errors import InputError
from unlens.formats import Record, parse

Point = tuple[float, float]


class Board(Record):
    """A camera board with no lens, seen from the front. Heights start at its front face."""

    width: float = Field(ge=22, le=38.5)
    length: float = Field(ge=22, le=38.5)
    thickness: float = Field(ge=0.6, le=4)
    axis_from_edge: float = Field(ge=8.5, le=20)
    """From the edge with the ribbon connector. Across the width, the axis is in the middle."""
    parts_height: float = Field(ge=0.5, le=6)
    """The tallest component beside the sensor."""
    housing_width: float = Field(ge=4, le=15)
    housing_height: float = Field(ge=0.5, le=10)
    """The sensor's package, with whatever is left of the lens holder."""
    sensor_height: float = Field(ge=0, le=6)

    @model_validator(mode="after")
    def _check_sensor(self) -> Self:
        if not 8.5 <= self.length - self.axis_from_edge <= 20:
            raise ValueError("the axis must be 8.5 to 20 mm from both ends of the board")
        if self.sensor_height > self.housing_height:
            raise ValueError("the sensor cannot be higher than its housing")
        return self

    @property
    def centre(self) -> Point:
        """Relative to the optical axis."""
        return 0, self.length / 2 - self.axis_from_edge

    @property
    def holes(self) -> list[Point]:
        return []


class ScrewedBoard(Board):
    holes_across: float = Field(ge=20, le=34)
    holes_along: float = Field(ge=8, le=34)
    holes_from_edge: float = Field(ge=1.8, le=12)
    """From the ribbon's edge to the nearer pair."""
    screw: float = Field(ge=1.6, le=3)

    @model_validator(mode="after")
    def _check_holes(self) -> Self:
        furthest = self.holes_from_edge + self.holes_along
        if min(self.width - self.holes_across, 2 * (self.length - furthest)) < self.screw + 1:
            raise ValueError("the holes must lie on the board")
        return self

    @property
    def holes(self) -> list[Point]:
        near = self.holes_from_edge - self.axis_from_edge
        sides = -self.holes_across / 2, self.holes_across / 2
        return [(x, y) for x in sides for y in (near, near + self.holes_along)]


_MODULE_2 = ScrewedBoard(
    width=25,
    length=24,
    thickness=1,
    axis_from_edge=9.5,
    parts_height=2,
    housing_width=8.5,
    housing_height=3.6,
    sensor_height=1.2,
    holes_across=21,
    holes_along=12.5,
    holes_from_edge=9.5,
    screw=2,
)
_HQ = ScrewedBoard(
    width=38,
    length=38,
    thickness=1.4,
    axis_from_edge=19,
    parts_height=2,
    housing_width=14,
    housing_height=2.4,
    sensor_height=1.4,
    holes_across=30,
    holes_along=30,
    holes_from_edge=4,
    screw=2.5,
)
_DART = Board(
    width=28.3,
    length=27,
    thickness=1.6,
    axis_from_edge=13.5,
    parts_height=2,
    housing_width=14,
    housing_height=2.4,
    sensor_height=1.4,
)


class Dimensions(Record):
    clearance: float = Field(default=0.15, ge=0.02, le=0.3)
    """The gap on each side of a sliding fit."""
    pilot: float = Field(default=0.84, ge=0.7, le=1)
    """The hole in which a screw cuts its own thread, as a share of the screw's diameter."""
    module2: ScrewedBoard = _MODULE_2
    module3: ScrewedBoard = _MODULE_2.model_copy(update={"housing_width": 11.0})
    hq: ScrewedBoard = _HQ
    gs: ScrewedBoard = _HQ
    dart: Board = _DART
    dart_housing: Annotated[float, Field(ge=26, le=31)] = 29
    mount_diameter: Annotated[float, Field(ge=50, le=52)] = 50.8
    cube: Annotated[float, Field(ge=20, le=80)] = 50.8
    beam_height: Annotated[float, Field(ge=20, le=150)] = 50
    panel: Annotated[float, Field(ge=1, le=8)] = 5
    divider_length: Annotated[float, Field(ge=80, le=400)] = 180
    divider_height: Annotated[float, Field(ge=30, le=300)] = 120
    lamp_diameter: Annotated[float, Field(ge=3, le=16)] = 5
    aperture_width: Annotated[float, Field(ge=0.5, le=8)] = 3
    aperture_height: Annotated[float, Field(ge=0.5, le=6.5)] = 3
    """Of the one card that belongs to no preset."""

    def board(self, camera: str) -> Board:
        board: Board = getattr(self, camera)
        return board


CAMERAS = {
    "module2": "imx219",
    "module3": "imx708",
    "hq": "imx477",
    "gs": "imx296",
    "dart": "imx392",
}
"""The sensor of each board."""

_DOCUMENTED = ("width", "length")
_FROM_MODELS = ("thickness", "holes_across", "holes_along", "holes_from_edge", "screw")
_SOURCES = {
    **{f"{camera}.{name}": "maker" for camera in CAMERAS for name in _DOCUMENTED},
    **{f"{camera}.{name}": "public model" for camera in ("module2", "hq") for name in _FROM_MODELS},
    "module2.axis_from_edge": "public model",
    "dart_housing": "maker",
}


def source_of(name: str) -> str:
    """Where a board's default comes from. The other dimensions are the user's own choice."""
    return _SOURCES.get(name, "unconfirmed: measure it" if "." in name else "")


def listed(record: BaseModel, prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in record:
        if isinstance(value, BaseModel):
            yield from listed(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def changed(settings: Mapping[str, str]) -> Dimensions:
    """The defaults, with values given by dotted name."""
    values: dict[str, Any] = Dimensions().model_dump()
    known = dict(listed(Dimensions()))
    for name, value in settings.items():
        if name not in known:
            raise InputError(f"{name!r} is no dimension.", hint="`unlens cad --list` names them.")
        board, _, field = name.rpartition(".")
        (values[board] if board else values)[field] = value
    return parse(Dimensions, values)
