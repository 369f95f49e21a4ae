"""A thumbnail of what a camera should record for any picture, to check each sample against."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Picture8, Shape
from unlens.datasets.geometry import Points, pixel_grid, project, rescaling
from unlens.imaging.resize import resize
from unlens_host.calibration.locate import grey

THUMBNAIL = 15, 24
_CELLS = 32, 32
_DIMMEST = 0.03
"""Errors in pictures darker than this share of white are judged as if they were this bright."""
_TOLERANCES = 0.1, 0.5
"""However poor the prediction, the check must not pass everything."""


def cell_centres() -> Points:
    return (pixel_grid(_CELLS).reshape(-1, 2) + 0.5) / _CELLS[::-1]


def light_of(picture: Picture8, tone_curve: Floats) -> Floats:
    """The light of each cell of the picture."""
    light = cv2.resize(cv2.LUT(picture, tone_curve), _CELLS[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(light).reshape(-1, 3)


def thumbnail_of(view: Image) -> Floats:
    return resize(view, THUMBNAIL).reshape(-1, 3)


def rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def spread(psf: Image | None, view: Shape, places: Points) -> Floats:
    """How much of each cell's light falls on each pixel of the thumbnail.

    `places` are the cells' centres in the view. A lens has no PSF.
    """
    height, width = view
    kernel = np.zeros(view, np.float32) if psf is None else grey(psf)
    if psf is None:
        kernel[height // 2, width // 2] = 1
    cell = float(np.linalg.norm(places[1] - places[0]))
    for size in np.divide(view, THUMBNAIL)[::-1], np.array([cell, cell]):
        kernel = cv2.sepFilter2D(kernel, -1, *map(_box_filter, size))
    pixels = project(rescaling(THUMBNAIL, view), pixel_grid(THUMBNAIL)).reshape(-1, 1, 2)
    offsets = (pixels - places + [width // 2, height // 2]).astype(np.float32)
    return np.asarray(cv2.remap(kernel, offsets, None, cv2.INTER_LINEAR))


def _box_filter(width: float) -> Floats:
    offsets = np.arange(-int(width), int(width) + 1)
    return (np.clip(width / 2 + 0.5 - np.abs(offsets), 0, 1) / width).astype(np.float32)


class Expectation(NamedTuple):
    """The optics spread the light. Colour and shading are fitted to pictures that were shown."""

    spread: Floats
    colours: Floats
    shading: Floats
    dark: Floats
    limits: Floats
    """The least level that errors are relative to, and the largest error of a sound frame."""

    def predict(self, light: Floats) -> Floats:
        return np.minimum(self.shading * (self.spread @ light @ self.colours), 1 - self.dark)

    def error(self, seen: Floats, predicted: Floats) -> float:
        """`seen` is less the dark frame."""
        return rms(seen - predicted) / (rms(predicted) + float(self.limits[0]))

    @property
    def tolerance(self) -> float:
        return float(self.limits[1])


def fit_expectation(
    spreading: Floats, dark: Image, lights: Sequence[Floats], views: Sequence[Image]
) -> tuple[Expectation, float]:
    """Also gives its worst error on pictures that it was not fitted to. The first is white."""
    ideal = spreading @ np.array(lights)
    seen = np.array([thumbnail_of(view) for view in views])
    fitted = slice(2 * len(seen) // 3)
    colours = np.linalg.lstsq(ideal[fitted].reshape(-1, 3), seen[fitted].reshape(-1, 3), None)[0]
    unshaded = ideal[fitted] @ colours
    prior = 1e-3 * np.square(unshaded).sum(axis=0).max()
    shading = ((unshaded * seen[fitted]).sum(axis=0) + prior) / ((unshaded**2).sum(axis=0) + prior)
    floor = _DIMMEST * rms(seen[0])
    model = Expectation(spreading, colours, shading, thumbnail_of(dark), np.array([floor, 0]))
    unseen = range(fitted.stop, len(seen))
    worst = max(model.error(seen[n], model.predict(lights[n])) for n in unseen)
    return model._replace(limits=np.array([floor, np.clip(3 * worst, *_TOLERANCES)])), worst
