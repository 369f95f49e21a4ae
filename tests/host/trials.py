"""Rigs with faults, and judges that know the simulator's truth. The benchmarks use them too."""

import random
import time
from collections import Counter, deque
from dataclasses import replace

import cv2
import numpy as np
import yaml

from unlens.datasets.geometry import pixel_grid, project, rescaling
from unlens.datasets.store import Dataset
from unlens.errors import CameraError
from unlens.imaging.raw import develop
from unlens.imaging.resize import resize
from unlens.imaging.write import encode_png
from unlens_device.cameras.base import Camera
from unlens_host.calibration.patterns import copies_of
from unlens_host.calibration.result import Calibration
from unlens_host.displays.base import compose
from unlens_host.plan import load_plan
from unlens_host.presets import preset_text
from unlens_host.rig import Rig
from unlens_host.simulator.rig import SimulatedRig
from unlens_host.sources import PhotoList

SMALL = {"simulator": {"sensor_height": 160, "monitor_height": 288}}


def write_plan(path, *changes):
    """The simulated preset, with settings replaced. None removes one."""

    def merge(settings, change):
        for key, value in change.items():
            if value is None:
                del settings[key]
            elif isinstance(value, dict) and isinstance(settings.get(key), dict):
                merge(settings[key], value)
            else:
                settings[key] = value

    settings = yaml.safe_load(preset_text("sim"))
    for change in changes:
        merge(settings, change)
    path.write_text(yaml.safe_dump(settings, sort_keys=False))
    return load_plan(path)


def simulated(plan, wrap=lambda name, open_camera: open_camera()):
    world = SimulatedRig(plan)
    openers = {n: lambda n=n, o=opener: wrap(n, o) for n, opener in world.openers().items()}
    return world, Rig(plan, world.monitor, openers)


def write_photos(folder, count):
    """Blocks of random colour: no two alike, yet all of much the same brightness."""
    folder.mkdir()
    for number in range(count):
        blocks = np.random.default_rng(number).integers(0, 256, (4, 4, 3), np.uint8)
        (folder / f"photo{number}.png").write_bytes(encode_png(blocks.repeat(12, 0).repeat(12, 1)))
    return folder


def alignment_errors(world, findings, camera):
    """How far each target pixel shows the wrong spot of the picture, in pixels of the view."""
    stream, dot = findings.streams[camera], findings.cameras[camera].psf_dot.centre
    optics, view = world.optics(camera), stream.view_shape
    to_sensor = rescaling(view, optics.sensor)

    def on_monitor(points):
        return optics.monitor_point(project(to_sensor, points))

    # Where the dot's PSF truly lay; a reconstruction moves that place to its own middle.
    origin = middle = np.array(view[::-1]) // 2.0
    for _ in range(8):
        here, *moved = on_monitor(origin + np.array([[0, 0], [1, 0], [0, 1]]))
        origin = origin + np.linalg.solve(np.transpose(moved - here), dot - here)

    def in_picture(name, monitor_points):
        box = findings.copies[world.plan.cameras[name].sees]
        return project(np.linalg.inv(box.from_unit), monitor_points)

    top, bottom, left, right = stream.view.crop
    points = pixel_grid(view)[top:bottom:4, left:right:4]
    wanted = in_picture(camera, on_monitor(points - middle + origin))
    if lens := world.plan.lens:
        raw = stream.alignment.to_truth(points, view, findings.streams[lens].shape)
        shown = in_picture(lens, world.optics(lens).monitor_point(raw))
    else:
        shape = findings.picture_shape
        shown = (stream.alignment.to_truth(points, view, shape) + 0.5) / shape[::-1]
    return np.linalg.norm((shown - wanted) * [right - left, bottom - top], axis=-1)


def misfits(world, folder):
    """For each camera and sample: the photo that its frame is most like, and how far off its own.

    It compares with the simulator's own noiseless rendering, and uses none of the rig's checks.
    """
    dataset, findings = Dataset(folder), Calibration.load(folder / "calibration").findings
    photos, ids, size = PhotoList.read(folder / "photos.json"), dataset.index.ids(), (10, 16)
    truths, frames = {name: [] for name in findings.cameras}, {n: [] for n in findings.cameras}
    for sample in ids:
        picture = photos.load(sample, findings.picture_shape, "crop").pixels
        screen = compose(copies_of(picture, findings.copies.values()), findings.monitor)
        glowing = cv2.LUT(screen, world.monitor.tone_curve())
        for name, camera in findings.cameras.items():
            optics, exposure = world.optics(name), camera.exposure
            light = resize(optics.light(glowing[:, optics.field]), size)
            truths[name].append(light.ravel() * exposure.exposure_us * exposure.gain / 10_000)
            frames[name].append(develop(dataset.frame(dataset.index[sample], name), size).ravel())
    result = {}
    for name in findings.cameras:
        truth, seen = np.array(truths[name], float), np.array(frames[name], float)
        nearest = np.argmin(np.sum(truth**2, axis=1) - 2 * seen @ truth.T, axis=1)
        error = np.linalg.norm(seen - truth, axis=1) / np.linalg.norm(truth, axis=1)
        result[name] = np.array(ids)[nearest], error
    return ids, result


class Gremlin:
    """Wraps cameras so that `rate` of their frames go wrong, in each way that users report."""

    FAULTS = ("late", "forged", "repeated", "ghost", "dark", "saturated", "timeout", "unplug")

    def __init__(self, rate, seed=0, faults=FAULTS):
        self.rate, self.faults, self.rng = rate, faults, random.Random(seed)
        self.struck, self.absent = Counter(), Counter()

    def __call__(self, name, open_camera):
        if self.absent[name]:
            self.absent[name] -= 1
            raise CameraError("No such camera was found.")
        return Faulty(self, name, open_camera())


class Faulty(Camera):
    def __init__(self, gremlin, name, camera):
        self.gremlin, self.name, self.camera, self.mode = gremlin, name, camera, camera.mode
        self.exposure_range_us, self.max_gain = camera.exposure_range_us, camera.max_gain
        self.past, self.queued = deque(maxlen=4), []

    def configure(self, wanted):
        self.exposure = self.camera.configure(wanted)
        return self.exposure

    def capture(self, timeout_s):
        if self.queued:
            return self.queued.pop(0)
        frame, gremlin = self.camera.capture(timeout_s), self.gremlin
        if self.past and gremlin.rng.random() < gremlin.rate:
            fault = gremlin.rng.choice(gremlin.faults)
            gremlin.struck[fault] += 1
            return self.spoil(fault, frame, gremlin.rng.choice(self.past))
        self.past.append(frame)
        return frame

    def spoil(self, fault, frame, old):
        if fault in ("timeout", "unplug"):
            self.gremlin.absent[self.name] = 2 * (fault == "unplug")
            raise CameraError("The camera sent no frame.")
        if fault == "late":  # several old frames, with their true time stamps
            self.queued = list(self.past)
            return old
        noise = np.random.default_rng(time.monotonic_ns()).integers(0, 2, frame.pixels.shape)
        pixels = {
            "forged": old.pixels + noise,  # an old picture, in a frame never seen before
            "repeated": old.pixels,
            "ghost": 0.6 * frame.pixels + 0.4 * self.past[-1].pixels,
            "dark": frame.black_level + noise,
            "saturated": frame.full_scale - noise,
        }[fault]
        return replace(frame, pixels=pixels.astype(frame.pixels.dtype))

    read = capture

    def close(self):
        self.camera.close()
