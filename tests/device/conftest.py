from contextlib import ExitStack

import numpy as np
import pytest

from tests.device.rigs import Api, Cable
from unlens.imaging.resize import resize
from unlens.optics.designs import mask_psf
from unlens_device.appliance import Appliance
from unlens_device.equipment import Given
from unlens_device.simulation.scenes import balloons
from unlens_device.web.app import create_app


@pytest.fixture(scope="session")
def psf():
    return mask_psf("rml", (150, 240))


@pytest.fixture(scope="session")
def small_psf_file(psf, tmp_path_factory):
    path = tmp_path_factory.mktemp("psf") / "psf.npy"
    np.save(path, resize(psf, (50, 80)))
    return path


@pytest.fixture(autouse=True)
def stale_after(monkeypatch):
    """A busy machine must not make a picture stale. Tests that want one call this."""

    def stale_after(seconds):
        monkeypatch.setattr("unlens_device.live.pipeline.STALE_AFTER_S", seconds)

    stale_after(600)
    return stale_after


@pytest.fixture
def cable(monkeypatch):
    cable = Cable()
    monkeypatch.setattr("unlens_device.equipment.open_camera", cable.open)
    monkeypatch.setattr("unlens_device.appliance.find_cameras", list)
    return cable


@pytest.fixture
def start(tmp_path):
    """Starts an appliance, which runs until the test ends."""
    with ExitStack() as running:

        def start(given, state=tmp_path / "state", **options):
            appliance = running.enter_context(Appliance(state, given, **options))
            appliance.worker.wait_for_first_attempt()
            return appliance

        start.stop_all = running.close
        yield start


@pytest.fixture
def device(start, cable, small_psf_file):
    """A small simulated camera that looks at a still picture."""
    appliance = start(Given("sim", (small_psf_file,)))
    appliance.change_settings({"method": "wiener"})
    appliance.bench.show_photo(balloons(3))
    return appliance


@pytest.fixture
def api(device):
    api = Api(create_app(device, sign_in=False))
    api.wait_for(method="wiener")
    api.fresh_picture()
    return api
