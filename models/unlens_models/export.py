"""From a trained model to a bundle, checked with the code that a device runs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from unlens.arrays import Image
from unlens.bundle import Bundle, Manifest, Model
from unlens.bundle.model import PSF_FILE
from unlens.errors import UnlensError
from unlens.formats import parse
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
        difference = _size(runner(measurement) - picture) / max(_size(picture), 1)
        if not difference <= MAX_DISAGREEMENT:
            raise UnlensError(
                f"The exported model differs from the trained one by {difference:.2g} of full "
                "scale, so no bundle was written."
            )
    return Bundle.pack(manifest, files | runner.sample_files())


def _size(image: Image) -> float:
    return float(np.sqrt(np.mean(np.square(image))))
