"""The live picture: its routes, its settings, and what happens when the camera goes away."""

import io
from types import SimpleNamespace

import numpy as np
import pytest

from tests.device.rigs import Api, decode, until
from unlens.imaging.forward import simulate
from unlens.imaging.metrics import psnr
from unlens.imaging.raw import develop
from unlens.imaging.read import decode_frame
from unlens.imaging.resize import resize
from unlens.imaging.view import View
from unlens.imaging.write import encode_png
from unlens_device.cameras.base import SensorMode
from unlens_device.equipment import Given
from unlens_device.live.developer import Optics
from unlens_device.live.sizing import Sizer
from unlens_device.settings import Settings
from unlens_device.simulation.scenes import SCENES, balloons
from unlens_device.web.app import create_app


def likeness(picture, scene):
    return np.corrcoef(picture.ravel(), scene.ravel())[0, 1]


def test_live_gives_numbered_pictures_of_the_scene(api, device):
    first = api("GET", "live?after=0")
    number = int(first.headers["X-Frame"])
    second = until(lambda: (reply := api("GET", f"live?after={number}")).data and reply)
    assert (first.mimetype, int(second.headers["X-Frame"]) > number) == ("image/jpeg", True)
    scene = device.bench.scene(0)
    assert (
        likeness(decode(second.data), scene) > 0.9 > likeness(decode(api("GET", "raw").data), scene)
    )
    assert api("GET", "live?after=999999").status_code == 204
    api("GET", "live?after=soon", status=400)


@pytest.mark.parametrize("method", ["any-psf", "refined", "admm"])
def test_the_method_can_be_switched(api, device, method):
    api("PATCH", "settings", {"method": method})
    api.wait_for(method=method)
    assert likeness(api.fresh_picture(), device.bench.scene(0)) > 0.8


def test_strength_smooths(api):
    def roughness(strength):
        api("PATCH", "settings", {"strength": strength})
        api.fresh_picture()
        api.wait_for(preparing=False)
        return np.abs(np.diff(api.fresh_picture().astype(int), axis=1)).mean()

    assert roughness(100) < 0.8 * roughness(0.1)


def test_turning_and_mirroring(api):
    upright = api.fresh_picture()
    api("PATCH", "settings", {"quarter_turns": 1, "mirror": True})
    assert likeness(api.fresh_picture(), upright.transpose(1, 0, 2)) > 0.97


def test_zoom_keeps_the_middle(api):
    whole = api.fresh_picture()
    api("PATCH", "settings", {"zoom": 2})
    assert likeness(api.fresh_picture(), whole[12:38, 20:60]) > 0.95


def test_white_balance_makes_a_tinted_card_grey(api, device):
    device.bench.show_photo(np.full((50, 80, 3), (200, 140, 90), np.uint8))
    api.fresh_picture()
    api("POST", "white-balance")
    colour = api.fresh_picture()[15:35, 25:55].mean(axis=(0, 1))
    assert np.ptp(colour) < 0.04 * colour.mean()


def test_ambient_light_is_subtracted_at_any_exposure(api):
    def score():
        api.fresh_picture()
        return api("GET", "simulator")["psnr"]

    clean = score()
    api("PATCH", "settings", {"subtract_ambient": True}, status=400)
    api("PATCH", "simulator", {"room_light": 1, "subject": "nothing"})
    api.finish(api("POST", "ambient"))
    api("PATCH", "settings", {"exposure": {"exposure_us": 6000}})
    api("PATCH", "simulator", {"subject": "photo"})
    assert score() > clean - 1.5
    api("PATCH", "settings", {"subtract_ambient": False})
    assert score() < clean - 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"strenght": 2}, "strenght"),
        ({"strength": -1}, "strength"),
        ({"exposure": {"exposure_us": 10**9}}, "at most 4 s"),
        ({"camera": "replay:/"}, "camera"),
        ([1], "an object"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(api, changes, cause):
    before = api("GET", "settings")
    assert cause in api("PATCH", "settings", changes, status=400)["error"]
    assert api("GET", "settings") == before


def test_a_dropped_photo_stays_red_in_the_picture(api):
    """Field report 5, for the simulated camera."""
    red = encode_png(np.full((300, 200, 3), (220, 30, 30), np.uint8))
    api("POST", "simulator/photo", data={"file": (io.BytesIO(red), "red.png")})
    for picture in api.fresh_picture(), decode(api("GET", "raw").data):
        assert picture[..., 0].mean() > 4 * picture[..., 2].mean()
    junk = {"file": (io.BytesIO(b"words"), "notes.txt")}
    assert "notes.txt" in api("POST", "simulator/photo", data=junk, status=400)["error"]


def test_a_rig_gets_fresh_raw_frames_at_the_exposure_it_asks_for(api, device):
    def level(exposure_us):
        reply = api("POST", "camera/capture", {"exposure_us": exposure_us, "gain": 1})
        frame = decode_frame(reply.data)
        assert reply.headers["X-Exposure-Us"] == str(exposure_us)
        assert SensorMode(**api("GET", "camera")["mode"]).describes(frame)
        return develop(frame).mean()

    assert level(8000) == pytest.approx(4 * level(2000), rel=0.01)
    api("PATCH", "simulator", {"subject": "nothing"})
    assert abs(level(8000)) < 0.001


def test_an_unplugged_camera_is_marked_stale_and_comes_back_as_it_was(api, cable, stale_after):
    """Field report 22."""
    held = {"exposure_us": 4321, "gain": 1.5}
    api("PATCH", "settings", {"exposure": held})
    api.wait_for(exposure=held)
    cable.plugged = False
    api.wait_for(camera_ok=False)
    stale_after(0.5)
    assert "unplugged" in api.wait_for(live=False)["problem"]
    assert int(api("GET", "live").headers["X-Fresh-Ms"]) <= 0
    api("POST", "snapshots", status=409)
    api("POST", "camera/capture", status=503)
    cable.plugged = True
    stale_after(600)
    api.wait_for(live=True, problem=None)
    assert cable.camera.capture(1).exposure_us == 4321


def test_a_frozen_camera_is_opened_again(api, cable):
    cable.camera.frozen.set()
    until(lambda: cable.opened == 2)
    assert api.fresh_picture().any()


def test_a_bumped_mask_is_noticed_and_a_new_calibration_takes_over(start, cable, monkeypatch):
    monkeypatch.setattr("unlens_device.live.fit.INTERVAL_S", 0)
    device = start(Given("sim"))
    api = Api(create_app(device, sign_in=False))
    api("PATCH", "settings", {"method": "learned"})
    for draw in SCENES:
        device.bench.show_photo(draw(3))
        api.fresh_picture()
        assert api("GET", "status")["warning"] is None
    api("PATCH", "simulator", {"mask_turn": 10})
    assert "bumped" in until(lambda: api("GET", "status")["warning"])
    assert "Calibration" in [check["name"] for check in api("GET", "doctor")]

    api("PATCH", "simulator", {"subject": "point"})
    api.finish(api("POST", "calibration/psf"))
    api("POST", "calibration")
    api("PATCH", "simulator", {"subject": "photo"})
    api.wait_for(method="any-psf", warning=None)
    assert likeness(api.fresh_picture(), device.bench.scene(0)) > 0.9


def test_only_a_listed_camera_can_be_chosen(api, tmp_path):
    api("PUT", "camera", {"spec": f"replay:{tmp_path}"}, status=400)
    assert api("PUT", "camera", {"spec": "sim"})["spec"] == "sim"


def test_with_no_camera_the_simulator_stands_in_only_when_chosen(
    start, cable, monkeypatch, small_psf_file
):
    monkeypatch.setattr("unlens_device.equipment.find_cameras", list)
    api = Api(create_app(start(Given(None, (small_psf_file,))), sign_in=False))
    assert "No camera was found" in api("GET", "status")["problem"]
    api("PUT", "camera", {"spec": "sim"})
    api.wait_for(live=True)
    start.stop_all()
    assert start(Given(None, (small_psf_file,))).bench


@pytest.mark.parametrize("seconds_per_megapixel", [0.1, 2, 12])
def test_a_slow_board_gets_the_largest_size_that_holds_ten_frames_a_second(seconds_per_megapixel):
    mode = SensorMode(sensor="hq", height=1520, width=2028, bit_depth=12, bayer="BGGR")
    optics, sizer = Optics(mode, np.empty((760, 1014, 3), np.float32), View()), Sizer()
    first = sizer.recipe(optics, Settings())
    for _ in range(30):
        recipe = sizer.recipe(optics, Settings())
        cost_s = 0.02 + seconds_per_megapixel * np.prod(recipe.shape) / 1e6
        sizer.record(recipe, cost_s)
    assert cost_s < 0.1
    assert recipe == first or cost_s > 0.05


def test_a_model_too_slow_for_the_board_gives_way_unless_it_is_asked_for():
    model = SimpleNamespace(shape=(50, 80), working_shape=(50, 80))
    optics, sizer = Optics(None, np.empty((50, 80, 3)), View(), model=model), Sizer()
    for cost_s in 3, 0.01, 0.01, 0.01, 0.01:  # only its first run is slow
        sizer.record(sizer.recipe(optics, Settings()), cost_s)
    assert sizer.recipe(optics, Settings()).method == "learned"
    for _ in range(4):
        sizer.record(sizer.recipe(optics, Settings()), 0.2)
    assert sizer.recipe(optics, Settings()).method == "wiener"
    assert sizer.recipe(optics, Settings(method="learned")).method == "learned"


def test_the_focus_slider_finds_the_distance_of_the_scene(start, psf, tmp_path):
    near = resize(psf, (50, 80))
    far = resize(np.pad(near, [(3, 3), (5, 5), (0, 0)]), (50, 80))
    scene = resize(balloons(3), (50, 80)).astype(np.float32) / 255
    (frames := tmp_path / "frames").mkdir()
    for name, array in ("near", near), ("far", far), ("frames/a", simulate(scene, far)):
        np.save(tmp_path / name, array)
    device = start(Given(f"replay:{frames}", (tmp_path / "near.npy", tmp_path / "far.npy")))
    api = Api(create_app(device, sign_in=False))

    def score(focus):
        api("PATCH", "settings", {"focus": focus})
        until(lambda: (live := device.live.current()) and live.developer.recipe.focus == focus)
        return psnr(device.live.current().scene, scene)

    assert api("GET", "status")["focus_steps"] == 2
    assert score(1) > score(0) + 3
