"""What the optics promise of the forward model and of each method. Field reports 16 and 18."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unlens
from tests.core.conftest import SHAPE, caustic_psf, impulse
from unlens.errors import InputError
from unlens.imaging import fourier
from unlens.imaging.forward import Convolution, add_shot_noise
from unlens.imaging.metrics import psnr, ssim
from unlens.imaging.view import View
from unlens.recon import METHODS
from unlens.recon.methods import build_method

sides, seeds = st.integers(3, 24), st.integers(0, 1000)


def noise(shape, seed):
    return np.random.default_rng(seed).random((*shape, 3), np.float32)


@given(sides, sides, seeds)
def test_the_camera_is_a_cropped_convolution_with_a_true_adjoint(height, width, seed):
    psf, scene, other = (noise((height, width), seed + offset) for offset in range(3))
    psf /= psf.sum(axis=(0, 1))
    full = np.zeros((2 * height, 2 * width, 3))
    for row, column in np.ndindex(height, width):
        full[row : row + height, column : column + width] += scene[row, column] * psf
    camera = Convolution(psf)
    np.testing.assert_allclose(
        camera(scene), full[height // 2 :, width // 2 :][:height, :width], atol=1e-5
    )
    assert np.vdot(camera(scene), other) == pytest.approx(
        np.vdot(scene, camera.adjoint(other)), 1e-4
    )


@given(sides, sides, seeds)
def test_packed_spectra_filter_as_numpys_do(height, width, seed):
    plane, kernel, _ = np.moveaxis(noise((height, width), seed), -1, 0).copy()
    transfer = fourier.spectrum(kernel)
    damping = 1 + sum(fourier.frequencies((height, width)))
    product = fourier.multiply(fourier.spectrum(plane), fourier.conjugate(transfer))
    ours = fourier.plane_from(product / (fourier.power(transfer) + damping))
    h = np.fft.fft2(kernel)
    damping = 1 + np.abs(np.fft.fftfreq(height))[:, None] + np.abs(np.fft.fftfreq(width))
    expected = np.fft.ifft2(np.fft.fft2(plane) * h.conj() / (np.abs(h) ** 2 + damping)).real
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def textbook_admm(psf, measurement, iterations, mu1, mu2, mu3, tau):
    (height, width), grid = psf.shape, fourier.padded_shape(psf.shape)
    mask, y, kernel, x, xi, rho = np.zeros((6, *grid))
    mask[:height, :width], y[:height, :width], kernel[:height, :width] = 1, measurement, psf
    h = np.fft.fft2(np.roll(kernel, (-(height // 2), -(width // 2)), (0, 1)))
    eta = np.zeros((2, *grid))
    laplacian = sum(4 * np.sin(np.pi * f) ** 2 for f in np.ix_(*map(np.fft.fftfreq, grid)))

    def apply(response, plane):
        return np.fft.ifft2(response * np.fft.fft2(plane)).real

    def gradient(plane):
        return np.array([np.roll(plane, 1, axis) - plane for axis in (0, 1)])

    for _ in range(iterations):
        u = gradient(x) + eta / mu2
        u = np.sign(u) * np.maximum(np.abs(u) - tau / mu2, 0)
        v = (xi + mu1 * apply(h, x) + y) / (mask + mu1)
        w = np.maximum(x + rho / mu3, 0)
        edges = sum(np.roll(part, -1, axis) - part for axis, part in enumerate(mu2 * u - eta))
        total = mu3 * w - rho + edges + apply(h.conj(), mu1 * v - xi)
        x = apply(1 / (mu1 * np.abs(h) ** 2 + mu2 * laplacian + mu3), total)
        xi, eta, rho = (
            xi + mu1 * (apply(h, x) - v),
            eta + mu2 * (gradient(x) - u),
            rho + mu3 * (x - w),
        )
    return np.maximum(x[:height, :width], 0)


@given(sides, sides, seeds)
def test_admm_gives_the_textbook_iterates(height, width, seed):
    psf, measurement = noise((height, width), seed) ** 8, noise((height, width), seed + 1)
    psf, measurement = psf / np.linalg.norm(psf), measurement / measurement.max()
    settings = {"mu1": 1e-2, "mu2": 2e-2, "mu3": 4e-2, "tau": 1e-3}
    picture = unlens.ADMM(psf, 12, **settings)(measurement)[..., 1] / (psf.sum() / 3)
    expected = textbook_admm(psf[..., 1], measurement[..., 1], 12, **settings)
    np.testing.assert_allclose(picture, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("shape", [(20, 30), (21, 30), (20, 31), (21, 31)])
@pytest.mark.parametrize("method", ["wiener", "fista", "nesterov", "gd"])
def test_a_centred_impulse_is_the_identity(shape, method):
    picture = build_method(method, impulse(shape), 100)(noise(shape, 0))
    assert picture.dtype == np.float32
    np.testing.assert_allclose(picture, noise(shape, 0), atol=0.002)


@pytest.mark.parametrize("shape", [SHAPE, (45, 75)])
@pytest.mark.parametrize("method", METHODS)
def test_a_red_point_off_the_axis_comes_back_where_it_was(shape, method):
    psf = caustic_psf(shape)
    measurement = unlens.simulate(impulse(shape, at=(13, 52)) * [1, 0.2, 0], psf)
    picture = build_method(method, psf, 30)(measurement)
    assert np.unravel_index(picture.argmax(), picture.shape) == (13, 52, 0)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_recovers_the_scene_at_any_exposure_and_psf_scale(psf, scene, method):
    measurement = unlens.simulate(scene, psf, snr_db=55, seed=0)
    picture = build_method(method, psf)(measurement)
    assert psnr(picture, scene) > psnr(measurement, scene) + 3
    reconstruct = build_method(method, 900 * psf)
    assert psnr(64 * reconstruct(measurement / 64), picture) > 45
    assert not reconstruct(np.zeros_like(measurement)).any()


def test_wiener_allows_for_a_scene_that_spills_off_the_sensor(psf):
    scene = np.full((*SHAPE, 3), 0.6, np.float32)
    scene[20:40, 30:50] = 0.1
    assert psnr(unlens.Wiener(psf)(unlens.simulate(scene, psf, 60, 0)), scene) > 24


def test_wiener_finds_its_own_strength(psf, scene):
    for snr_db in (20, 60):
        measurement = unlens.simulate(scene, psf, snr_db, seed=0)
        fixed = [psnr(unlens.Wiener(psf, k)(measurement), scene) for k in np.logspace(-6, -1, 6)]
        assert psnr(unlens.Wiener(psf)(measurement), scene) > max(fixed) - 0.7


def test_wiener_set_up_is_cached_and_survives_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UNLENS_CACHE", str(tmp_path))
    psf, measurement = caustic_psf((20, 24)), noise((20, 24), 0)
    first = unlens.Wiener(psf)(measurement)
    (entry,) = tmp_path.rglob("*.npz")
    written = entry.stat().st_ino
    np.testing.assert_array_equal(unlens.Wiener(psf)(measurement), first)
    assert entry.stat().st_ino == written
    entry.write_bytes(entry.read_bytes()[:1000])
    np.testing.assert_array_equal(unlens.Wiener(psf)(measurement), first)


def test_a_frame_of_noise_is_shown_dark(psf):
    frame = np.random.default_rng(0).normal(0, 0.002, (*SHAPE, 3)).astype(np.float32)
    assert View(auto_brightness=True).render(unlens.Wiener(psf)(frame), frame).mean() < 30


def test_bad_arrays_are_refused_with_the_cause(psf):
    with pytest.raises(InputError, match=r"10×12.*60×96"):
        unlens.Wiener(psf)(np.zeros((10, 12, 3)))
    with pytest.raises(InputError, match="NaN"):
        unlens.FISTA(psf)(psf * np.nan)
    with pytest.raises(InputError, match="blank"):
        unlens.ADMM(0 * psf)


@pytest.mark.parametrize("snr_db", [10, 25, 40])
def test_shot_noise_has_the_ratio_asked_for_and_follows_the_light(scene, snr_db):
    added = add_shot_noise(scene, snr_db, np.random.default_rng(0)) - scene
    assert 10 * np.log10(np.mean(scene**2) / np.mean(added**2)) == pytest.approx(snr_db, abs=0.3)
    assert not added[scene == 0].any()


def test_ssim_is_the_one_that_the_papers_use(scene):
    import torch
    from torchmetrics.functional.image import structural_similarity_index_measure

    picture = (scene + 0.2 * noise(SHAPE, 0)).clip(0, 1)
    tensors = (torch.from_numpy(image).permute(2, 0, 1)[None] for image in (picture, scene))
    expected = structural_similarity_index_measure(*tensors, data_range=1.0)
    assert ssim(picture, scene) == pytest.approx(float(expected), abs=1e-4)
