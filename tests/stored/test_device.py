"""A device's state folder as version 0.1.0 wrote it, for a simulated camera.

Never write these files again: add a new format's beside them. The secrets guard nothing.
"""

import io
import shutil
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.device.rigs import PASSWORD, Api, decode
from tests.fleet.rigs import StillCamera, showing
from unlens.imaging.read import read_frame
from unlens_device.appliance import Appliance
from unlens_device.cameras.base import SensorMode
from unlens_device.equipment import Given
from unlens_device.models import intake
from unlens_device.web.accounts import Accounts
from unlens_device.web.app import create_app


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(Path(__file__).with_name("device"), tmp_path / "state")


@pytest.fixture
def device(state, monkeypatch):
    class SameSensor(StillCamera):
        mode = SensorMode(sensor="imx477", height=60, width=96, bit_depth=12, bayer="RGGB")

        def read(self, timeout_s):
            time.sleep(0.1)
            return frame

    frame = read_frame(min(state.glob("gallery/*/raw/0000.png")))
    monkeypatch.setattr("unlens_device.live.pipeline.STALE_AFTER_S", 600)
    monkeypatch.setattr("unlens_device.equipment.open_camera", lambda *_, **__: SameSensor(10))
    with Appliance(state, Given()) as device:
        assert showing(device) == "wiener"
        yield device


def test_the_settings_and_the_calibration_are_as_they_were_left(device):
    assert device.settings.model_dump(exclude_defaults=True) == {
        "camera": "pi",
        "exposure": {"exposure_us": 8000, "gain": 1.5},
        "method": "wiener",
        "strength": 2,
        "subtract_ambient": True,
        "focus": 0.25,
        "zoom": 1.5,
        "quarter_turns": 1,
        "mirror": True,
        "white_balance": (1.2, 1, 0.9),
        "gamma": 1.4,
        "kiosk": True,
        "booth_title": "Zoë’s camera: no lens",
        "booth_saving": True,
    }
    optics = device.optics()
    assert optics.psf.shape == optics.dark.shape == optics.ambient.shape == (30, 48, 3)


def test_every_shot_opens_and_gives_its_picture_again(device):
    api = Api(create_app(device, sign_in=False))
    shots = api("GET", "shots")
    assert [(shot["kind"], shot["frames"], shot["name"], shot["note"]) for shot in shots] == [
        ("time-lapse", 2, "", ""),
        ("still", 1, "", ""),
        ("snapshot", 1, "Balloons", "Über den Hügeln"),
    ]
    for shot in shots:
        path, recipe = f"shots/{shot['id']}", shot["recipe"]
        with zipfile.ZipFile(io.BytesIO(api("GET", f"{path}/zip").data)) as archive:
            assert ("movie.webm" in archive.namelist()) == shot["has_movie"]
            before = decode(archive.read("picture.png"))
        same = {"method": recipe["method"], "strength": recipe["strength"]}
        api.finish(api("POST", f"{path}/reconstruct", same))
        with api("GET", f"{path}/picture.png") as reply:
            assert np.corrcoef(decode(reply.data).ravel(), before.ravel())[0, 1] > 0.95


def test_the_models_run_and_roll_back(device):
    device.change_settings({"method": None})
    assert showing(device) == "second"
    intake.rollback(device.state)
    assert showing(device) == "first"


def test_passwords_and_tokens_still_let_in(state):
    accounts = Accounts(state)
    assert not accounts.setup_code
    assert [accounts.check_password(name, PASSWORD).role for name in ("admin", "Zoë")] == [
        "admin",
        "viewer",
    ]
    assert accounts.check_token("unlens_stored-for-tests").role == "operator"
