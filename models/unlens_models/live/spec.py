"""The part of a recipe that describes a live model."""

from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from unlens.formats import Record


class PassShape(Record):
    """A UNet's width at each level, and its residual blocks there going down and coming up."""

    widths: tuple[PositiveInt, ...] = Field(min_length=1, max_length=4)
    down: tuple[NonNegativeInt, ...]
    up: tuple[NonNegativeInt, ...]

    @model_validator(mode="after")
    def _one_count_for_each_level(self) -> Self:
        if not len(self.widths) == len(self.down) == len(self.up) + 1:
            raise ValueError("down needs a number for each width, and up one fewer")
        return self


class LiveNetwork(Record):
    kind: Literal["wiener-unet"] = "wiener-unet"
    passes: tuple[PassShape, ...] = Field(min_length=1, max_length=8)
    max_pixels: int = Field(default=36_000, ge=1024)
    """Measurements are shrunk by a whole factor until they have at most this many."""
    coarse_cosines: int = Field(default=800, ge=16, le=4096)
    check_scale: int | None = Field(default=None, ge=1, le=2)
    """Colour is filtered, and the picture checked, at the working size or at half of it. By default
    at half, which is quicker, unless the camera is sharp enough to gain from more."""
    check_modes: int = Field(default=3, ge=1, le=8)
    """A check at half size allows for this many modes of a PSF that varies over the field."""


class AnyPsfNetwork(Record):
    """The `wiener` method for whatever PSF the user has, and then one UNet."""

    kind: Literal["any-psf"]
    unet: PassShape
    max_pixels: int = Field(default=100_000, ge=1024)
    """Measurements are shrunk by a whole factor until they have at most this many."""
    cameras: PositiveInt = 600
    """How many simulated cameras to train on, if their share of the time allows."""
    pairs_per_camera: PositiveInt = 48
