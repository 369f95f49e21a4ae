"""Choosing a live recipe that this machine can run ten times a second."""

from collections import deque
from math import prod

import cv2

from unlens.arrays import shape_of
from unlens.imaging.resize import fit_within
from unlens_device.live.developer import Optics, Recipe
from unlens_device.settings import Method, Settings

MOST_PIXELS = 300 * 480
FEWEST_PIXELS = 4000
BUDGET_S = 0.08
"""Of the 0.1 s that a frame may take, the rest is for the camera's thread and the viewers."""

ITERATIONS: dict[Method, int] = {"refined": 2, "admm": 25, "fista": 25, "nesterov": 25, "gd": 25}


def spare_two_cores() -> None:
    """Work split over cores that the camera and the viewers also need only waits for them."""
    cv2.setNumThreads(max(cv2.getNumberOfCPUs() - 2, 1))


def focus_steps(optics: Optics) -> int:
    """Each position needs a set-up of its own, so there is at most one between two PSFs."""
    gaps = len(optics.stack) - 1 if optics.stack else 0
    return gaps * 2 if gaps <= 6 else gaps


class Sizer:
    """Goes by processor time, so that a busy moment does not shrink the picture for good."""

    def __init__(self) -> None:
        self.model_is_slow = False
        self._most_pixels: dict[Method, int] = {}
        self._timed: Recipe | None = None
        self._costs_s: deque[float] = deque(maxlen=4)

    def recipe(self, optics: Optics, settings: Settings) -> Recipe:
        # A model has one distance, and a slow one cannot shrink.
        best: Method = (
            "wiener" if optics.stack or (optics.model and self.model_is_slow) else "learned"
        )
        method = settings.method or best
        if method == "learned" and optics.model:
            full, working = optics.model.shape, optics.model.working_shape
            return Recipe(method=method, shape=full if prod(full) <= MOST_PIXELS else working)
        method = "any-psf" if method == "learned" else method
        most_pixels = min(self._most_pixels.get(method, MOST_PIXELS), MOST_PIXELS)
        stack, steps = optics.stack, max(focus_steps(optics), 1)
        return Recipe(
            method=method,
            shape=fit_within(shape_of(optics.psf), most_pixels),
            strength=1 if method == "any-psf" else settings.strength,
            iterations=ITERATIONS.get(method),
            focus=round(settings.focus * steps) / steps * (len(stack) - 1) if stack else None,
        )

    def record(self, recipe: Recipe, cost_s: float) -> None:
        if recipe != self._timed:
            self._timed = recipe
            self._costs_s.clear()
        self._costs_s.append(cost_s)
        cost_s = sorted(self._costs_s)[len(self._costs_s) // 4]
        if len(self._costs_s) < 4 or cost_s <= BUDGET_S:
            return
        if recipe.method == "learned":
            self.model_is_slow = True
        else:
            affordable = int(prod(recipe.shape) * BUDGET_S / cost_s)
            self._most_pixels[recipe.method] = max(affordable, FEWEST_PIXELS)
