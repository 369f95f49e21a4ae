"""A running sensor: it fills the requests that wait, and hands them back late."""

import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .sensors import expose
from .values import controls

CONTROL_DELAY_FRAMES = 3
DELIVERY_DELAY_S = 0.07


class Streaming:
    def __init__(self, camera, first_controls, complete):
        self.camera, self.complete = camera, complete
        self.controls = {
            controls.ExposureTime: 20_000,
            controls.AnalogueGain: 2.0,
            controls.FrameDurationLimits: (33_333, 33_333),
        } | first_controls
        self.waiting = deque()
        self._rows = self._rows_show = None
        self._stopped = threading.Event()
        self._delivery = ThreadPoolExecutor(1)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopped.set()
        self._thread.join()
        self._delivery.shutdown()

    def _run(self):
        late_controls = deque([{}] * CONTROL_DELAY_FRAMES)
        while not self._stopped.is_set():
            began_ns = time.monotonic_ns()
            if (self.camera.folder / "loose").exists():
                return  # libcamera gives up until the camera is started again
            if not self.waiting:
                self._stopped.wait(0.01)
                continue
            request = self.waiting.popleft()
            late_controls.append(request.controls)
            self.controls |= late_controls.popleft()
            exposure_us, gain = self._true_exposure()
            request.metadata = {
                controls.ExposureTime: exposure_us,
                controls.AnalogueGain: gain,
                controls.SensorTimestamp: began_ns + 1000 * exposure_us,
                controls.SensorBlackLevels: (self.camera.sensor.black_level,) * 4,
            }
            self._fill(request.buffers[self.camera.raw.stream], exposure_us * gain / 1000)
            frame_us = max(exposure_us, self.controls[controls.FrameDurationLimits][0])
            if not self._stopped.wait(frame_us / 1e6) and threading.main_thread().is_alive():
                self._delivery.submit(self._deliver, request, time.monotonic() + DELIVERY_DELAY_S)

    def _deliver(self, request, due):
        if not self._stopped.wait(max(0, due - time.monotonic())):
            self.complete(request)

    def _true_exposure(self):
        sensor = self.camera.sensor
        exposure_us = min(
            self.controls[controls.ExposureTime],
            self.controls[controls.FrameDurationLimits][1],
            self.camera.bench.get("cut_exposure_at_us", sensor.longest_us),
        )
        lines = max(4, exposure_us // sensor.line_us)
        gain = int(16 * self.controls[controls.AnalogueGain]) / 16
        return int(lines * sensor.line_us), min(max(gain, sensor.gains[0]), sensor.gains[1])

    def _fill(self, buffer, milliseconds):
        camera, light = self.camera, self.camera.folder / "light.npy"
        status = light.stat()
        shows = (status.st_ino, status.st_mtime_ns, milliseconds)
        if self._rows_show != shows:
            counts = expose(camera.sensor, camera.mode, np.load(light), milliseconds)
            if camera.raw.pixel_format.endswith("16"):
                counts <<= 16 - camera.mode.bit_depth
            padding = camera.raw.stride // 2 - counts.shape[1]
            self._rows = np.pad(counts, [(0, 0), (0, padding)], constant_values=0xFFFF)
            self._rows_show = shows
        if buffer.holds != shows:
            buffer.memory[:], buffer.holds = self._rows, shows
