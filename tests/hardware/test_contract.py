"""What every camera class promises. A new one gets a function in SUBJECTS."""

import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from tests.device.rigs import until
from tests.hardware.benches import PATIENCE_S, plain
from unlens.imaging.raw import develop
from unlens_device.appliance import Appliance
from unlens_device.cameras.base import Camera, Exposure
from unlens_device.cameras.limits import meets
from unlens_device.cameras.pi import PiCamera
from unlens_device.cameras.replay import ReplayCamera
from unlens_device.cameras.sensor import SimulatedSensor
from unlens_device.cameras.sim import BenchCamera, SimulatedCamera
from unlens_device.equipment import Given
from unlens_device.exposure import amount, exposure_of
from unlens_device.web.app import create_app
from unlens_device.web.server import WebServer
from unlens_device.worker import CameraWorker
from unlens_host.displays.base import Tile
from unlens_host.plan import parse_plan
from unlens_host.presets import preset_text
from unlens_host.remote import RemoteCamera
from unlens_host.simulator.monitor import SimulatedMonitor
from unlens_host.simulator.rig import RigCamera
from unlens_host.station import Station

RED, BLUE = (0.4, 0.1, 0.05), (0.05, 0.1, 0.4)


class Subject(NamedTuple):
    camera: Camera
    show: Callable[[np.ndarray], None]
    senses_light: bool = True
    """Or else it plays files, which no exposure changes."""


class Lamp:
    """The light on a simulated sensor, as it was when an exposure began."""

    def __init__(self):
        self.history = [(0, plain(0.25))]

    def show(self, light):
        self.history.append((time.monotonic_ns(), light))

    def __call__(self, began_ns):
        return next(light for since_ns, light in reversed(self.history) if since_ns <= began_ns)

    def camera(self):
        return SimulatedCamera(SimulatedSensor((48, 64), seed=0), self)


def pi(request, board=5):
    bench = request.getfixturevalue("pi_bench")
    bench.connect("imx296", pi=board)
    yield Subject(PiCamera(), bench.show)


def pi_4(request):
    yield from pi(request, board=4)


def basler(request):
    bench = request.getfixturevalue("basler_bench")
    yield Subject(bench.camera, bench.show, senses_light=False)


def simulated(request):
    lamp = Lamp()
    yield Subject(lamp.camera(), lamp.show)


def demo_bench(request):
    impulse = np.zeros((24, 32, 3), np.float32)
    impulse[12, 16] = 1
    camera = BenchCamera(impulse, seed=0)
    yield Subject(camera, lambda light: camera.bench.show_photo(np.uint8(255 * light)))


def replay(request):
    folder = request.getfixturevalue("tmp_path")

    def show(light):
        cv2.imwrite(str(folder / "0.png"), np.uint16(65535 * cv2.resize(light, (8, 6))[..., ::-1]))

    show(plain(0.25))
    yield Subject(ReplayCamera(folder, hold_s=0), show, senses_light=False)


def borrowed_from_the_worker(request):
    lamp = Lamp()
    with CameraWorker(lamp.camera) as worker:
        worker.wait_for_first_attempt()
        with worker.borrow() as camera:
            yield Subject(camera, lamp.show)


def remote_pi(request, sensor="imx296"):
    bench, state = (
        request.getfixturevalue("pi_bench"),
        request.getfixturevalue("tmp_path") / "state",
    )
    bench.connect(sensor)
    with Appliance(state, Given("pi")) as appliance:
        until(appliance.worker.frames.newest)
        app = create_app(appliance, sign_in=False)
        app.config["WTF_CSRF_ENABLED"] = False
        with WebServer(app, "127.0.0.1", 0) as server:
            yield Subject(RemoteCamera(server.url), bench.show)


def simulated_rig(request):
    monitor = SimulatedMonitor((24, 32), np.random.default_rng(0), window=None)
    monitor.gamma, monitor.glow = 1, 0
    no_optics = SimpleNamespace(field=slice(None), light=lambda glowing: glowing)

    def show(light):
        monitor.prepare([Tile(0, 0, np.uint8(255 * cv2.resize(light, (32, 24))))])
        monitor.flip()
        time.sleep(monitor.settle_s)

    yield Subject(RigCamera(SimulatedSensor((48, 64), seed=0), no_optics, monitor), show)


def rig_station(request):
    lamp = Lamp()
    station = Station("rml", lamp.camera, parse_plan(preset_text("sim"), Path("sim.yaml")))
    station.open()
    yield Subject(station, lamp.show)


SUBJECTS = [
    *(pi, pi_4, basler),
    *(simulated, demo_bench, replay, borrowed_from_the_worker),
    *(remote_pi, simulated_rig, rig_station),
]


@pytest.fixture(params=SUBJECTS)
def subject(request):
    with contextmanager(request.param)(request) as subject, subject.camera as camera:
        camera.configure(Exposure(exposure_us=10_000))
        yield subject


def colour(frame):
    return develop(frame).mean(axis=(0, 1))


def test_frames_are_counts_in_the_stated_mode_and_stay_as_they_were(subject):
    camera, mode = subject.camera, subject.camera.mode
    subject.show(plain(RED))
    frame = camera.capture(PATIENCE_S)
    assert frame.pixels.shape[:2] == mode.shape and frame.pixels.dtype.kind == "u"
    assert (frame.bit_depth, frame.bayer) == (mode.bit_depth, mode.bayer)
    assert 0 <= frame.black_level < frame.pixels.max() <= frame.full_scale

    kept = frame.pixels.copy()
    subject.show(plain(BLUE))
    began = [frame.monotonic_ns, *(camera.read(PATIENCE_S).monotonic_ns for _ in range(6))]
    assert began == sorted(set(began))  # none is returned twice
    assert np.array_equal(frame.pixels, kept)  # and no buffer is lent out


def test_a_capture_shows_the_new_picture_and_red_stays_red(subject):
    for shown in RED, BLUE, RED:
        subject.camera.read(PATIENCE_S)  # older frames are now on their way
        subject.show(plain(shown))
        asked_ns = time.monotonic_ns()
        frame = subject.camera.capture(PATIENCE_S)
        assert asked_ns <= frame.monotonic_ns <= time.monotonic_ns()
        assert colour(frame) / colour(frame).max() == pytest.approx(np.divide(shown, 0.4), abs=0.03)


def test_frames_carry_their_true_exposure_and_are_proportional_to_it(subject):
    subject.show(plain(RED))
    rates = []
    for wanted in [Exposure(exposure_us=us, gain=g) for us, g in [(15e3, 1), (4e3, 1), (4e3, 3)]]:
        given = subject.camera.configure(wanted)
        frame = subject.camera.capture(PATIENCE_S)
        assert meets(given, exposure_of(frame))
        shortest_us, longest_us = subject.camera.exposure_range_us
        assert meets(wanted, given) or shortest_us == longest_us
        rates.append(colour(frame) / (amount(frame) if subject.senses_light else 1))
    assert np.divide(rates, rates[0]) == pytest.approx(1, abs=0.05)  # no gamma, no white balance


def test_a_request_beyond_the_limits_gets_the_limits(subject):
    camera = subject.camera
    given = camera.configure(Exposure(exposure_us=1, gain=10_000))
    assert meets(Exposure(exposure_us=camera.exposure_range_us[0], gain=camera.max_gain), given)
    camera.close()  # and closing twice is harmless


def test_a_rig_takes_frames_from_a_remote_module_3_whose_least_gain_is_above_1(request):
    with contextmanager(remote_pi)(request, "imx708_wide_noir") as (camera, *_):
        station = Station("pi", lambda: camera, parse_plan(preset_text("sim"), Path("sim.yaml")))
        assert station.read(PATIENCE_S).gain == station.exposure.gain > 1.1
        station.close()
