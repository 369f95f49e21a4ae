"""What each kind of mask promises."""

import cv2
import numpy as np
import pytest

import unlens
from unlens.imaging.forward import Convolution
from unlens.imaging.metrics import psnr
from unlens.imaging.scenes import draw_scene
from unlens.optics.designs import make_design, mask_psf
from unlens.optics.designs.coded import maximum_length_sequence, mura
from unlens.optics.propagate import compute_psf, light_on_sensor
from unlens.optics.sensors import SENSORS


def test_the_preset_has_the_papers_figures():
    design = make_design("rml")
    mask = design.build()
    assert (mask.aperture_width_mm, mask.aperture_height_mm, mask.distance_mm) == (3.02, 2.65, 16)
    assert (mask.cells.shape, mask.pitch_um, mask.refractive_index) == ((750, 750), 10, 1.41)
    assert design.focal_lengths_mm == pytest.approx(np.linspace(13.5, 15.5, 11))

    inside = mask.cells[375 - 132 : 375 + 132, 375 - 151 : 375 + 151]
    summits = inside == cv2.dilate(inside, np.ones((3, 3)))
    assert cv2.connectedComponents(summits.astype(np.uint8))[0] - 1 == 11
    # Full fill: but for the creases, every cell is curved as one of the lenslets.
    curvature = -cv2.Laplacian(inside, -1)[1:-1, 1:-1] / (2 * 10**2)
    assert (np.abs(curvature) > 1e-6).mean() > 0.999
    assert (np.abs(1e-3 / (0.41 * curvature) - 14.5) < 1.1).mean() > 0.95


def test_the_demo_models_psf_stays_as_it_was_trained():
    psf = mask_psf("rml", (150, 240))
    assert (psf.dtype, psf.shape) == (np.float32, (150, 240, 3))
    assert psf.sum(axis=(0, 1), dtype=float) == pytest.approx(1)
    assert np.unravel_index(psf[..., 1].argmax(), (150, 240)) == (73, 89)
    assert psf[..., 1].max() == pytest.approx(0.1589, rel=0.01)


def test_the_optimised_layout_beats_the_best_of_1000_random_ones():
    """The quick model picks the random layouts worth propagating; the benchmark tries them all."""
    design, rng = make_design("rml"), np.random.default_rng(0)
    problem = design.problem
    layouts = [problem.random_layout(rng) for _ in range(1000)]
    layouts.sort(key=lambda layout: problem.side_lobe(layout, problem.cover(layout)[0]))
    best_random = min(design.placed(layout).side_lobe() for layout in layouts[:8])
    assert design.side_lobe() < best_random
    assert design.placed(problem.optimise(rng, 3000)).side_lobe() < best_random


def test_lenslets_reconstruct_3_db_better_than_the_diffuser_in_equal_light():
    rng, middle = np.random.default_rng(0), np.s_[25:125, 70:170]
    scenes = np.zeros((4, 150, 240, 3), np.float32)
    for scene in scenes:
        scene[middle] = draw_scene((100, 100), rng)
    scores = {}
    for kind in "rml", "diffuser":
        psf = compute_psf(make_design(kind).build(), (150, 240), wavelengths_nm=[532])
        camera, solve = Convolution(psf), unlens.Wiener(psf)
        captures = [rng.poisson(4096 * camera(scene).clip(0)) / 4096 for scene in scenes]
        pairs = zip(map(solve, captures), scenes, strict=True)
        scores[kind] = np.mean([psnr(got[middle].clip(0, 1), true[middle]) for got, true in pairs])
    assert scores["rml"] > scores["diffuser"] + 3


@pytest.mark.parametrize("sensor", SENSORS)
def test_the_preset_scales_to_each_sensor_and_stays_in_focus(sensor):
    light = light_on_sensor(make_design("rml", sensor).build(), 532, SENSORS[sensor].working_shape)
    assert light.sum() > 0.995
    assert np.sort(light, axis=None)[-light.size // 100 :].sum() > 0.85


def test_a_diffuser_spreads_light_as_far_as_it_is_told():
    mask = make_design("diffuser", spread_degrees=1, refractive_index=1.5).build()
    deflection = np.diff(mask.cells, axis=0).std() / mask.pitch_um * 0.5
    assert np.degrees(deflection) * 2.355 == pytest.approx(1, rel=0.1)


def test_a_phase_contour_mask_is_one_wave_deep_and_draws_thin_lines():
    mask = make_design("phase-contour", aperture_width_mm=1.2, aperture_height_mm=1.2).build()
    assert mask.cells.max() == pytest.approx(0.532 / 0.41, rel=0.01)
    lit = light_on_sensor(mask, 532, (600, 960))[225:375, 405:555]
    assert np.sort(lit, axis=None)[-lit.size // 5 :].sum() > 0.7 * lit.sum()


@pytest.mark.parametrize("prime", [13, 19, 61])
def test_a_mura_and_its_decoder_correlate_to_one_spike(prime):
    code = mura(prime).astype(float)
    decoder = 2 * code - 1
    decoder[0, 0] = 1
    correlation = np.fft.ifft2(np.fft.fft2(code) * np.fft.fft2(decoder).conj()).real
    assert correlation[0, 0] == pytest.approx((prime**2 - 1) / 2)
    assert np.abs(correlation.ravel()[1:]).max() < 1e-6


@pytest.mark.parametrize("bits", range(3, 12))
def test_a_maximum_length_sequence_is_unlike_all_its_shifts(bits):
    signs = 2.0 * maximum_length_sequence(bits) - 1
    correlation = np.fft.ifft(np.abs(np.fft.fft(signs)) ** 2).real
    assert correlation == pytest.approx([2**bits - 1] + [-1] * (2**bits - 2))
