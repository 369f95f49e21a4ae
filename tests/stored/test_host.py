"""What a host keeps, as version 0.1.0 wrote it for a simulated rig.

Never write these files again: add a new format's beside them. To keep them small, the overlay was
shrunk, `checks.npz` was rounded and compressed, and the dataset lacks its copy of the calibration.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from unlens.datasets.store import Dataset
from unlens.formats import read_record
from unlens_host.calibration.expectation import light_of
from unlens_host.calibration.storing import stored_calibration, summary
from unlens_host.collection.checks import FrameChecker
from unlens_host.collection.run import estimate_for
from unlens_host.dashboard.report import report_of
from unlens_host.dashboard.shelf import Shelf
from unlens_host.fleet.pulling import RECORD, Pulled
from unlens_host.fleet.roster import Roster
from unlens_host.plan import load_plan
from unlens_host.training.runs import Runs


@pytest.fixture
def home(tmp_path):
    home = shutil.copytree(Path(__file__).with_name("host"), tmp_path / "host")
    shutil.copytree(home / "plan.calibration", home / "dataset/calibration")
    return home


def test_the_plan_finds_its_calibration_which_still_judges_frames(home):
    plan = load_plan(home / "plan.yaml")
    assert (plan.lensless, plan.lens, plan.splits.test) == (["rml"], "lens", "10%")
    calibration, dataset = stored_calibration(plan), Dataset(home / "dataset")
    assert all(line in plan.path.read_text() for line in summary(calibration.findings)[1:3])
    assert calibration.reference("lens")[0].shape == (80, 128, 3)

    checker = FrameChecker(calibration, plan.checks)
    white = checker.predict(light_of(np.full((32, 32, 3), 255, np.uint8), calibration.tone_curve))
    for name in plan.cameras:
        frame = dataset.frame(dataset.index[0], name)
        assert name in checker.problem({name: frame}, white, [], {})


def test_the_collection_can_be_resumed_and_reported(home):
    plan = load_plan(home / "plan.yaml").with_photos(None, 5)
    assert estimate_for(plan, home / "dataset").samples == 4
    assert [run["outcome"] for run in report_of(Shelf(home), "dataset")["runs"]] == ["finished"]


def test_paired_devices_stay_paired(home):
    roster = Roster(home / "config")
    assert {name: device.user for name, device in roster.devices().items()} == {
        "booth.local": "unlens",
        "10.0.0.7:2222": "zoe",
    }
    assert roster.find("booth")[1].host_key.startswith("ssh-ed25519 AAAA")


def test_a_stopped_training_run_keeps_its_order(home):
    (run,) = Runs(Shelf(home), Roster(home / "config")).all()
    order = run.record.order
    assert (run.describe()["state"], order.device, order.minutes) == ("stopped", "booth.local", 10)
    assert read_record(Pulled, run.pulled / RECORD).mode.sensor == "imx477"
