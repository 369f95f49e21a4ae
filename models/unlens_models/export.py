"""From a trained model to a bundle, checked with the code that a device runs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unlens.arrays import Image, Shape
from unlens.bundle import Bundle, Manifest, Model
from unlens.bundle.model import PSF_FILE
from unlens.errors import UnlensError
from unlens.formats import parse
from unlens.imaging.forward import simulate
from unlens.imaging.psf import psf_at
from unlens.imaging.scenes import draw_scene
from unlens.imaging.write import encode_npy
from unlens_models.pipeline import Pipeline
from unlens_models.tensors import to_image

MAX_DISAGREEMENT = 0.005
"""The root-mean-square difference allowed, against full scale or the picture's own if brighter."""


def export(model: Pipeline, measurements: Tensor, psf: Image | None, **about: Any) -> Bundle:
    """`about` fills the manifest. Fails unless the bundle matches the model on `measurements`."""
    model, measurements = model.cpu().eval(), measurements.cpu()
    names: dict[bytes, str] = {}

    def store(data: bytes, suffix: str) -> str:
        return names.setdefault(data, f"stage{len(names) + 1}{suffix}")  # passes share files

    with torch.no_grad():
        example, expected = model(measurements[:1]), model(measurements)["picture"]
        stages = [stage.export(example, store) for stage in model.stages]
    files = {name: data for data, name in names.items()}
    if psf is not None:
        files[PSF_FILE] = encode_npy((psf * (1024 / psf.max())).astype(np.float16))
    manifest = parse(Manifest, {"working_shape": model.shape, "stages": stages} | about)

    runner = Model(Bundle.pack(manifest, files))
    for measurement, picture in zip(to_image(measurements), to_image(expected), strict=True):
        check_agreement(runner(measurement), picture)
    return Bundle.pack(manifest, files | runner.sample_files())


def check_agreement(exported: Image, expected: Image) -> None:
    difference = _size(exported - expected) / max(_size(expected), 1)
    if not difference <= MAX_DISAGREEMENT:
        raise UnlensError(
            f"The exported model differs from the original by {difference:.2g} of full scale, "
            "so nothing was written."
        )


def probe(shape: Shape, psf: Image | None) -> Image:
    """A measurement to check an export on, where there is no real one."""
    scene = draw_scene(shape, np.random.default_rng(0))
    return scene if psf is None else 0.3 * simulate(scene, psf_at(psf, shape))


def _size(image: Image) -> float:
    return float(np.sqrt(np.mean(np.square(image))))
