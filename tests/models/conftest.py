import cv2
import numpy as np
import pytest
import torch

from tests.core.conftest import caustic_psf, save, scene_on_black, sixteen_bit
from unlens.imaging.forward import Convolution, add_shot_noise

SHAPE = 40, 64


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def psf():
    return caustic_psf(SHAPE)


@pytest.fixture(scope="session")
def pairs(psf):
    """From a camera that is not quite its PSF, with a target that has a gamma.

    Its aperture slides with the scene's position, its sensor is shaded and its colours leak.
    """
    rng, across = np.random.default_rng(0), np.linspace(0, 1, SHAPE[1], dtype=np.float32)[:, None]
    left, right = Convolution(psf * (1.5 - across)), Convolution(psf * (0.5 + across))
    colour = np.array([[0.7, 0.1, 0], [0.05, 0.6, 0.05], [0, 0.1, 0.5]])
    targets = np.array([scene_on_black(SHAPE, seed) for seed in range(40)])
    measurements = []
    for target in targets:
        light = cv2.transform(target**1.5, colour)
        blurred = left(light * (1 - across)) + right(light * across)
        measurements.append(add_shot_noise(blurred * (1 - 0.3 * across), 50, rng))
    return np.array(measurements), targets


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, pairs, psf):
    """Thirty pairs to train on and ten to test, as 12-bit counts above a black level."""
    folder = tmp_path_factory.mktemp("dataset")
    save(folder / "psf.png", sixteen_bit(0.9 * psf / psf.max()))
    for index, (measurement, target) in enumerate(zip(*pairs, strict=True)):
        split = folder / ("train" if index < 30 else "test")
        save(split / f"diffuser/im{index}.png", np.rint(64 + 4031 * measurement).astype(np.uint16))
        save(split / f"lensed/im{index}.png", sixteen_bit(target))
    return folder
