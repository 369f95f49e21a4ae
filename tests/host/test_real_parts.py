"""The rig on a real X server, with pylon's emulated cameras, and with a device over TLS."""

import os
import signal

import cv2
import numpy as np
import pytest
from PIL import ImageGrab

from tests.conftest import need_program
from tests.host.trials import SMALL, alignment_errors, misfits, write_photos, write_plan
from tests.host.xserver import xvfb
from unlens.datasets.store import Dataset
from unlens.errors import CameraError
from unlens.optics.designs import mask_psf
from unlens_device.appliance import Appliance
from unlens_device.cameras.base import Exposure
from unlens_device.cameras.basler import BaslerCamera
from unlens_device.equipment import Given
from unlens_device.jobs import Job
from unlens_device.web.app import create_app
from unlens_device.web.context import shell
from unlens_device.web.server import WebServer
from unlens_host.calibration.storing import stored_calibration
from unlens_host.collection.collector import Tally
from unlens_host.collection.run import collect
from unlens_host.displays.base import DisplayError, Tile, compose
from unlens_host.displays.monitor import Monitor
from unlens_host.remote import RemoteCamera
from unlens_host.rig import Rig, assemble
from unlens_host.simulator.rig import SimulatedRig

SERIALS = {"rml": "0815-0002", "diffuser": "0815-0000", "lens": "0815-0001"}


@pytest.fixture(scope="module")
def screenshot():
    need_program("Xvfb")
    with xvfb(512, 288) as name, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", name)
        patch.setenv("SDL_VIDEODRIVER", "x11")
        yield lambda: np.asarray(ImageGrab.grab(xdisplay=name))


def test_the_window_is_pixel_exact_and_shows_nothing_before_its_flip(screenshot):
    rng, monitor = np.random.default_rng(0), Monitor(0)
    before = np.zeros((288, 512, 3))
    try:
        assert monitor.shape == (288, 512)
        for x, y, shape in (0, 0, (288, 512, 3)), (401, 7, (33, 111, 3)), (5, 255, (33, 1, 3)):
            screen = [Tile(x, y, rng.integers(0, 256, shape, np.uint8))]
            monitor.prepare(screen)
            assert np.array_equal(screenshot(), before)
            monitor.flip()
            assert np.array_equal(before := screenshot(), compose(screen, monitor.shape))
        os.kill(monitor._window.pid, signal.SIGTERM)
        monitor._window.wait()
        with pytest.raises(DisplayError, match="window was closed"):
            monitor.flip()
    finally:
        monitor.close()


def test_a_missing_monitor_or_screen_is_refused(screenshot, monkeypatch):
    with pytest.raises(DisplayError, match=r"monitor\.number to: 0 \(512×288\)"):
        Monitor(3).flip()
    monkeypatch.setenv("SDL_VIDEODRIVER", "offscreen")
    with pytest.raises(DisplayError, match="has no screen"):
        Monitor(0).flip()


class FedBasler(BaslerCamera):
    """pylon's emulator, playing what a simulated camera sees."""

    def __init__(self, serial, eye, folder):
        self.eye, self.folder = eye, folder
        super().__init__(serial)
        self.nodes.Height.Value, self.nodes.Width.Value = eye.mode.shape
        self.mode = self.mode.model_copy(update=eye.mode.model_dump(include={"height", "width"}))
        self.nodes.TestImageSelector.Value = "Off"
        self.nodes.ImageFileMode.Value = "On"
        self.max_gain, self.played = min(self.max_gain, eye.max_gain), 0

    def configure(self, wanted):
        return self.eye.configure(super().configure(wanted))

    def capture(self, timeout_s):
        self.played += 1
        path = self.folder / f"{self.serial}-{self.played % 2}.png"
        cv2.imwrite(str(path), self.eye.capture(timeout_s).pixels << 4)
        if not self.nodes.IsCameraDeviceRemoved():
            self.nodes.StopGrabbing()
            self.nodes.ImageFilename.Value = str(path)
            self.nodes.ExposureTime.Value = self.nodes.ExposureTime.Min  # it would wait that long
        return super().capture(timeout_s)


def test_three_emulated_baslers_calibrate_and_collect_from_an_x_server(
    screenshot, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYLON_CAMEMU", "3")
    write_photos(tmp_path / "photos", 8)
    settings = {"photos": {"folder": "photos"}, "monitor": {"number": 0, "settle_ms": 45}}
    world = SimulatedRig(
        write_plan(tmp_path / "sim.yaml", SMALL, settings, {"simulator": {"seed": 1}})
    )
    sources = {name: {"source": f"basler:{serial}"} for name, serial in SERIALS.items()}
    plan = write_plan(tmp_path / "plan.yaml", SMALL, settings, {"cameras": sources})

    class Watched(Monitor):
        def flip(self):
            super().flip()
            world.monitor.prepare([Tile(0, 0, screenshot())])
            return world.monitor.flip()

    openers = {n: lambda n=n: FedBasler(SERIALS[n], world.open(n), tmp_path) for n in SERIALS}
    job, tally = Job("collection"), Tally()

    def unplug(done, total):
        if tally.kept == 2:
            rig.stations["lens"].open().nodes.FirePnPCallback.Execute()

    job.progress = unplug
    with Rig(plan, Watched(0), openers) as rig:
        collect(rig, tmp_path / "set", job, tally)

    findings = stored_calibration(plan).findings
    assert findings.cameras["rml"].locked_settings["PixelFormat"] == "BayerRG12"
    for camera in plan.lensless:
        assert alignment_errors(world, findings, camera).max() < 0.2
    ids, cameras = misfits(world, tmp_path / "set")
    assert all(nearest.tolist() == ids == list(range(8)) for nearest, _ in cameras.values())
    assert "Reopening camera lens" in tally.alarms[0]["message"]
    assert Dataset(tmp_path / "set").manifest.streams["rml"].source == "basler:0815-0002"


def test_roles_follow_serial_numbers_and_a_missing_one_is_named(unlens_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "3")
    sources = {name: {"source": f"basler:{serial}"} for name, serial in SERIALS.items()}
    settings = {"cameras": sources, "monitor": {"number": 0}, "bit_depth": 8}
    with assemble(write_plan(tmp_path / "plan.yaml", settings)) as rig:
        assert {name: station.open().serial for name, station in rig.stations.items()} == SERIALS
        assert rig.stations["rml"].capture(30).pixels.dtype == np.uint8
    write_plan(tmp_path / "plan.yaml", settings, {"cameras": {"lens": {"source": "basler:4711"}}})
    said = unlens_cli("rig", "calibrate", tmp_path / "plan.yaml").stderr
    assert "Camera lens: No Basler camera with serial number 4711" in said


def test_a_device_serves_as_a_camera_once_its_certificate_is_pinned(tmp_path):
    np.save(tmp_path / "psf.npy", mask_psf("rml", (50, 80)))
    with Appliance(tmp_path / "state", Given("sim", (tmp_path / "psf.npy",))) as appliance:
        appliance.worker.wait_for_first_attempt()
        app = create_app(appliance, host="0.0.0.0")  # for TLS; it listens on loopback only
        token = shell(app).accounts.issue_token("rig", "operator")[1]
        fingerprint = shell(app).certificate.fingerprint
        with WebServer(app, "127.0.0.1", 0) as server:
            address = f"https://127.0.0.1:{server.port}"
            with pytest.raises(CameraError, match=f"{fingerprint}, and the plan has another"):
                RemoteCamera(address, token, "00" * 32)
            with pytest.raises(CameraError, match="does not accept the plan's token"):
                RemoteCamera(address, "wrong", fingerprint)
            camera = {"source": address, "token": token, "fingerprint": fingerprint}
            changes = {"cameras": {"rml": camera}, "monitor": {"number": 0}, "bit_depth": 10}
            with assemble(write_plan(tmp_path / "plan.yaml", changes)) as rig:
                station, levels = rig.stations["rml"], []
                for exposure_us in 500, 2000:
                    station.configure(Exposure(exposure_us=exposure_us))
                    frame = station.capture(30)
                    levels.append(frame.pixels.mean() - frame.black_level)
    assert (frame.exposure_us, frame.bit_depth) == (2000, 10)
    assert levels[1] > 2 * levels[0] > 0
