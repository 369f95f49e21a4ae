"""Cameras that hand over frames rendered beforehand, so that the simulator is not what is timed."""

import time
import zlib
from dataclasses import replace

import numpy as np

from unlens_device.cameras.base import Camera
from unlens_host.calibration.patterns import copies_of, reference_picture
from unlens_host.displays.base import Display
from unlens_host.rig import Rig


def key_of(screen):
    return zlib.crc32(screen[0].pixels[::8].tobytes())


def render(world, findings, pictures):
    """Each camera's frame of each picture, and of the reference."""
    cameras = {name: world.open(name) for name in findings.cameras}
    frames, lag = {}, world.monitor.settle_s
    world.monitor.settle_s = 1e-9
    for picture in [reference_picture(findings.picture_shape), *pictures]:
        screen = copies_of(picture, findings.copies.values())
        world.monitor.prepare(screen)
        world.monitor.flip()
        for name, camera in cameras.items():
            camera.configure(findings.cameras[name].exposure)
            frame = camera.capture(1)
            frames[key_of(screen), name] = replace(frame, pixels=frame.pixels.astype(np.uint8))
    world.monitor.settle_s = lag
    return frames


def replaying_rig(plan, findings, frames, window=None, delay_s=lambda frame: 0):
    display = Noting(findings.monitor, window)
    openers = {
        name: lambda name=name: Replay(name, findings.cameras[name].mode, display, frames, delay_s)
        for name in findings.cameras
    }
    return Rig(plan, display, openers)


class Noting(Display):
    """Notes which picture is up, and when each was flipped."""

    def __init__(self, shape, window):
        self._shape, self.window, self.on_flip = shape, window, lambda: None

    @property
    def shape(self):
        return self.window.shape if self.window else self._shape

    def prepare(self, screen):
        self.upcoming = key_of(screen)
        if self.window:
            self.window.prepare(screen)

    def flip(self):
        self.on_flip()
        self.shown = self.upcoming
        return self.window.flip() if self.window else time.monotonic_ns()

    def close(self):
        if self.window:
            self.window.close()


class Replay(Camera):
    exposure_range_us, max_gain = (1, 10**6), 16

    def __init__(self, name, mode, display, frames, delay_s):
        self.name, self.mode, self.display = name, mode, display
        self.frames, self.delay_s = frames, delay_s

    def configure(self, wanted):
        return wanted

    def capture(self, timeout_s):
        began_ns, frame = time.monotonic_ns(), self.frames[self.display.shown, self.name]
        if delay_s := self.delay_s(frame):
            time.sleep(delay_s)
        pixels = frame.pixels.copy()
        pixels[0, :64] ^= np.unpackbits(np.frombuffer(began_ns.to_bytes(8), np.uint8))  # as noise
        return replace(frame, pixels=pixels, monotonic_ns=began_ns)

    read = capture

    def close(self):
        pass
