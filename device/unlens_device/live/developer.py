"""From one raw frame to one picture, the same way for the live view and for a saved shot."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from unlens.arrays import Image, Picture8, Shape, shape_of
from unlens.bundle import Model, load_model
from unlens.formats import Record
from unlens.frame import Frame
from unlens.imaging.psf import psf_at
from unlens.imaging.raw import develop
from unlens.imaging.resize import resize
from unlens.imaging.view import Crop, View
from unlens.progress import Progress, ignore_progress
from unlens.recon.base import Reconstructor
from unlens.recon.methods import build_method
from unlens_device.cameras.base import SensorMode
from unlens_device.exposure import amount
from unlens_device.settings import Gain, Method, Settings

if TYPE_CHECKING:
    from unlens.optics.depth import FocalStack


AnyPsf = Callable[[Image], Model]
"""Sets a model that works from any PSF up for one."""
BUILT_IN_ANY_PSF: AnyPsf = partial(load_model, "any-psf")


@dataclass(frozen=True, eq=False)
class Optics:
    """All that is known of a camera in one sensor mode."""

    mode: SensorMode
    psf: Image
    framing: View
    """How its pictures are cropped and flipped, with the crop in the PSF's pixels."""
    dark: Image | None = None
    ambient: Image | None = None
    """The light to take away, per microsecond of exposure at a gain of 1."""
    model: Model | None = None
    """Trained for this very camera."""
    still_model: Model | None = None
    any_psf: AnyPsf = BUILT_IN_ANY_PSF
    stack: "FocalStack | None" = None
    """PSFs at several distances, of which `psf` is the middle one."""
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    """Tells a page that the PSF has changed."""

    def focused(self, focus: float | None) -> Image:
        return self.psf if focus is None or self.stack is None else self.stack.psf(focus)


class Look(Record):
    """The operator's changes to a picture, on top of the camera's framing."""

    zoom: float = 1.0
    quarter_turns: int = 0
    mirror: bool = False
    white_balance: tuple[Gain, Gain, Gain] = (1.0, 1.0, 1.0)
    gamma: float = 1.0

    @classmethod
    def of(cls, settings: Settings) -> "Look":
        return cls(**{name: getattr(settings, name) for name in cls.model_fields})


class Recipe(Record):
    method: Method
    shape: Shape
    strength: float = 1.0
    iterations: int | None = None
    focus: float | None = None
    """A position in the stack of PSFs."""


def build_reconstructor(
    optics: Optics, recipe: Recipe, progress: Progress = ignore_progress
) -> Reconstructor:
    """This may take seconds."""
    if recipe.method == "learned":
        assert optics.model, "a recipe names the model only where there is one"
        return optics.model
    psf = psf_at(optics.focused(recipe.focus), recipe.shape)
    if recipe.method == "any-psf":
        return optics.any_psf(psf)
    return build_method(recipe.method, psf, recipe.iterations, recipe.strength, progress)


def scaled_view(view: View, old: Shape, new: Shape) -> View:
    if view.crop is None:
        return view
    scales = np.repeat(np.divide(new, old), 2)
    return view.model_copy(update={"crop": tuple(map(round, view.crop * scales))})


def _zoomed(crop: Crop | None, shape: Shape, zoom: float) -> Crop:
    top, bottom, left, right = crop or (0, shape[0], 0, shape[1])
    rows, columns = (int(side * (1 - 1 / zoom) / 2) for side in (bottom - top, right - left))
    return top + rows, bottom - rows, left + columns, right - columns


class Developer:
    def __init__(
        self, optics: Optics, recipe: Recipe, look: Look, reconstruct: Reconstructor
    ) -> None:
        self.optics, self.recipe, self.look, self._reconstruct = optics, recipe, look, reconstruct
        self.model = reconstruct if isinstance(reconstruct, Model) else None
        self._dark, self._ambient = (
            None if light is None else resize(light, recipe.shape)
            for light in (optics.dark, optics.ambient)
        )
        view = scaled_view(optics.framing, shape_of(optics.psf), recipe.shape)
        changes = {
            "crop": _zoomed(view.crop, recipe.shape, look.zoom),
            "gamma": view.gamma * look.gamma,
        }
        if recipe.method != "learned":  # a model has learnt its camera's colours
            changes |= {"gains": look.white_balance, "auto_brightness": True}
        self.view = view.model_copy(update=changes)
        self.psf = optics.focused(recipe.focus)
        """What the picture assumes of the mask."""
        if recipe.method == "learned" and optics.model and optics.model.psf is not None:
            self.psf = optics.model.psf

    def __call__(self, frame: Frame) -> Picture8:
        return self.process(frame, develop(frame, self.recipe.shape))[1]

    def process(self, frame: Frame, measurement: Image) -> tuple[Image, Picture8]:
        """The scene and its picture, from the frame as developed at the recipe's shape."""
        if self._dark is not None:
            measurement = measurement - self._dark
        if self._ambient is not None:
            measurement = measurement - self._ambient * np.float32(amount(frame))
        scene = self._reconstruct(measurement)
        picture = np.rot90(self.view.render(scene, measurement), -self.look.quarter_turns)
        return scene, np.ascontiguousarray(picture[:, ::-1] if self.look.mirror else picture)
