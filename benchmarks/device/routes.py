"""The device's routes, with a small camera and gallery and with large ones.

The camera is a stand-in that hands over a fresh copy of one frame five times a second, so the live
view runs throughout. Requests go through Flask's test client, without the network.

    python -m benchmarks.device.routes
"""

import io
import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from benchmarks.device.meter import Meter, compare
from tests.device.rigs import until

from unlens.bundle import load_model
from unlens.bundle.archive import find_bundle
from unlens.frame import Frame
from unlens.imaging.write import encode_frame, encode_jpeg
from unlens_device import cli
from unlens_device.appliance import Appliance
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.equipment import Given
from unlens_device.gallery.studio import Reconstruction
from unlens_device.web.app import create_app
from unlens_device.web.context import shell

CASES = {
    "0.6 MP, 100 shots": ((600, 960), 100),
    "12 MP, 10,000 shots": ((3040, 4056), 10_000),
}


class Still(Camera):
    exposure_range_us, max_gain = (1000, 1000), 1.0

    def __init__(self, shape):
        self.mode = SensorMode(
            sensor="still", height=shape[0], width=shape[1], bit_depth=12, bayer="BGGR"
        )
        psf = load_model("demo").psf[..., 1]
        self.point = self._frame(psf / psf.max())
        self.frame = self.scene = self._frame(cv2.blur(psf, (25, 25)) / psf.mean() / 4)

    def _frame(self, light):
        counts = cv2.resize(np.uint16(256 + 3000 * light.clip(0, 1)), self.mode.shape[::-1])
        counts += np.random.default_rng(0).integers(0, 16, counts.shape, np.uint16)
        return Frame(counts, 12, 256, "BGGR", exposure_us=1000)

    def configure(self, wanted):
        return Exposure(exposure_us=1000)

    def read(self, timeout_s):
        time.sleep(0.2)
        return self.capture(timeout_s)

    def capture(self, timeout_s):
        return replace(
            self.frame, pixels=self.frame.pixels.copy(), monotonic_ns=time.monotonic_ns()
        )

    def close(self):
        pass


def fill(gallery, shot, count):
    for number in range(2, count + 1):
        (folder := gallery / f"{number:06}-abcdef" / "raw").mkdir(parents=True)
        for name in "shot.json", "picture.png", "thumbnail.jpg", "raw/0000.png":
            os.link(gallery / shot / name, folder.parent / name)


def upload(data):
    return {"data": {"file": (io.BytesIO(data), "file")}}


def survey(shape, shots):
    cli._prepare_to_serve()
    meter, camera = Meter(), Still(shape)
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch("unlens_device.equipment.open_camera", return_value=camera),
        mock.patch("unlens_device.appliance.find_cameras", list),
    ):
        state = Path(scratch)
        (state / "psf.png").write_bytes(encode_frame(camera.point))
        given = Given("pi", (state / "psf.png",))
        with meter.time("Reading --psf", lambda: Appliance(state, given)) as device:
            meter.time("The first picture", device.warm_up)
            meter.serve(create_app(device, sign_in=False))
            meter.wait_for("status", lambda status: status["live"])
            first = meter("POST", "snapshots")["id"]
            fill(state / "gallery", first, shots)
            watch(meter)
            shoot(meter, first)
            steer(meter, device, first)
            calibrate(meter, camera)
            meter("POST", "models", **upload(find_bundle("any-psf").read_bytes()))
            meter("POST", "models/rollback")
        del device
        again = Appliance(state, Given("pi"))
        meter.time("Starting with that gallery", again.__enter__).__exit__()
        admit(meter, create_app(again))
    with tempfile.TemporaryDirectory() as scratch, Appliance(Path(scratch), Given("sim")) as device:
        device.warm_up()
        meter.serve(create_app(device, sign_in=False))
        meter("POST", "simulator/photo", **upload(encode_jpeg(np.zeros((*shape, 3), np.uint8))))
        meter("PATCH", "simulator", {"room_light": 0.1})
        meter("GET", "simulator")
        meter("GET", "simulator/scene")
    return meter.rows


def watch(meter):
    pages = "/", "/gallery", "/setup", "/models", "/booth", "/booth/settings", "/doctor", "/healthz"
    facts = "status", "booth", "settings", "camera", "cameras", "models", "jobs", "doctor"
    for path in *pages, "live", "raw", "psf", *facts:
        meter("GET", path)
    meter("PATCH", "settings", {"gamma": 1.1})
    meter("POST", "white-balance")
    meter("PUT", "camera", {"spec": "pi"})
    meter("POST", "camera/capture")


def shoot(meter, first):
    shot = f"shots/{meter('POST', 'snapshots')['id']}"
    for path in "shots", shot, f"{shot}/picture.png", f"{shot}/raw/0", f"{shot}/zip":
        meter("GET", path)
    meter("PATCH", shot, {"name": "Zoë"})
    meter("DELETE", shot)
    meter("POST", "stills")
    meter("POST", f"shots/{first}/reconstruct", {"method": "admm", "iterations": 3}, "(ADMM, 3)")
    meter("POST", "clips", {"seconds": 1}, "(1 s)")
    meter("POST", "time-lapses", {"interval_s": 0.3, "frames": 3}, "(3 frames)")


def steer(meter, device, shot):
    job = device.studio.reconstruct(shot, Reconstruction(iterations=5000))
    until(lambda: job.done, 600)
    meter("GET", f"jobs/{job.id}")
    for order in "pause", "resume", "cancel":
        meter("POST", f"jobs/{job.id}/{order}", note=order)
    meter.time("  until that reconstruction has stopped", job.wait)


def calibrate(meter, camera):
    meter("POST", "ambient")
    camera.frame = camera.point
    meter("POST", "calibration/aim")
    meter("POST", "calibration/exposure", note="exposure")
    camera.frame = replace(camera.point, pixels=np.full_like(camera.point.pixels, 256))
    meter("POST", "calibration/dark", note="dark")
    camera.frame = camera.point
    meter("POST", "calibration/psf", note="psf")
    camera.frame = camera.scene
    meter("POST", "calibration/upload", **upload(encode_frame(camera.point)))
    meter("GET", "calibration/draft")
    meter("POST", "calibration")
    shot = meter.wait_for("status", lambda now: not now["preparing"]) and meter("POST", "snapshots")
    meter("DELETE", f"shots/{shot['id']}", note="(the last of its PSF)")


def admit(meter, app):
    meter.serve(app)
    form = {"code": shell(app).accounts.setup_code, "name": "admin", "password": "long enough"}
    meter("POST", "/welcome", data=form)
    meter("POST", "/sign-in", data=form)
    meter("GET", "/access")
    for kind, fields in ("users", {"password": "long enough"}), ("tokens", {}):
        made = meter("POST", kind, {"name": "guest", **fields})
        meter("GET", kind)
        meter("DELETE", f"{kind}/{made['id']}")
    with mock.patch("unlens_device.models.routes._has_own_account", return_value=True):
        meter("POST", "pairing")
    meter("DELETE", "pairing", {"fingerprint": "SHA256:none"})
    meter("POST", "/sign-out")


if __name__ == "__main__":
    compare(survey, CASES)
