"""Recipes: which model to train, and how."""

from pathlib import Path
from typing import Annotated

import yaml
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from unlens.errors import InputError, naming
from unlens.formats import Record, parse
from unlens_models.live.spec import AnyPsfNetwork, LiveNetwork

RECIPES = Path(__file__).with_name("recipes")


class Training(Record):
    minutes: float = Field(default=10, gt=0)
    steps: PositiveInt | None = None
    batch: PositiveInt | None = None
    """By default 4 on a CPU and 48 on a GPU."""
    learning_rate: float = Field(default=0.01, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    seed: NonNegativeInt = 0


def _live_unless_stated(network: object) -> object:
    return {"kind": "wiener-unet"} | network if isinstance(network, dict) else network


Network = Annotated[
    LiveNetwork | AnyPsfNetwork, Field(discriminator="kind"), BeforeValidator(_live_unless_stated)
]


class Recipe(Record):
    description: str = ""
    simulated_mask: str | None = None
    """Train for the project's own simulation of this mask, which is exactly its PSF."""
    network: Network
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
