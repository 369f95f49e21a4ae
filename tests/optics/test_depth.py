"""Refocusing, on a simulated scene at two depths and on a real stack."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import unlens
from unlens.optics.depth import FocalStack
from unlens.optics.designs import make_design
from unlens.optics.propagate import compute_psf

SHAPE = 100, 160
LEFT, RIGHT = np.s_[35:65, 45:75], np.s_[35:65, 85:115]


def likeness(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.fixture(scope="module")
def psfs():
    """At even steps of magnification."""
    mask = make_design("diffuser", aperture_width_mm=3, aperture_height_mm=2).build()
    return [
        compute_psf(replace(mask, source_mm=4.5 / zoom), SHAPE, wavelengths_nm=[532])
        for zoom in (0.16, 0.09, 0.02)
    ]


@pytest.fixture
def files(psfs, tmp_path):
    """Specks on the left at the nearest distance, and on the right at the furthest."""
    specks = np.random.default_rng(0).random((30, 30, 1)) > 0.93
    near, far = np.zeros((2, *SHAPE, 3), np.float32)
    near[LEFT], far[RIGHT] = specks, specks[::-1]
    np.save(
        tmp_path / "capture.npy", unlens.simulate(near, psfs[0]) + unlens.simulate(far, psfs[2])
    )
    for distance, psf in zip((28, 50, 225), psfs, strict=True):
        np.save(tmp_path / f"psf-{distance}.npy", psf)
    return near, far


def test_a_psf_between_two_is_the_one_that_would_be_measured_there(psfs):
    near, middle, far = psfs
    assert likeness(FocalStack([near, far]).psf(0.5), middle) > 0.95 > likeness(near + far, middle)


def test_a_source_that_strayed_from_the_axis_is_followed(psfs):
    near, middle, far = (np.roll(psf, (2 * n, -3 * n), (0, 1)) for n, psf in enumerate(psfs))
    assert likeness(FocalStack([near, far]).psf(0.5), middle) > 0.95


@pytest.mark.parametrize("method", ["wiener", "volume"])
def test_each_object_is_sharp_at_its_own_depth(files, unlens_cli, tmp_path, method):
    near, far = files
    options = "--method", method, "--format", "npy", "--json", "-o", tmp_path / "out"
    result = unlens_cli("refocus", tmp_path / "capture.npy", "--psf", tmp_path, *options)
    report = json.loads(result.stdout)
    first, _, last = (np.load(plane["file"]) for plane in report["planes"])
    assert likeness(first[LEFT], near[LEFT]) > likeness(last[LEFT], near[LEFT]) + 0.3
    assert likeness(last[RIGHT], far[RIGHT]) > likeness(first[RIGHT], far[RIGHT]) + 0.3
    merged = np.load(report["all_in_focus"])
    assert likeness(merged, near + far) > max(likeness(p, near + far) for p in (first, last))
    depth = np.load(report["depth"])
    assert np.median(depth[LEFT]) < 0.3 < 1.7 < np.median(depth[RIGHT])
    if method == "volume":
        assert first[LEFT].sum() > 3 * last[LEFT].sum()


def test_one_psf_or_a_psf_of_another_camera_is_refused(files, unlens_cli, tmp_path):
    np.save(square := tmp_path / "square.npy", np.pad([[1.0]], 30))
    words = "refocus", tmp_path / "capture.npy", "-o", tmp_path / "out", tmp_path / "psf-50.npy"
    assert "two or more distances" in unlens_cli(*words).stderr
    assert f"{square}: The capture is 100×160" in unlens_cli(*words, square).stderr
    assert not (tmp_path / "out").exists()


def test_only_the_rest_of_an_earlier_stack_is_removed(files, unlens_cli, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "plane-080.png").write_bytes(b"the user's own")
    for planes in 4, 2:
        unlens_cli("refocus", tmp_path / "capture.npy", tmp_path, "--planes", planes, "-o", out)
    assert sorted(path.stem[6:] for path in out.glob("plane-*")) == ["000", "001", "080"]


def test_real_psfs_predict_the_one_left_out(real_data):
    folder = real_data / "diffusercam-depth-stack"
    near, middle, far = (unlens.read_psf(folder / f"psf{n}.tiff") for n in (16, 24, 32))
    assert likeness(FocalStack([near, far]).psf(0.5), middle) > 0.95


def test_the_real_tilted_target_recedes_from_right_to_left(real_data, unlens_cli, tmp_path):
    folder = real_data / "diffusercam-depth-stack"
    inputs = folder / "example_raw.png", *sorted(folder.glob("psf*"))
    unlens_cli("refocus", *inputs, "--black-level", 100, "--format", "npy", "-o", tmp_path)
    across = np.median(np.load(tmp_path / "depth.npy")[115:185], axis=0)[[137, 158, 178, 198]]
    assert across == pytest.approx([3, 2, 1, 0], abs=0.5)
    assert cv2.imread(str(tmp_path / "sheet.png")) is not None
