"""The Pi driver over the libcamera stand-in: its cost for each frame, and how soon it recovers."""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.hardware.benches import STANDIN, PiBench

from unlens_device.cameras.pi import PiCamera
from unlens_device.worker import CameraWorker


def cpu_ms(take_frame):
    times = []
    for _ in range(60):
        began = time.thread_time()
        take_frame()
        times.append(time.thread_time() - began)
    return 1000 * median(times)


def frame_cost(bench, sensor):
    bench.connect(sensor, pi=5)
    with PiCamera() as camera:
        mode = camera.mode

        def usual_recipe():
            with camera._picam.captured_request(wait=5) as request:
                words = request.make_array("raw").view(np.uint16)
            return words[:, : mode.width] >> (16 - mode.bit_depth)

        ours, usual = cpu_ms(lambda: camera.read(5)), cpu_ms(usual_recipe)
    print(f"{mode}: {ours:.1f} ms of CPU a frame, {ours / usual:.2f} of picamera2's make_array")


def recovery(bench):
    """The ribbon comes back at each phase of the worker's attempts."""
    delays = []
    with CameraWorker(PiCamera) as worker:
        worker.wait_for_first_attempt()
        for loose_s in np.arange(0.5, 5, 0.6):
            bench.loosen_ribbon()
            time.sleep(loose_s)
            last, began = worker.frames.number, time.monotonic()
            bench.reseat_ribbon()
            assert worker.frames.wait(last, 60)
            delays.append(time.monotonic() - began)
    print(f"Back after a loose ribbon: median {median(delays):.1f} s, at most {max(delays):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        bench = PiBench(Path(folder))
        os.environ.update(bench.environment)
        sys.path.insert(0, str(STANDIN))
        for sensor in "ov5647", "imx477":
            frame_cost(bench, sensor)
        recovery(bench)
