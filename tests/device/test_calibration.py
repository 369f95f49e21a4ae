"""PSF capture, its verdict, and the wizard's steps through the API."""

import io

import cv2
import numpy as np
import pytest

from tests.device.rigs import Api, until
from unlens.imaging.psf import read_psf, remove_background
from unlens.imaging.raw import develop
from unlens.imaging.resize import resize
from unlens.imaging.write import encode_npy, encode_png
from unlens_device.calibration.capture import capture_psf
from unlens_device.calibration.store import CalibrationStore
from unlens_device.calibration.verdict import is_usable, judge_psf
from unlens_device.cameras.base import Exposure
from unlens_device.cameras.sim import BenchCamera
from unlens_device.equipment import Given
from unlens_device.simulation.bench import Arrangement
from unlens_device.web.app import create_app


def bench_with_point(psf, **mistakes):
    camera = BenchCamera(psf, seed=1)
    camera.bench.arrangement = Arrangement(**{"subject": "point", **mistakes})
    camera.exposure_range_us = 20, 20_000
    return camera


def verdict_of(camera):
    capture = capture_psf(camera, camera.bench.shape)
    return [finding.code for finding in judge_psf(capture.psf, capture.clipped)]


@pytest.mark.parametrize(
    ("mistakes", "expected"),
    [
        ({}, []),
        ({"misaim": 0.7}, ["cut-off"]),
        ({"defocus": 0.5}, ["out-of-focus"]),
        ({"room_light": 0.2}, ["stray-light"]),
        ({"subject": "covered"}, ["blank"]),
    ],
)
def test_the_verdict_names_the_mistake(psf, mistakes, expected):
    assert verdict_of(bench_with_point(psf, **mistakes)) == expected


def test_a_source_too_bright_for_the_shortest_exposure_is_called_saturated(psf):
    camera = bench_with_point(psf)
    camera.exposure_range_us = 60_000, 60_000
    assert verdict_of(camera) == ["saturated"]


@pytest.mark.parametrize(
    "name",
    [
        "dlmd/psf.png",
        "diffusercam-tutorial/psf_sample.tif",
        "pi-hobby-tape/psf_0.jpg",
        "pld-from-figures/rml/psf.png",
        "pld-from-figures/diffuser/psf.png",
    ],
)
def test_published_psfs_pass_and_fail_once_spoilt(real_data, name):
    psf = read_psf(real_data / name)
    psf = resize(psf, (240 * psf.shape[0] // psf.shape[1], 240))
    shifted = np.pad(psf, [(0, 0), (90, 0), (0, 0)])[:, :240]
    spoilt = {
        "cut-off": shifted,
        "out-of-focus": cv2.GaussianBlur(psf, (0, 0), 3),
        "stray-light": psf + 2 * psf.mean(),
    }
    assert judge_psf(psf / psf.max()) == []
    for code, capture in spoilt.items():
        assert code in [finding.code for finding in judge_psf(capture / capture.max())]


def test_an_even_glow_is_called_stray_light_and_cannot_be_kept():
    glow = np.full((50, 80, 3), 0.7, np.float32)
    assert [finding.code for finding in judge_psf(glow)] == ["stray-light"]
    assert not is_usable(glow, judge_psf(glow))


def test_bracketing_measures_the_faint_parts_far_better_than_one_frame(psf):
    camera = bench_with_point(psf)
    camera.exposure_range_us = 20, 100_000
    merged = capture_psf(camera, camera.bench.shape)
    truth = camera.bench(0) * merged.exposure.exposure_us / 10_000
    camera.configure(merged.exposure)
    single = develop(camera.capture(1), camera.bench.shape)
    faint = truth < 0.01
    assert np.std((merged.psf - truth)[faint]) < np.std((single - truth)[faint]) / 6
    assert np.abs(merged.psf - truth).max() < 0.01


def test_the_wizard_finds_the_mask_and_stores_what_was_locked(api, device, tmp_path):
    """Field report 7: exposure, gain and the driver's linear settings stay with the data."""
    api("POST", "calibration", status=409)
    api("PATCH", "simulator", {"subject": "point"})
    assert len(api("POST", "calibration/aim")["histogram"]) == 64
    found = api.finish(api("POST", "calibration/exposure"))
    assert found["peak"] == pytest.approx(0.8, abs=0.06)
    assert "Cover the mask" in api.finish(api("POST", "calibration/dark"), "failed")
    api("PATCH", "simulator", {"subject": "covered"})
    api.finish(api("POST", "calibration/dark"))
    api("PATCH", "simulator", {"subject": "point"})
    assert api.finish(api("POST", "calibration/psf"))["usable"]
    api("POST", "calibration")

    record, measured, dark = CalibrationStore(device.state / "calibration").load(device.worker.mode)
    assert np.abs(measured - remove_background(device.bench.psf)).sum() / 3 < 0.02
    assert np.abs(dark).max() < 0.002
    assert record.camera_settings == {"BalanceWhiteAuto": "Off"}
    assert record.exposure.exposure_us == pytest.approx(found["exposure_us"], rel=0.1)
    assert np.array_equal(device.optics().dark, dark)


def upload(api, data, status=None):
    form = {"file": (io.BytesIO(data), "my psf.png")}
    return api("POST", "calibration/upload", data=form, status=status)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (encode_png(np.zeros((50, 80), np.uint8)), "blank"),
        (encode_png(np.full((50, 80), 255, np.uint8)), "saturated"),
        (encode_png(np.eye(64, dtype=np.uint8) * 200), "64×64"),
    ],
    ids=["empty", "blank", "saturated", "other-shape"],
)
def test_a_bad_upload_names_the_file_and_the_cause(api, data, cause):
    message = upload(api, data, status=400)["error"]
    assert message.startswith("my psf.png: ") and cause in message and "/" not in message


def replay_of(folder, shape):
    folder.mkdir(exist_ok=True)
    (folder / "a.png").write_bytes(encode_png(np.full(shape, 90, np.uint8)))
    return Given(f"replay:{folder}")


def test_a_calibration_outlasts_a_restart_but_never_serves_another_mode(
    start, tmp_path, small_psf_file
):
    def run(shape):
        start.stop_all()
        return Api(create_app(start(replay_of(tmp_path / "frames", shape)), sign_in=False))

    api = run((50, 80))
    assert "no calibration" in api("GET", "status")["problem"]
    assert until(lambda: api("GET", "raw").data)
    assert upload(api, encode_npy(np.load(small_psf_file)))["usable"]
    api("POST", "calibration")
    api.wait_for(live=True)

    binned = run((100, 160))
    assert "another sensor mode" in binned("GET", "status")["problem"]
    assert binned("GET", "live").status_code == 204
    run((50, 80)).wait_for(live=True)


def test_a_manual_exposure_comes_back_after_a_calibration_step(api, device):
    held = Exposure(exposure_us=1234, gain=2)
    api("PATCH", "settings", {"exposure": held.model_dump()})
    api.wait_for(exposure=held.model_dump())
    assert api.finish(api("POST", "calibration/exposure"))["exposure_us"] != 1234
    until(lambda: device.worker.newest_frame().exposure_us == 1234)
