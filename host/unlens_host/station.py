"""A camera in its role on the rig. It survives unplugging, and never hands over an old frame."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from unlens.arrays import Shape
from unlens.errors import CameraError, naming
from unlens.frame import Frame
from unlens.imaging.resize import downsampled
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.cameras.limits import meets
from unlens_device.exposure import FIRST_GUESS, TIMEOUT_S, exposure_of
from unlens_device.jobs import Job
from unlens_device.latest import Latest
from unlens_host.plan import Plan

_OLD_FRAMES_TOLERATED = 16
_LONGEST_PAUSE_S = 10.0


class Station(Camera):
    def __init__(self, name: str, open_camera: Callable[[], Camera], plan: Plan) -> None:
        self.name = name
        self.frames: Latest[Frame] = Latest()
        self.job = Job("idle")
        """Whose cancellation ends a wait for a lost camera."""
        self.alarm: Callable[[str], None] = lambda message: None
        self.exposure = self._wanted = FIRST_GUESS
        self._open_camera, self._plan = open_camera, plan
        self._camera: Camera | None = None
        self._sensor: SensorMode | None = None

    @property
    def view_shape(self) -> Shape:
        return downsampled(self.mode.shape, self._plan.downsample)

    def open(self) -> Camera:
        if self._camera is None:
            self._camera = camera = self._open_camera()
            if self._sensor not in (None, camera.mode):
                self.close()
                raise CameraError("It came back in another sensor mode.")
            self._sensor = camera.mode
            bit_depth = min(camera.mode.bit_depth, self._plan.bit_depth)
            self.mode = camera.mode.model_copy(update={"bit_depth": bit_depth})
            self.exposure_range_us, self.max_gain = camera.exposure_range_us, camera.max_gain
            self.exposure = camera.configure(self._wanted)
        return self._camera

    def want(self, exposure: Exposure) -> None:
        """One attempt to set the exposure. It is set again whenever the camera is reopened."""
        before, self._wanted = self._wanted, exposure
        try:
            camera = self.open()
            if exposure != before:
                self.exposure = camera.configure(exposure)
        except CameraError:
            self.close()
            raise

    def configure(self, wanted: Exposure) -> Exposure:
        try:
            self.want(wanted)
        except CameraError:
            self.capture(TIMEOUT_S)  # which reopens it, with the new exposure
        return self.exposure

    def read(self, timeout_s: float) -> Frame:
        """One attempt, for a live view."""
        try:
            return self._publish(self._fresh_frame(timeout_s))
        except CameraError:
            self.close()
            raise

    def capture(self, timeout_s: float) -> Frame:
        failures = 0
        while True:
            try:
                return self.read(timeout_s)
            except CameraError as error:
                if failures >= self._plan.checks.camera_retries:
                    with naming(f"Camera {self.name} failed {failures + 1} times in a row"):
                        raise
                if not failures:
                    self.alarm(f"Reopening camera {self.name}. {error.message}")
                self.job.sleep(min(0.05 * 2**failures, _LONGEST_PAUSE_S))
                failures += 1

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()

    def _fresh_frame(self, timeout_s: float) -> Frame:
        """Drivers promise this. Each frame's own time stamp and exposure have to prove it."""
        camera, asked_ns = self.open(), time.monotonic_ns()
        for _ in range(_OLD_FRAMES_TOLERATED):
            frame = camera.capture(timeout_s)
            if frame.monotonic_ns >= asked_ns and meets(self.exposure, exposure_of(frame)):
                return frame
        raise CameraError("It keeps sending stale frames, or frames of another exposure.")

    def _publish(self, frame: Frame) -> Frame:
        pixels, bit_depth = frame.pixels, self.mode.bit_depth
        if surplus := frame.bit_depth - bit_depth:
            # The bits that are dropped average half a count, which the black level makes up for.
            black_level = max((frame.black_level + 0.5) / 2**surplus - 0.5, 0)
            pixels, frame = pixels >> surplus, replace(frame, black_level=black_level)
        pixels = pixels.astype(np.uint8 if bit_depth <= 8 else np.uint16, copy=False)
        frame = replace(frame, pixels=pixels, bit_depth=bit_depth)
        self.frames.put(frame)
        return frame
