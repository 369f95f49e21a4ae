"""The operations whose speed matters, ready to be timed on one core."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from unlens.arrays import Image, Shape, describe
from unlens.bundle import Model, builtin_names, load_model
from unlens.frame import Frame
from unlens.imaging.forward import simulate
from unlens.imaging.psf import psf_at
from unlens.imaging.raw import develop, mosaic
from unlens.imaging.resize import resize
from unlens.imaging.scenes import draw_scene
from unlens.imaging.write import encode_jpeg
from unlens.recon.admm import ADMM
from unlens.recon.gradient import FISTA
from unlens.recon.wiener import Wiener

SMALL, LARGE, SENSOR_WIDTH = (135, 240), (270, 480), 1920
_ITERATIONS = {SMALL: 100, LARGE: 20}


class Case(NamedTuple):
    name: str
    run: Callable[[], object]
    repeats: int = 1
    """How many of the named operations one run holds."""


def diffuser_capture(shape: Shape) -> tuple[Image, Image]:
    """A real diffuser's PSF, and its measurement of a drawn scene."""
    psf = load_model("dlmd").psf
    assert psf is not None
    psf = psf_at(psf, shape)
    return psf, simulate(draw_scene(shape, np.random.default_rng(0)), psf, snr_db=40, seed=0)


def cases() -> list[Case]:
    cv2.setNumThreads(1)
    captures = {shape: diffuser_capture(shape) for shape in (SMALL, LARGE)}
    found = [_frame_to_jpeg(name) for name in ("demo", "dlmd")]
    psf, measurement = captures[LARGE]
    for name in sorted(set(builtin_names()) - {"demo"}):
        found.append(
            Case(f"{name}, {describe(LARGE)}", partial(load_model(name, psf), measurement))
        )
    for shape, (psf, measurement) in captures.items():
        found.append(Case(f"wiener, {describe(shape)}", partial(Wiener(psf), measurement)))
        for name, solver in (("admm", ADMM), ("fista", FISTA)):
            run = partial(solver(psf, _ITERATIONS[shape]), measurement)
            found.append(Case(f"{name} iteration, {describe(shape)}", run, _ITERATIONS[shape]))
    return found


def seconds_each(case: Case, seconds: float) -> float:
    """The median of as many runs as fit in `seconds`, after one to warm up."""
    case.run()
    times: list[float] = []
    while not times or sum(times) < seconds:
        started = time.perf_counter()
        case.run()
        times.append(time.perf_counter() - started)
    return median(times) / case.repeats


def bayer_frame(model: Model) -> Frame:
    """What a full-size sensor would record behind this model's mask."""
    assert model.psf is not None
    light = simulate(draw_scene(model.shape, np.random.default_rng(0)), model.psf)
    sensor = SENSOR_WIDTH * model.shape[0] // model.shape[1], SENSOR_WIDTH
    counts = mosaic(resize(light, sensor), "RGGB") * 4031 + 64
    return Frame(counts.astype(np.uint16), 12, 64, "RGGB")


def _frame_to_jpeg(name: str) -> Case:
    model = load_model(name)
    frame = bayer_frame(model)
    height, width = frame.pixels.shape
    return Case(
        f"{width}×{height} Bayer frame to JPEG, {name}",
        lambda: encode_jpeg(model.view.render(model(develop(frame, model.shape)))),
    )
