"""Stand-ins and small helpers for the device's tests."""

import re
import threading
import time

import cv2
import numpy as np

from unlens.errors import CameraError
from unlens_device.cameras.sim import BenchCamera

PASSWORD = "correct horse"


def until(condition, timeout_s=60):
    """Wait for a true value, and return it. The limit only ends a test that would hang."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def decode(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


def csrf_token(page_text):
    return re.search(r'csrf.token" (?:content|value)="([^"]+)"', page_text)[1]


class Cable:
    """Opens simulated cameras that can be unplugged, or frozen until they are opened again."""

    def __init__(self, fps=12):
        self.fps, self.plugged, self.camera = fps, True, None
        self.opened = 0

    def open(self, spec="sim", *, psf, **_):
        if not self.plugged:
            raise CameraError("The camera is unplugged.")
        self.opened += 1
        self.camera = CabledCamera(self, psf)
        return self.camera


class CabledCamera(BenchCamera):
    settings = {"BalanceWhiteAuto": "Off"}  # noqa: RUF012

    def __init__(self, cable, psf):
        super().__init__(psf, cable.fps, seed=0)
        self._cable, self.frozen = cable, threading.Event()

    def read(self, timeout_s):
        if not self._cable.plugged:
            raise CameraError("The camera is unplugged.")
        if self.frozen.is_set():
            time.sleep(timeout_s)
            raise CameraError("The camera sent no frame.")
        return super().read(timeout_s)


class Api:
    """The HTTP API, through Flask's test client."""

    def __init__(self, app):
        app.config["WTF_CSRF_ENABLED"] = False
        self.client = app.test_client()

    def __call__(self, method, path, json=None, status=None, **options):
        reply = self.client.open(f"/api/v1/{path}", method=method, json=json, **options)
        assert reply.status_code == status if status else reply.status_code < 300, reply.text
        return reply.json if reply.is_json else reply

    def finish(self, job, state="done"):
        path = f"jobs/{job['id']}"
        ended = until(lambda: (now := self("GET", path))["state"] != "running" and now)
        assert ended["state"] == state, ended
        return ended["result"] if state == "done" else ended["error"]

    def wait_for(self, **wanted):
        return until(lambda: wanted.items() <= (now := self("GET", "status")).items() and now)

    def fresh_picture(self):
        """A picture from a frame that began after this call."""
        after = self("GET", "status")["frame"] + 3
        return decode(until(lambda: self("GET", f"live?after={after}").data))
