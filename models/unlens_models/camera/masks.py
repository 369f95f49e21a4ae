"""PSFs of random masks, all simulated, so that every real camera is a fair test."""

import cv2
import numpy as np

from unlens.arrays import Image, Shape
from unlens.optics.designs import make_design
from unlens.optics.propagate import compute_psf

_KINDS = {
    "diffuser": 0.47,
    "rml": 0.22,
    "lenslet-array": 0.03,
    "zone-plate": 0.05,
    "mura": 0.04,
    "cells": 0.19,
}


def random_psf(shape: Shape, rng: np.random.Generator) -> Image:
    kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    coverage = rng.uniform(0.3, 0.95)
    grey = (
        _random_cells(shape, coverage, rng)
        if kind == "cells"
        else _propagated(kind, shape, coverage, rng)
    )
    sharp = grey / grey.sum()
    # Real surfaces scatter a little, and real point sources have a size.
    haze = cv2.GaussianBlur(sharp, (0, 0), rng.uniform(0.01, 0.05) * shape[1])
    grey = cv2.GaussianBlur(sharp, (0, 0), rng.uniform(0.2, 0.9)) + rng.uniform(0, 0.8) ** 2 * haze
    psf: Image = cv2.merge([(grey / grey.sum()).astype(np.float32)] * 3)
    return psf


def _propagated(kind: str, shape: Shape, coverage: float, rng: np.random.Generator) -> Image:
    height_mm = 4.1 * coverage
    settings: dict[str, object] = {
        "aperture_height_mm": height_mm,
        "aperture_width_mm": min(height_mm * rng.uniform(0.9, 1.6), 6.2),
        "seed": int(rng.integers(1, 1 << 30)),
    }
    if kind == "diffuser":
        feature_um = float(np.exp(rng.uniform(np.log(35), np.log(200))))
        focus = rng.uniform(0.06, 0.16)  # caustics are sharpest near 0.11
        settings |= {"feature_um": feature_um, "spread_degrees": focus * feature_um / 4.5}
    elif kind in ("rml", "lenslet-array"):
        settings["lenslets"] = int(np.exp(rng.uniform(np.log(6), np.log(80))))
    else:
        settings["feature_um"] = rng.uniform(35, 110)
    return compute_psf(
        make_design(kind, "imx392", **settings).build(), shape, wavelengths_nm=[532]
    )[..., 0]


def _random_cells(shape: Shape, coverage: float, rng: np.random.Generator) -> Image:
    """The shadow of a screen of random cells, such as a printed pattern or an LCD."""
    size = round(shape[0] * coverage), round(shape[1] * coverage * rng.uniform(0.6, 1))
    cells = rng.uniform(size=rng.integers(10, 60, 2)).astype(np.float32)
    if rng.random() < 0.6:
        cells = (cells >= np.quantile(cells, rng.uniform(0.5, 0.85))).astype(np.float32)
    shadow = np.zeros(shape, np.float32)
    top, left = (shape[0] - size[0]) // 2, (shape[1] - size[1]) // 2
    shadow[top : top + size[0], left : left + size[1]] = cv2.resize(
        cells, size[::-1], interpolation=cv2.INTER_NEAREST
    )
    return shadow
