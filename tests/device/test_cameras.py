"""The simulated and replay cameras, and automatic exposure."""

from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlens.errors import CameraError, InputError
from unlens.imaging.raw import develop
from unlens.imaging.write import encode_png
from unlens_device.cameras import open_camera
from unlens_device.cameras.base import Exposure
from unlens_device.cameras.replay import ReplayCamera
from unlens_device.cameras.sensor import SimulatedSensor
from unlens_device.cameras.sim import SimulatedCamera
from unlens_device.exposure import brightness, find_exposure, next_live_exposure
from unlens_device.simulation.scenes import SCENE_S, SCENES, moving_scene

TEN_MS = Exposure(exposure_us=10_000)


def even(level, shape=(100, 120)):
    return np.full((*shape, 3), level, np.float32)


@pytest.mark.parametrize("bayer", ["RGGB", "BGGR", "GRBG", "GBRG"])
def test_a_red_scene_stays_red_through_any_mosaic(bayer):
    frame = SimulatedSensor((100, 120), bayer=bayer, seed=0).expose(even((0.6, 0.2, 0.1)), TEN_MS)
    assert develop(frame, (50, 60)).mean(axis=(0, 1)) == pytest.approx((0.6, 0.2, 0.1), abs=0.002)


def test_counts_follow_the_exposure_until_they_saturate():
    sensor = SimulatedSensor((100, 120), seed=0)
    for time_us, gain, level in (5000, 1, 0.1), (5000, 4, 0.4), (40_000, 1, 0.8), (90_000, 1, 1):
        frame = sensor.expose(even(0.2), Exposure(exposure_us=time_us, gain=gain))
        assert develop(frame).mean() == pytest.approx(level, rel=0.01)
    assert (frame.pixels == 4095).all()


def test_noise_is_shot_noise_and_new_in_each_frame():
    sensor = SimulatedSensor((100, 120), full_well=10_000, seed=0)
    for level in 0.05, 0.8:
        first, second = (sensor.expose(even(level), TEN_MS).pixels.astype(float) for _ in range(2))
        noise = np.std(first - second) / np.sqrt(2) / (4095 - 64)
        assert noise == pytest.approx(np.sqrt(level / 10_000), rel=0.05)


def test_the_scenes_move_and_never_jump():
    for time_s in np.arange(0, SCENE_S * len(SCENES) + 1, 0.25):
        change = np.abs(moving_scene(time_s).astype(int) - moving_scene(time_s - 0.02)).mean()
        assert 0 < change < 8


@given(st.floats(-0.5, 2.2))
def test_automatic_exposure_finds_the_target_in_any_light(log_light):
    light = even(10**log_light, (20, 20))
    camera = SimulatedCamera(SimulatedSensor((20, 20), seed=0), lambda _: light)
    find_exposure(camera)
    assert brightness(camera.capture(1)) == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("level", [0.004, 0.1, 30])
def test_live_exposure_settles_on_a_sensor_that_applies_changes_late(level):
    sensor = SimulatedSensor((40, 40), seed=0)
    camera, on_their_way, levels = SimulatedCamera(sensor, None), deque([TEN_MS] * 4), []
    for _ in range(40):
        frame = sensor.expose(even(level, (40, 40)), on_their_way.popleft())
        on_their_way.append(next_live_exposure(frame, camera) or on_their_way[-1])
        levels.append(brightness(frame))
    assert all(0.45 < level < 0.9 for level in levels[-12:])


def write_captures(folder, levels):
    folder.mkdir(parents=True, exist_ok=True)
    for name, level in levels.items():
        (folder / name).write_bytes(encode_png(np.full((8, 12, 3), level, np.uint8)))


def played(camera, count):
    return [int(camera.read(1).pixels.max()) for _ in range(count)]


def test_a_replay_loops_in_natural_order_and_names_what_it_skips(tmp_path, caplog):
    write_captures(tmp_path, {"im1.png": 1, "im2.png": 2, "im10.png": 10})
    (tmp_path / "im0.png").write_bytes(b"")
    (tmp_path / "im3.png").write_bytes(encode_png(np.zeros((5, 5), np.uint8)))
    assert played(ReplayCamera(tmp_path, hold_s=0), 5) == [2, 10, 1, 2, 10]
    assert [caplog.text.count(name) for name in ("im0.png", "im3.png")] == [1, 1]


def test_a_dataset_replays_its_measurements_and_not_its_targets(tmp_path):
    write_captures(tmp_path / "diffuser", {"a.png": 7})
    write_captures(tmp_path / "lensed", {"a.png": 200})
    frame = open_camera(f"replay:{tmp_path}").read(1)
    assert develop(frame).mean() == pytest.approx(7 / 255, abs=1e-4)


def test_float_captures_keep_their_level(tmp_path):
    np.save(tmp_path / "a.npy", even(0.25))
    assert develop(ReplayCamera(tmp_path).read(1)).mean() == pytest.approx(0.25, abs=1e-4)


def test_a_replay_with_nothing_to_play_says_why(tmp_path):
    with pytest.raises(CameraError, match="no such folder"):
        ReplayCamera(tmp_path / "absent")
    with pytest.raises(CameraError, match="no captures"):
        ReplayCamera(tmp_path)
    (tmp_path / "torn.png").write_bytes(b"\x89PNG")
    with pytest.raises(CameraError, match=r"torn\.png"):
        ReplayCamera(tmp_path)


@pytest.mark.parametrize("spec", ["", "webcam", "replay", "replay:", "pi:left", "sim:2"])
def test_a_wrong_camera_name_lists_the_right_ones(spec):
    with pytest.raises(InputError, match="replay:DIR"):
        open_camera(spec)
