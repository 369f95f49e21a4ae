"""The real drivers behind the whole appliance."""

import numpy as np
import pytest

from tests.device.rigs import Api, decode, until
from tests.hardware.benches import EMULATED_SERIAL, PATIENCE_S, BaslerBench, plain
from unlens_device.appliance import Appliance
from unlens_device.cameras.pi import PiCamera
from unlens_device.equipment import Given
from unlens_device.web.app import create_app

RED = (0.6, 0.1, 0.1)


@pytest.fixture
def serving(tmp_path):
    """An appliance whose mask is a pinhole, so that the sensor sees the scene itself."""

    def serve(spec, shape):
        pinhole = np.zeros((*shape, 3), np.float32)
        pinhole[shape[0] // 2, shape[1] // 2] = 1
        np.save(tmp_path / "psf.npy", pinhole)
        return Appliance(tmp_path / "state", Given(spec, (tmp_path / "psf.npy",)))

    return serve


def is_red(picture):
    red, green, blue = picture.mean(axis=(0, 1))
    return red > 1.5 * max(green, blue)


def assert_red_everywhere(appliance):
    api = Api(create_app(appliance, sign_in=False))
    until(lambda: is_red(api.fresh_picture()))
    assert is_red(decode(until(lambda: api("GET", "raw").data)))
    shot = api("POST", "snapshots", {})
    assert is_red(decode(api("GET", f"shots/{shot['id']}/picture.png").data))


def test_a_red_scene_stays_red_on_a_pi(pi_bench, serving):
    pi_bench.show(plain(RED))
    with serving("pi", (68, 91)) as appliance:
        assert_red_everywhere(appliance)


def test_a_red_scene_stays_red_on_a_basler(emulated_baslers, serving, tmp_path):
    with serving(f"basler:{EMULATED_SERIAL}", (65, 64)) as appliance:
        until(appliance.worker.frames.newest, PATIENCE_S)
        bench = BaslerBench(appliance.worker.camera, tmp_path)
        appliance.worker._ask(lambda: bench.show(plain(RED)))  # on the camera's own thread
        assert_red_everywhere(appliance)


def test_the_live_view_names_a_loose_ribbon_and_comes_back(pi_bench, serving, monkeypatch):
    monkeypatch.setattr("unlens_device.cameras.pi._SETTLE_TIMEOUT_S", 2)
    with serving("pi", (68, 91)) as appliance:
        api = Api(create_app(appliance, sign_in=False))
        api.wait_for(live=True)
        pi_bench.loosen_ribbon()
        until(lambda: "ribbon" in (api("GET", "status")["problem"] or ""))
        pi_bench.show(plain(RED))
        pi_bench.reseat_ribbon()
        assert is_red(api.fresh_picture())


def test_serving_by_hand_beside_the_service_says_how_to_stop_it(
    pi_bench, service, unlens_cli, tmp_path
):
    service()
    with PiCamera():
        result = unlens_cli("serve", "--camera", "pi", "--state", tmp_path, "--port", 0)
    assert result.exit_code == 1 and "sudo systemctl stop unlens" in result.stderr
