import shutil
from types import SimpleNamespace

import pytest

from tests.host.trials import SMALL, simulated, write_photos, write_plan
from unlens_device.jobs import Job
from unlens_host.calibration.storing import calibrate_into
from unlens_host.collection.run import collect
from unlens_host.plan import load_plan


@pytest.fixture(scope="session")
def calibrated(tmp_path_factory):
    """A small simulated rig, calibrated once. Tests copy its folder before they change anything."""
    home = tmp_path_factory.mktemp("rig")
    write_photos(home / "photos", 40)
    plan = write_plan(home / "plan.yaml", SMALL, {"photos": {"folder": "photos", "count": 12}})
    world, rig = simulated(plan)
    with rig:
        findings = calibrate_into(rig, Job("calibration")).findings
    return SimpleNamespace(home=home, world=world, findings=findings)


@pytest.fixture
def home(calibrated, tmp_path):
    return shutil.copytree(calibrated.home, tmp_path / "rig")


@pytest.fixture(scope="session")
def collected(calibrated, tmp_path_factory):
    """Twelve triples. Read only."""
    folder = tmp_path_factory.mktemp("collected") / "dataset"
    with simulated(load_plan(calibrated.home / "plan.yaml"))[1] as rig:
        collect(rig, folder, Job("collection"))
    return folder
