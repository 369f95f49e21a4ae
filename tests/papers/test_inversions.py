import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.papers.tools import SHAPE, shake, small
from unlens.bundle import Bundle, Manifest, solvers
from unlens.bundle.stages import build_stages
from unlens.errors import InputError
from unlens.imaging.forward import simulate
from unlens.imaging.metrics import psnr
from unlens.protocols import PROTOCOLS
from unlens.recon.admm import ADMM
from unlens.recon.gradient import FISTA
from unlens_models.papers.models import build_model
from unlens_models.tensors import from_image, to_image


def inversion(name, psf, *settings):
    return build_model(small(name, *settings).network, psf.shape[:2], psf).stages[1]


@torch.no_grad()
def invert(stage, measurement):
    return to_image(stage(from_image(measurement)[None])[0][0])


def assert_close(one, other, tolerance=1e-3):
    assert np.abs(one - other).max() <= tolerance * np.abs(other).max()


@pytest.mark.parametrize(
    "name", ["unrolled20", "fista20", "traininv-drunet", "wiener-small", "tikhonov-small"]
)
@torch.no_grad()
def test_a_bundle_inverts_as_torch_does(name, psf, drawn):
    stage, files = shake(inversion(name, psf)), {}
    spec = stage.export({}, lambda data, suffix: files.update({suffix: data}) or suffix)
    manifest = Manifest(name="", shape=SHAPE, working_shape=SHAPE, stages=[spec])
    batch = from_image(drawn[0].measurement)[None]
    (exported,) = build_stages(Bundle.pack(manifest, files), None, SHAPE)
    result = exported({"prepared": batch.numpy()})
    assert_close(result["inverted"], stage(batch)[0].numpy(), 1e-4)


def test_unrolled_admm_with_fixed_penalties_is_the_admm_method(psf, drawn):
    measurement = drawn[0].measurement / drawn[0].measurement.max()
    unrolled = invert(inversion("admm100", psf, "network.inversion.steps=30"), measurement)
    assert_close(unrolled / np.linalg.norm(psf), ADMM(psf, 30)(measurement))


def test_unrolled_fista_starts_as_the_fista_method(psf, drawn):
    measurement, method = drawn[0].measurement / drawn[0].measurement.max(), FISTA(psf, 20)
    stage = inversion("fista20", psf, "network.inversion.steps=20")
    gain = 1 / float(np.linalg.norm(psf)) / stage.kernel[0].numel() ** 0.5  # the camera's
    stage.log_step_sizes.data[:] = (torch.tensor(method._steps) / gain**2).log()
    assert_close(invert(stage, measurement) * gain, method(measurement))


@given(st.integers(6, 15), st.integers(6, 15))
def test_a_centred_point_moves_nothing_at_any_size(height, width):
    point, scene = np.zeros((2, 3, height, width), np.float32)
    point[:, height // 2, width // 2] = scene[:, 2, 4] = 1
    kernel = solvers.kernel_of(point, (height // 2, width // 2))
    admm = solvers.admm(np, kernel, scene, [(1e-2, 1e-5, 4e-5, 1e-7)] * 3)
    fista = solvers.fista(np, kernel, scene, np.full((2, 3), kernel[0].size), np.ones(3))
    assert_close(admm, scene, 0.05)
    assert_close(fista / kernel[0].size ** 0.5, scene)


@pytest.mark.parametrize("name", ["wiener-small", "tikhonov-small", "flatcam-small"])
def test_the_linear_inversions_recover_a_scene(name, drawn):
    rng, scene = np.random.default_rng(1), np.zeros((*SHAPE, 3), np.float32)
    down, across = (np.pad(rng.random(n // 3) ** 6, (n // 3, n - 2 * (n // 3))) for n in SHAPE)
    psf = np.outer(down, across).astype(np.float32)[..., None].repeat(3, 2)
    scene[8:-8, 12:-12] = drawn[1].target[8:-8, 12:-12]
    stage = inversion(name, psf, "network.inversion.regularization=1.0e-6")
    assert psnr(*PROTOCOLS["gain-fit"].prepare(invert(stage, simulate(scene, psf)), scene)) > 30


def test_a_flatcams_matrices_need_no_psf(tmp_path, drawn):
    left, right = (np.random.default_rng(n).choice([0.0, 1.0], (n, n // 3)) for n in SHAPE)
    np.savez(tmp_path / "flat.npz", left=left, right=right)
    settings = f"network.inversion.matrices={tmp_path / 'flat.npz'}"
    network = small("flatcam-small", settings, "network.inversion.regularization=1.0e-8").network
    scene = np.float32(np.outer(np.arange(11), np.arange(20)) / 200)
    measurement = np.float32(left @ scene @ right.T)[..., None].repeat(3, 2)
    picture = invert(build_model(network, SHAPE, None).stages[1], measurement)
    assert_close(picture[1::3, 1::3, 0], scene, 0.01)
    with pytest.raises(InputError, match="33×11"):
        build_model(network, (40, 60), None)


def test_penalties_stay_positive_whatever_a_step_does(psf, drawn):
    stage = inversion("unrolled20", psf)
    stage.log_penalties.data -= 1000
    assert (stage.penalties() > 0).all()
    assert np.isfinite(invert(stage, drawn[0].measurement)).all()
