import json

import numpy as np
import pytest

from tests.host.trials import SMALL, alignment_errors, simulated, write_plan
from unlens.datasets import open_pairs
from unlens.datasets.store import Dataset
from unlens.imaging.psf import read_psf
from unlens.imaging.read import read_photo
from unlens.imaging.view import cropped
from unlens.recon.wiener import Wiener
from unlens_device.jobs import Job
from unlens_host.calibration.locate import CalibrationError, Pattern
from unlens_host.calibration.monitor import gamma_of
from unlens_host.calibration.result import Calibration
from unlens_host.calibration.run import calibrate
from unlens_host.calibration.storing import stored_calibration
from unlens_host.plan import load_plan
from unlens_host.simulator.rig import SimulatedRig

ONE_CAMERA = {
    "copies": {"left": None},
    "cameras": {"diffuser": None, "lens": None},
    "monitor": {"settle_ms": 45},
}


@pytest.mark.parametrize("camera", ["rml", "diffuser"])
def test_alignment_finds_the_hidden_truth(calibrated, camera):
    assert alignment_errors(calibrated.world, calibrated.findings, camera).max() < 0.2
    assert calibrated.findings.cameras[camera].error_px < 0.2


def test_the_monitors_lag_and_gamma_are_found(calibrated):
    monitor, findings = calibrated.world.monitor, calibrated.findings
    assert findings.settle_ms > 0.9 * 1000 * monitor.settle_s
    assert gamma_of(findings.tone_curve) == pytest.approx(monitor.gamma, abs=0.04)


def test_each_copy_is_put_where_its_lensless_camera_looks(calibrated):
    for camera, copy in ("rml", "right"), ("diffuser", "left"):
        box = calibrated.findings.copies[copy]
        assert np.abs(box.centre - calibrated.world.optics(camera).aim).max() < 0.12 * box.height
    assert calibrated.findings.warnings == []


@pytest.mark.parametrize("camera", ["rml", "diffuser"])
def test_a_reconstruction_lands_on_its_target(collected, camera):
    pairs = open_pairs(collected / camera, split="train")
    _, measurement, target = pairs[0]
    picture = Wiener(read_psf(pairs.psf_file))(measurement)
    match = Pattern(cropped(target, pairs.view.crop)).find(cropped(picture, pairs.view.crop))
    assert np.linalg.norm(match.shift) < 0.4
    assert match.likeness > 0.5


def test_the_plan_keeps_its_text_and_learns_of_its_calibration(home):
    text = (home / "plan.yaml").read_text()
    assert "aligned within" in text
    (home / "copy.yaml").write_text(text.replace("count: 12", "count: 5"))
    assert stored_calibration(load_plan(home / "copy.yaml"))
    (home / "copy.yaml").write_text(text.replace("bit_depth: 12", "bit_depth: 10"))
    assert stored_calibration(load_plan(home / "copy.yaml")) is None


def test_with_no_lens_the_displayed_picture_is_the_target(unlens_cli, home):
    photos = {"photos": {"folder": "photos", "aspect": 1.333}}
    plan = write_plan(home / "one.yaml", SMALL, ONE_CAMERA, photos, {"bit_depth": 8})
    done = unlens_cli("collect", home / "one.yaml", "-o", home / "set", "--count", 3, "--json")
    assert json.loads(done.stdout)["samples"] == 3

    findings = Calibration.load(home / "one.calibration").findings
    assert alignment_errors(SimulatedRig(plan), findings, "rml").max() < 0.2
    pairs = open_pairs(home / "set", split="test")
    shown, photo = pairs.view.render(pairs[0].target), read_photo(home / "photos/photo0.png")
    corner = shown[len(shown) // 12, shown.shape[1] // 8].astype(int)
    assert np.abs(corner - photo[8, 4]).max() < 20
    assert Dataset(home / "set").index[0].box == (6, 42, 0, 48)


def test_a_covered_camera_is_named(tmp_path):
    world, rig = simulated(write_plan(tmp_path / "plan.yaml", SMALL, ONE_CAMERA))
    world.monitor.brightness = 1e-9
    with rig, pytest.raises(CalibrationError, match="Camera rml sees little change"):
        calibrate(rig, Job("calibration"))


def test_a_copy_off_the_monitor_is_named(unlens_cli, tmp_path):
    place = {"copies": {"right": {"x": 500, "y": 0, "height": 100}}}
    write_plan(tmp_path / "plan.yaml", SMALL, ONE_CAMERA, place)
    result = unlens_cli("rig", "calibrate", tmp_path / "plan.yaml")
    assert result.exit_code == 1
    assert "copies.right reaches past the monitor" in result.stderr
