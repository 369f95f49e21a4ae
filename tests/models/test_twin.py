import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import unlens
from tests.models.conftest import SHAPE
from unlens.progress import ignore_progress
from unlens_models.budget import Budget
from unlens_models.camera.fit import FittedCamera, fit_camera
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.simulator import FittedSimulator
from unlens_models.camera.twin import Twin
from unlens_models.tensors import Box, Dice, from_image, reframe, to_image

CPU = torch.device("cpu")


@given(st.integers(32, 50), st.integers(32, 50))
def test_an_unfitted_twin_is_the_cores_camera(height, width):
    psf, scene = np.random.default_rng(0).random((2, height, width, 3), np.float32)
    psf /= psf.sum(axis=(0, 1))
    frame = Box.frame((height, width))
    twin = Twin(from_image(psf), frame.rounded_up(16), modes=3)
    seen = twin(reframe(from_image(scene[None]), frame, twin.field))
    np.testing.assert_allclose(to_image(seen)[0], unlens.simulate(scene, psf), atol=1e-5)


@given(st.floats(0, 0.5), st.floats(-0.5, 1))
def test_a_targets_light_gives_that_target_back(psf, shoulder, log_gamma):
    twin = Twin(from_image(psf), Box.frame(SHAPE), saturates=True).requires_grad_(False)
    twin.shoulder.fill_(shoulder)
    twin.log_gamma.fill_(log_gamma)
    targets = torch.linspace(0, 1, 50)
    torch.testing.assert_close(twin.target_of(twin.light_of(targets)), targets, atol=1e-3, rtol=0)


@pytest.mark.parametrize("psf_is_known", [True, False])
def test_a_fit_explains_the_camera_and_its_simulated_pairs_look_real(pairs, psf, psf_is_known):
    measurements, targets = map(from_image, pairs)
    camera = FittedCamera.unfitted(
        measurements, targets, from_image(psf) if psf_is_known else None, 3
    )
    fit_camera(camera, Budget(300), ignore_progress)
    assert camera.unexplained() < 0.05
    assert float(camera.twin.gamma().detach()) == pytest.approx(1.5, abs=0.1)
    assert np.corrcoef(to_image(camera.twin.psf()).ravel(), psf.ravel())[0, 1] > 0.7

    simulator = FittedSimulator(camera, PhotoPool.load(None, 32, CPU))
    simulated = simulator.sample(64, Dice(0, CPU)).measurement
    assert float(simulated.mean()) == pytest.approx(float(measurements.mean()), rel=0.25)
    assert torch.equal(simulator.sample(64, Dice(0, CPU)).measurement, simulated)
