"""`dataset.json`: what holds for every sample of a dataset."""

from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from unlens.arrays import Shape, shape_of
from unlens.datasets.geometry import Alignment, Size
from unlens.errors import InputError
from unlens.formats import Record, Versioned
from unlens.frame import Bayer, Frame
from unlens.imaging.resize import downsampled
from unlens.imaging.view import View

MANIFEST = "dataset.json"
CALIBRATION = "calibration"
VIEW_CACHE = "view"
DISPLAYED = "displayed"
"""Where no lens camera sees the monitor, the picture itself is stored under this name."""

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


def _folder_name(name: str) -> str:
    plain = name.isascii() and name.replace("-", "").replace("_", "").isalnum()
    if not plain or name != name.lower() or len(name) > 40 or name in (CALIBRATION, VIEW_CACHE):
        raise ValueError(
            f"{name!r} cannot name a folder: use small letters, digits, - and _, "
            f"and neither {CALIBRATION!r} nor {VIEW_CACHE!r}"
        )
    return name


Name = Annotated[str, AfterValidator(_folder_name)]


class Stream(Record):
    """One camera's frames."""

    role: Literal["lensless", "truth"]
    shape: Size
    bit_depth: int = Field(ge=1, le=32)
    """1 for floats, which are stored as .npy."""
    black_level: float = 0
    bayer: Bayer | None = None
    source: str = ""
    exposure_us: NonNegativeInt = 0
    gain: float = 1.0
    downsample: PositiveInt = 1

    alignment: Alignment | None = None
    """Of a lensless camera. None if the truth is already in line with it."""
    view: View = View()
    """Where the picture lies in a lensless camera's view, and which way up."""

    white: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1.0, 1.0, 1.0)
    """The truth's level for a white picture."""
    tone_curve: tuple[float, ...] | None = None
    """Of displayed pictures: the light that evenly spaced values give, from black to white."""
    own_maximum: bool = False
    """Divide each truth by its brightest pixel, as PLD does."""

    @property
    def view_shape(self) -> Shape:
        return downsampled(self.shape, self.downsample)

    def describes(self, frame: Frame) -> bool:
        found = shape_of(frame.pixels), frame.bit_depth, frame.bayer
        return found == (self.shape, self.bit_depth, self.bayer)

    @property
    def suffix(self) -> str:
        return ".npy" if self.bit_depth == 1 else ".png"


class Manifest(Versioned):
    format: Literal["unlens.dataset"] = "unlens.dataset"
    origin: str
    streams: dict[Name, Stream]
    has_splits: bool = True
    """If not, every sample is offered for any use."""
    plan: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it
    """The settings that a resumed collection must share."""

    @model_validator(mode="after")
    def _has_pairs(self) -> Self:
        if not self.lensless or len(self.streams) != len(self.lensless) + 1:
            raise ValueError("a dataset needs one truth and at least one lensless camera")
        return self

    @property
    def lensless(self) -> list[str]:
        return [name for name, stream in self.streams.items() if stream.role == "lensless"]

    @property
    def truth(self) -> str:
        return next(name for name, stream in self.streams.items() if stream.role == "truth")

    @property
    def most_pixels(self) -> int:
        return max(prod(stream.shape) for stream in self.streams.values())

    def choose(self, camera: str | None) -> str:
        """The named lensless camera, or the first."""
        if camera and camera not in self.lensless:
            raise InputError(
                f"The dataset has no lensless camera {camera!r}.",
                hint=f"It has: {', '.join(self.lensless)}.",
            )
        return camera or self.lensless[0]
