"""Recipes: which model to train, and how."""

from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from unlens.errors import InputError, naming
from unlens.formats import Record, parse
from unlens.yaml_file import read_text, read_yaml, yaml_values
from unlens_models.live.spec import AnyPsfNetwork, LiveNetwork
from unlens_models.papers.spec import Direct, ModularNetwork, Objective

RECIPES = Path(__file__).with_name("recipes")

Settings = dict[str, Any]
_DEFAULT_KIND = "wiener-unet"
_LENGTHS = "steps", "epochs", "minutes"
_PAPERS_ONLY = "epochs", "warmup", "final_rate"


class Training(Record):
    """It lasts for `steps`, or else `epochs`, or else `minutes`."""

    minutes: float = Field(default=10, gt=0)
    steps: PositiveInt | None = None
    epochs: float | None = Field(default=None, gt=0)
    batch: PositiveInt | None = None
    """In each process. By default 4 on a CPU and 48 on a GPU."""
    max_pairs: PositiveInt | None = None
    """Train on no more pairs than these."""
    learning_rate: float = Field(default=0.01, gt=0)
    warmup: float = Field(default=0, ge=0, lt=1)
    """The share of the run over which the rate rises."""
    final_rate: float | None = Field(default=None, ge=0)
    """The rate then falls to this along a cosine. Without it, it stays."""
    weight_decay: float = Field(default=0.01, ge=0)
    seed: NonNegativeInt = Field(default=0, lt=2**32)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` mixes in bfloat16 on a GPU that has it."""
    init: Path | None = None
    """The bundle of an earlier run, to fine-tune."""
    frozen: tuple[str, ...] = ()
    tensorboard: Path | None = Field(default=None, repr=False)  # so not in a run's fingerprint
    progress: Path | None = Field(default=None, repr=False)

    def batch_on(self, device_type: str) -> int:
        return self.batch or (4 if device_type == "cpu" else 48)


def _live_unless_stated(network: object) -> object:
    return {"kind": _DEFAULT_KIND} | network if isinstance(network, dict) else network


Network = Annotated[
    LiveNetwork | AnyPsfNetwork | ModularNetwork | Direct,
    Field(discriminator="kind"),
    BeforeValidator(_live_unless_stated),
]


class Recipe(Record):
    description: str = ""
    simulated_mask: str | None = None
    """Train for the project's own simulation of this mask, which is exactly its PSF."""
    network: Network
    loss: Objective = Objective()
    training: Training = Training()

    @property
    def is_live(self) -> bool:
        return isinstance(self.network, LiveNetwork | AnyPsfNetwork)

    @model_validator(mode="after")
    def _nothing_would_be_ignored(self) -> Self:
        unused = [f"training.{name}" for name in _PAPERS_ONLY if getattr(self.training, name)]
        if self.is_live and (unused := unused + ["loss"] * (self.loss != Objective())):
            raise ValueError(f"{unused[0]} does not apply to a live model")
        if self.loss.auxiliary and not isinstance(self.network, ModularNetwork):
            raise ValueError("loss.auxiliary needs a modular network, which has an inversion")
        return self


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def load_recipe(name_or_file: str) -> Recipe:
    path = _find(name_or_file, Path())
    return read_yaml(Recipe, path, partial(_with_its_base, seen=(path,)))


def changed(recipe: Recipe, *changes: Settings) -> Recipe:
    return parse(Recipe, reduce(merged, changes, recipe.model_dump()))


def setting(text: str) -> Settings:
    """`training.batch=4` as a part of a recipe."""
    path, equals, value = text.partition("=")
    with naming(text):
        if not equals:
            raise InputError("A setting is KEY=VALUE, as in training.batch=4.")
        result = yaml_values(f"value: {value}")["value"]
    for key in reversed(path.strip().split(".")):
        result = {key: result}
    return dict(result)


def merged(base: Settings, change: Settings) -> Settings:
    """A part that changes its `kind` is replaced whole, and so is the length of the training."""
    if "kind" in change and change["kind"] != base.get("kind", _DEFAULT_KIND):
        return change
    if any(change.get(name) for name in _LENGTHS):
        base = {key: value for key, value in base.items() if key not in _LENGTHS}
    nested = {
        key: merged(base[key], value)
        for key, value in change.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | change | nested


def _find(name: str, folder: Path) -> Path:
    path = RECIPES / f"{name}.yaml" if name in recipe_names() else folder / name
    if not path.is_file():
        raise InputError(f"{name}: There is no such recipe.", hint="`unlens recipes` lists them.")
    return path


def _with_its_base(settings: Settings, seen: tuple[Path, ...]) -> Settings:
    """A recipe may be `based_on` another: a built-in one, or a file beside it."""
    if not (name := settings.pop("based_on", None)):
        if "network" not in settings:
            raise InputError("This is not a recipe: it needs a `network`, or `based_on`.")
        return settings
    path = _find(str(name), seen[-1].parent)
    if any(map(path.samefile, seen)):
        raise InputError("The recipe is based on itself.")
    with naming(path):
        return merged(_with_its_base(yaml_values(read_text(path)), (*seen, path)), settings)
