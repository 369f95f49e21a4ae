import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.simulator import IdealSimulator
from unlens_models.camera.twin import Twin
from unlens_models.live.filters import FilterDesign, tightest_grid
from unlens_models.live.network import build_live_model
from unlens_models.live.spec import LiveNetwork
from unlens_models.tensors import Box, Dice, from_image
from unlens_models.weights import save_learned, start_from

CPU = torch.device("cpu")
SHAPE = 48, 96


def patch_psf(shape, top, left, size):
    psf = np.zeros((*shape, 3), np.float32)
    patch = psf[top : top + size, left : left + size]
    patch[:] = np.random.default_rng(0).random(patch.shape)
    return from_image(psf / psf.sum(axis=(0, 1)))


def simulator(psf):
    return IdealSimulator(psf, PhotoPool(torch.full((1, 3, 64, 64), 128, dtype=torch.uint8)))


@given(st.integers(40, 70), st.integers(40, 70), st.integers(10, 20), st.integers(10, 25))
def test_the_check_on_its_small_grid_is_still_the_camera(height, width, corner, size):
    camera = simulator(patch_psf((height, width), corner, corner, size))
    sample = camera.sample(2, Dice(0, CPU))
    design = FilterDesign(camera.twin, sample, camera.twin.field)
    check = design.forward_filter(("scene", "seen"), scale=1, modes=1)
    expected = camera.twin(sample.scene)
    assert (check(sample.scene)[0] - expected).abs().sum() < 0.01 * expected.sum()


def test_only_a_compact_psf_gets_a_smaller_grid():
    compact, wide = (
        Twin(patch_psf(SHAPE, *patch), Box.frame(SHAPE)) for patch in [(16, 40, 16), (0, 0, 96)]
    )
    assert tightest_grid(compact) == (64, 128)
    assert np.greater(tightest_grid(wide), (64, 128)).all()


def test_a_network_can_be_fine_tuned_for_a_camera_with_another_grid(tmp_path):
    spec = LiveNetwork(coarse_cosines=16, passes=[{"widths": [8], "down": [1], "up": []}])
    first, second = (
        build_live_model(spec, camera, [camera.sample(8, Dice(0, CPU))])
        for camera in (simulator(patch_psf(SHAPE, *p)) for p in [(16, 40, 16), (0, 0, 96)])
    )
    assert first.stages[1].grid != second.stages[1].grid
    save_learned(first, tmp_path / "first.unlens")
    start_from(second, tmp_path / "first.unlens")
    assert torch.equal(second.stages[-1].stem.weight, first.stages[-1].stem.weight)
