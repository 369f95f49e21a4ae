"""Trials that need a process of their own: `python -m tests.device.writer TRIAL FOLDER`."""

import json
import os
import random
import signal
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np

from tests.device.rigs import Api
from unlens.imaging.view import View
from unlens_device import storage
from unlens_device.appliance import Appliance
from unlens_device.calibration.store import Calibration, CalibrationRecord, CalibrationStore
from unlens_device.cameras.base import Exposure
from unlens_device.cameras.sensor import SimulatedSensor
from unlens_device.equipment import Given
from unlens_device.gallery.store import Gallery
from unlens_device.live import pipeline
from unlens_device.live.developer import Developer, Look, Optics, Recipe
from unlens_device.settings import SettingsFile
from unlens_device.web.app import create_app

SENSOR = SimulatedSensor((20, 32), seed=0)


def write_for_ever(state, first, report):
    """Everything that the device saves, reporting each step once it has been confirmed."""
    gallery, settings = Gallery(state / "gallery"), SettingsFile(state / "settings.yaml")
    for step in count(first):
        psf = np.full((10, 16, 3), step, np.float32)
        frame = SENSOR.expose(psf / 1e6, Exposure(exposure_us=step))
        developer = Developer(
            Optics(SENSOR.mode, psf, View()), Recipe(method="wiener", shape=(10, 16)), Look(), abs
        )
        shot = gallery.add("clip", frame, developer, developer(frame))
        gallery.add_frame(shot.id, frame, 1)
        gallery.delete(gallery.add("snapshot", frame, developer, developer(frame)).id)
        settings.update({"booth_title": str(step)})
        CalibrationStore(state).save(Calibration(CalibrationRecord(mode=SENSOR.mode), psf))
        os.write(report, f"{json.dumps([step, shot.id])}\n".encode())


def kills(state):
    gallery, confirmed, chance = Gallery(state / "gallery"), {}, random.Random(0)
    for round_number in range(1, 41):
        reader, report = os.pipe()
        if not (child := os.fork()):
            try:
                write_for_ever(state, round_number * 1000, report)
            finally:
                os._exit(1)
        os.close(report)
        with os.fdopen(reader) as reports:
            lines = [reports.readline()]
            time.sleep(chance.uniform(0, 0.03))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            confirmed |= dict(map(json.loads, lines + reports.readlines()))
        last = max(confirmed)
        assert int(SettingsFile(state / "settings.yaml").current.booth_title) in (last, last + 1)
        assert CalibrationStore(state).load(SENSOR.mode).psf.mean() in (last, last + 1)

    assert all(len(gallery.get(shot_id).frames) == 2 for shot_id in confirmed.values())
    for record in state.glob("gallery/*/shot.json"):  # also those saved but never confirmed
        shot = gallery.get(record.parent.name)
        frames = [gallery.frame(shot, index) for index in range(len(shot.frames))]
        assert gallery.optics(shot).psf.mean() == frames[-1].exposure_us
        assert gallery.path(shot, "picture.png").stat().st_size


def full_disk(disk):
    """`disk` is a file system of a few megabytes."""
    np.save(disk / "psf.npy", np.random.default_rng(0).random((20, 32), np.float32) ** 8)
    pipeline.STALE_AFTER_S = 600
    given, storage.RESERVE_BYTES = Given("sim", (disk / "psf.npy",)), 10**6

    def fill(leaving):
        with (disk / "filler").open("ab") as filler:
            filler.write(bytes(storage.free_bytes(disk) - leaving))

    def upload_calibration(api, status=None):
        api("POST", "calibration/upload", data={"file": (disk / "psf.npy").open("rb")})
        return api("POST", "calibration", status=status)

    def saved():
        return {path: path.read_bytes() for path in disk.glob("state/**/*") if path.is_file()}

    with Appliance(disk / "state", given) as device:
        api = Api(create_app(device, sign_in=False))
        api.fresh_picture()
        upload_calibration(api)
        shot = api("POST", "snapshots")
        job = api("POST", "time-lapses", {"interval_s": 0.1, "frames": 2000})
        fill(leaving=500_000)
        assert "nearly full" in api.finish(job, "failed")
        assert "nearly full" in api("POST", "snapshots", status=507)["error"]
        assert "nearly full" in api("GET", "status")["saving_problem"]
        api("PATCH", "settings", {"mirror": True})

        fill(leaving=0)
        before, storage.RESERVE_BYTES = saved(), 0
        assert api("POST", "snapshots", status=507)["error"] == "The disk is full."
        api("PATCH", "settings", {"mirror": False}, status=507)
        api("PATCH", f"shots/{shot['id']}", {"name": "new"}, status=507)
        upload_calibration(api, status=507)
        assert saved() == before and api.fresh_picture().any()

    with Appliance(disk / "state", given) as device:
        api = Api(create_app(device, sign_in=False))
        assert api.fresh_picture().any() and api("GET", "settings")["mirror"]
        api("DELETE", f"shots/{shot['id']}")


if __name__ == "__main__":
    {"kills": kills, "full_disk": full_disk}[sys.argv[1]](Path(sys.argv[2]))
