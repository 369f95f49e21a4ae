import cv2
import numpy as np
import pytest
import torch

from tests.papers.tools import SHAPE, HeldPairs
from unlens.datasets import Pair, open_pairs
from unlens.imaging.forward import simulate
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import psf_at, read_psf
from unlens.imaging.resize import resize
from unlens.imaging.scenes import draw_scene


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """The models here are tiny, and threads only get in each other's way."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def psf():
    rng, spots = np.random.default_rng(0), np.zeros((*SHAPE, 3), np.float32)
    spots[rng.integers(8, 26, 14), rng.integers(14, 46, 14)] = rng.uniform(0.5, 1, (14, 3))
    return psf_at(cv2.GaussianBlur(spots, (3, 3), 0.6), SHAPE)


@pytest.fixture(scope="session")
def drawn(psf):
    scenes = [draw_scene(SHAPE, np.random.default_rng(seed)) for seed in range(12)]
    return HeldPairs([Pair(f"p{n}", simulate(s, psf, 40, n), s) for n, s in enumerate(scenes)])


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, drawn, psf):
    """Ten pairs to train on, two to test on, and the PSF."""
    root = tmp_path_factory.mktemp("dataset")
    np.save(root / "psf.npy", psf)
    for number, (name, measurement, target) in enumerate(drawn):
        for side, image in (("lensless", measurement), ("lensed", target)):
            folder = root / ("train" if number < 10 else "test") / side
            folder.mkdir(parents=True, exist_ok=True)
            np.save(folder / f"{name}.npy", image)
    return root


@pytest.fixture(scope="session")
def real(real_data):
    """Two of DLMD's training pairs that are not mostly black, and its PSF, all made small."""
    pairs = open_pairs(real_data / "dlmd" / "train", PixelSettings(bit_depth=12, black_level=64))
    small = [Pair(pairs[n].id, *(resize(i, SHAPE) for i in pairs[n][1:])) for n in range(8)]
    small.sort(key=lambda pair: -pair.target.std())
    return HeldPairs(small[:2]), psf_at(read_psf(real_data / "dlmd" / "psf.png"), SHAPE)
