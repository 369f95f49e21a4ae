"""Recipes: which model to train, and how."""

from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from unlens.errors import InputError, naming
from unlens.formats import Record, parse

RECIPES = Path(__file__).with_name("recipes")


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
    check_scale: Literal[1, 2] = 2
    """Later passes check the picture at the working size, or at half of it."""
    check_modes: int = Field(default=3, ge=1, le=8)
    """A check at half size allows for this many modes of a PSF that varies over the field."""


class Training(Record):
    minutes: float = Field(default=10, gt=0)
    steps: PositiveInt | None = None
    batch: PositiveInt | None = None
    """By default 4 on a CPU and 48 on a GPU."""
    learning_rate: float = Field(default=0.01, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    seed: NonNegativeInt = 0


class Recipe(Record):
    description: str = ""
    simulated_mask: str | None = None
    """Train for the project's own simulation of this mask, which is exactly its PSF."""
    network: LiveNetwork
    training: Training = Training()


def load_recipe(name_or_file: str) -> Recipe:
    builtin = {path.stem: path for path in RECIPES.glob("*.yaml")}
    path = builtin.get(name_or_file, Path(name_or_file))
    with naming(path):
        if not path.is_file():
            raise InputError("There is no such recipe.", hint=f"Try {', '.join(sorted(builtin))}.")
        try:
            return parse(Recipe, yaml.safe_load(path.read_bytes()))
        except yaml.YAMLError as error:
            raise InputError(f"This is not YAML: {error}") from error
