"""Propagation and the scores, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlens.errors import InputError
from unlens.optics.designs import make_design
from unlens.optics.information import GaussianModel
from unlens.optics.mask import cell_centres
from unlens.optics.propagate import RGB_NM, compute_psf, light_on_sensor, propagate, transmit
from unlens.optics.quality import radial_mtf, side_lobe
from unlens.optics.sensors import Sensor

SMALL = {"aperture_width_mm": 0.8, "aperture_height_mm": 0.8}
MICROSCOPE = Sensor("fine pixels", (201, 201), 0.5)


def width_at_half(line):
    peak, half = line.argmax(), line.max() / 2
    falling, rising = line[peak:], line[peak::-1]
    return sum(
        np.interp(-half, -side[: (side < half).argmax() + 1], np.arange((side < half).argmax() + 1))
        for side in (falling, rising)
    )


@pytest.mark.parametrize("wavelength_um", [0.46, 0.61])
def test_a_round_lens_gives_the_airy_disc_at_its_focal_length(wavelength_um):
    focal_um, diameter_um, step_um, side = 16_000, 800, 1.5, 675
    lens = replace(make_design("lens", source_mm=1e12, **SMALL).build(), source_mm=np.inf)
    x = cell_centres(side, step_um)
    pupil = np.hypot(x, x[:, None]) <= diameter_um / 2
    field = transmit(lens, wavelength_um, (side, side), step_um) * pupil
    light = np.abs(propagate(field, step_um, wavelength_um, focal_um)) ** 2
    unit_um = wavelength_um * focal_um / diameter_um
    assert width_at_half(light[side // 2]) * step_um == pytest.approx(1.029 * unit_um, rel=0.01)
    within_first_ring = light[np.hypot(x, x[:, None]) < 1.22 * unit_um].sum() / light.sum()
    assert within_first_ring == pytest.approx(0.838, abs=0.005)


def test_a_square_lens_images_a_near_point_as_wide_as_each_colour_says():
    lens = make_design("lens", source_mm=60, **SMALL).build()
    psf = compute_psf(replace(lens, sensor=MICROSCOPE))
    for channel, wavelength_nm in enumerate(RGB_NM):
        assert np.unravel_index(psf[..., channel].argmax(), psf.shape[:2]) == (100, 100)
        expected_um = 0.886 * wavelength_nm / 1000 * 16 / 0.8
        assert width_at_half(psf[100, :, channel]) * 0.5 == pytest.approx(expected_um, rel=0.03)


def test_a_zone_plate_focuses_where_fresnel_says():
    plate = replace(make_design("zone-plate", feature_um=20, **SMALL).build(), source_mm=np.inf)
    focal_mm = 0.8 * 20 / 0.532
    peaks = [
        light_on_sensor(replace(plate, distance_mm=focal_mm * k, sensor=MICROSCOPE), 532, (25, 25))
        for k in (0.85, 1, 1.15)
    ]
    assert peaks[1].max() > 3 * max(peaks[0].max(), peaks[2].max())


@given(st.integers(0, 99), st.floats(-20_000, 20_000))
def test_free_space_conserves_energy_and_can_be_undone(seed, distance_um):
    field = np.random.default_rng(seed).normal(size=(30, 45, 2)).astype("f4").view("c8")[..., 0]
    moved = propagate(field, 2, 0.532, distance_um)
    assert np.linalg.norm(moved) == pytest.approx(np.linalg.norm(field), rel=1e-5)
    assert np.abs(propagate(moved, 2, 0.532, -distance_um) - field).max() < 1e-3


@pytest.mark.parametrize(
    ("kind", "passed", "lost"),
    [
        ("rml", 1, 0.003),
        ("diffuser", 1, 0.003),
        ("lens", 1, 0.003),
        ("zone-plate", np.pi / 8, 0.04),
    ],
)
def test_the_sensor_gets_all_the_light_that_the_mask_lets_through(kind, passed, lost):
    mask = make_design(kind, aperture_width_mm=1.6, aperture_height_mm=1.6).build()
    assert light_on_sensor(mask, 532, (75, 120)).sum() == pytest.approx(passed, rel=lost)


def test_a_near_source_magnifies_the_shadow():
    mask = make_design("mura", distance_mm=2, source_mm=4, **SMALL).build()
    light = light_on_sensor(replace(mask, cells=np.ones_like(mask.cells)), 532, (300, 480))
    row = light[150]
    assert (row > row[240] / 4).sum() * 13.8 == pytest.approx(800 * 1.5, rel=0.03)


@pytest.mark.parametrize(
    ("kind", "error"), [("rml", 0.01), ("diffuser", 0.01), ("mls", 0.03), ("phase-contour", 0.06)]
)
def test_sampling_twice_as_finely_changes_little(kind, error):
    mask = make_design(kind, aperture_width_mm=1.2, aperture_height_mm=1).build()
    usual, fine = (light_on_sensor(mask, 532, (300, 480), oversample) for oversample in (1, 2))
    assert np.linalg.norm(usual - fine) < error * np.linalg.norm(fine)


def test_a_psf_too_large_to_sample_is_refused():
    mask = make_design("lens", aperture_width_mm=7, aperture_height_mm=7, distance_mm=4).build()
    with pytest.raises(InputError, match="million samples"):
        compute_psf(mask)


def test_the_mtf_of_a_gaussian_spot_is_a_gaussian():
    y, x = np.ogrid[-60:60, -90:90]
    mtf = radial_mtf(np.exp(-(x**2 + y**2) / (2 * 2.0**2)).astype("f4"))
    assert mtf[0] == 1
    assert mtf == pytest.approx(np.exp(-2 * (np.pi * 2.0 * np.arange(61) / 120) ** 2), abs=0.006)


@pytest.mark.parametrize(("columns", "lobe"), [((0, 7, 14, 21), 3 / 4), ((0, 5, 20, 30), 1 / 4)])
def test_side_lobes_count_the_spots_that_one_shift_lays_on_each_other(columns, lobe):
    psf = np.zeros((32, 40), "f4")
    psf[16, list(columns)] = 1
    assert side_lobe(psf) == pytest.approx(lobe, abs=1e-4)


def test_the_information_of_a_gaussian_source_is_shannons():
    rng = np.random.default_rng(0)
    deviations = 3000 / np.arange(1, 1025)
    axes = np.linalg.qr(rng.normal(size=(1024, 1024)))[0].astype("f4")
    patches = (rng.standard_normal((10_000, 1024), "f4") * deviations.astype("f4")) @ axes + 2000
    model = GaussianModel(patches[:8000], patches[8000:])
    for noise, bit_depth, variance in [(1, None, 1), (20, None, 400), (5, 4, 25 + 256**2 / 12)]:
        known = np.mean(np.log2(1 + deviations**2 / variance)) / 2
        assert 0.998 * known < model.bits(noise, bit_depth) < 1.03 * known  # an upper bound
