"""From a reconstruction to the picture that people look at."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat

from unlens.arrays import Image, Picture8, Shape, describe
from unlens.errors import InputError
from unlens.formats import Record

Crop = tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt]
"""Top, bottom, left and right, with bottom and right excluded."""

_TONE_STEPS = 4095


class View(Record):
    """The crop comes first, in the measurement's own orientation."""

    crop: Crop | None = None
    flip_vertical: bool = False
    flip_horizontal: bool = False
    gains: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (1.0, 1.0, 1.0)
    gamma: float = Field(default=1.0, gt=0)
    auto_brightness: bool = False
    """For methods that know only a PSF, which says nothing of how bright the scene should look."""

    def check_inside(self, shape: Shape) -> None:
        top, bottom, left, right = self.crop or (0, shape[0], 0, shape[1])
        if not (top < bottom <= shape[0] and left < right <= shape[1]):
            raise InputError(
                f"The crop {top}:{bottom},{left}:{right} is not inside {describe(shape)} pixels."
            )

    def render(self, picture: Image, measurement: Image | None = None) -> Picture8:
        """Given the `measurement`, automatic brightness never makes a picture of mere noise."""
        picture = cropped(picture, self.crop)
        if self.gains != (1, 1, 1):
            picture = cv2.transform(picture, np.diag(self.gains))
        gain = 1 / white_point(picture, measurement) if self.auto_brightness else 1.0
        picture = cv2.threshold(picture, 0, 0, cv2.THRESH_TOZERO)[1]
        if self.gamma == 1:
            shown = cv2.convertScaleAbs(picture, alpha=255 * gain)
        else:
            steps = np.minimum(picture * (gain * _TONE_STEPS) + 0.5, _TONE_STEPS)
            shown = _tone_curve(self.gamma).take(steps.astype(np.uint16))
        if self.flip_vertical:
            shown = cv2.flip(shown, 0)
        if self.flip_horizontal:
            shown = cv2.flip(shown, 1)
        return np.asarray(shown)


def cropped(image: NDArray[Any], crop: Crop | None) -> NDArray[Any]:
    return image if crop is None else image[crop[0] : crop[1], crop[2] : crop[3]]


def white_point(picture: Image, measurement: Image | None = None) -> float:
    """The level to show as white: a few highlights may clip, but a small bright object may not."""
    white = max(_quantile(picture, 0.998), 0.6 * float(picture.max()), 1e-6)
    if measurement is None:
        return white
    # A mask only spreads light, so no scene is dimmer than its measurement. Below black is noise.
    return max(white, _quantile(measurement, 0.99), -8 * _quantile(measurement, 0.01))


def _quantile(image: Image, share: float) -> float:
    step = max(min(image.shape[:2]) // 64, 1)
    sample = image[::step, ::step].ravel()
    rank = int(share * (len(sample) - 1))
    return float(np.partition(sample, rank)[rank])


@lru_cache(maxsize=8)
def _tone_curve(gamma: float) -> NDArray[np.uint8]:
    return np.rint(255 * np.linspace(0, 1, _TONE_STEPS + 1) ** (1 / gamma)).astype(np.uint8)
