"""The published ways to score a reconstruction. Scores of different protocols do not compare."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from unlens.arrays import Image, Shape, describe, shape_of
from unlens.errors import InputError
from unlens.imaging.resize import resize, same_frame
from unlens.imaging.view import Crop, View, cropped

Levels = Callable[[Image, Image], tuple[Image, Image]]


def _clip(picture: Image, target: Image) -> tuple[Image, Image]:
    return picture.clip(0, 1), target.clip(0, 1)


def _fit_gain(picture: Image, target: Image) -> tuple[Image, Image]:
    picture = np.maximum(picture, 0)
    energy = np.sum(picture * picture, dtype=np.float64)
    gain = np.sum(picture * target, dtype=np.float64) / energy if energy else 0
    return _clip(picture * np.float32(gain), target)


def _own_maximum(picture: Image, target: Image) -> tuple[Image, Image]:
    return _clip(
        picture / max(float(picture.max()), 1e-12), target / max(float(target.max()), 1e-12)
    )


@dataclass(frozen=True)
class Protocol:
    summary: str
    levels: Levels
    shape: Shape | None = None
    crop: Crop | None = None
    view: View = field(default_factory=View)
    """Turns the scored part upright."""

    def prepare(self, picture: Image, target: Image) -> tuple[Image, Image]:
        """The two pictures as they are scored."""
        shape = self.shape or shape_of(target)
        if not same_frame(shape_of(target), shape):
            raise InputError(
                f"The pairs are {describe(shape_of(target))} and this protocol is for "
                f"{describe(shape)}.",
                hint="The protocols `plain` and `gain-fit` take any size.",
            )
        picture, target = (cropped(resize(image, shape), self.crop) for image in (picture, target))
        return self.levels(picture, target)


_DLMD, _DLMD_CROP, _UPRIGHT = (270, 480), (0, 210, 62, 442), View(flip_vertical=True)

PROTOCOLS = {
    "plain": Protocol("the whole frame, clipped to 0…1", _clip),
    "gain-fit": Protocol("the whole frame, times its least-squares gain", _fit_gain),
    "convrml-dlmd": Protocol(
        "the 210×380 crop of 270×480, clipped to 0…1", _clip, _DLMD, _DLMD_CROP, _UPRIGHT
    ),
    "gain-fit-dlmd": Protocol(
        "the 210×380 crop of 270×480, times its least-squares gain",
        _fit_gain,
        _DLMD,
        _DLMD_CROP,
        _UPRIGHT,
    ),
    "modular-dlmd": Protocol(
        "the whole frame at 135×240, each picture divided by its maximum",
        _own_maximum,
        (135, 240),
        view=_UPRIGHT,
    ),
    "convrml-pld": Protocol(
        "the 214×214 crop of 300×480 in the lens camera's frame, clipped to 0…1",
        _clip,
        (300, 480),
        (52, 266, 129, 343),
    ),
}
