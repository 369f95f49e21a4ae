"""Is this installation's picture right? The demo's scenes, through the whole path, scored."""

from typing import NamedTuple

import numpy as np

from unlens.arrays import Image, Picture8
from unlens.bundle import load_model
from unlens.imaging.metrics import psnr
from unlens.imaging.raw import develop
from unlens.imaging.view import View
from unlens_device.cameras.sim import BenchCamera
from unlens_device.exposure import TIMEOUT_S, find_exposure
from unlens_device.live.developer import Developer, Look, Optics, Recipe
from unlens_device.simulation.scenes import SCENES

EXPECTED_DB = 28.0
"""The `demo` model beats this on every scene. A wrong PSF or colour order falls far short."""


class Trial(NamedTuple):
    name: str
    raw: Picture8
    picture: Picture8
    expected: Picture8
    score_db: float


def score_db(reconstruction: Image, scene: Image) -> float:
    """PSNR after one least-squares gain, since the exposure sets the brightness."""
    lit = reconstruction.clip(0)
    gain = np.vdot(lit, scene) / max(np.vdot(lit, lit), 1e-12)
    return psnr((lit * gain).clip(0, 1), scene)


def run_trials() -> list[Trial]:
    model, trials = load_model("demo"), []
    assert model.psf is not None
    camera = BenchCamera(model.psf, seed=0)
    optics = Optics(camera.mode, model.psf, View(auto_brightness=True), model=model)
    developer = Developer(optics, Recipe(method="learned", shape=model.shape), Look(), model)
    for draw in SCENES:
        camera.bench.show_photo(draw(3.0))
        find_exposure(camera)
        frame, scene = camera.capture(TIMEOUT_S), camera.bench.scene(0)
        found, picture = developer.process(frame, measurement := develop(frame, model.shape))
        pictures = View().render(measurement), picture, View().render(scene)
        trials.append(Trial(draw.__name__, *pictures, score_db(found, scene)))
    return trials
