"""The emulated hardware that the drivers run on, each with a way to change what the camera sees."""

import json
import os
from pathlib import Path

import cv2
import numpy as np

from unlens.files import atomic_open
from unlens.imaging.raw import mosaic

STANDIN = Path(__file__).with_name("standin")
EMULATED_SERIAL = "0815-0000"
PATIENCE_S = 30


def plain(colour):
    return np.full((2, 2, 3), colour, np.float32)


class PiBench:
    """A Pi with its cameras, for this process and for those that it starts."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.environment = {"LIBCAMERA_STANDIN": str(folder), "PYTHONPATH": str(STANDIN)}
        self.connect("imx296")
        self.show(plain(0.25))

    def connect(self, *sensors, pi=5, **faults):
        (self.folder / "bench.json").write_text(json.dumps({"sensors": sensors, "pi": pi} | faults))

    def show(self, light):
        with atomic_open(self.folder / "light.npy", durable=False) as file:
            np.save(file, light)

    def loosen_ribbon(self):
        (self.folder / "loose").touch()

    def reseat_ribbon(self):
        (self.folder / "loose").unlink()


class BaslerBench:
    """pylon's own emulator, which plays image files."""

    def __init__(self, camera, folder):
        self.camera, self.folder, self.shown = camera, folder, 0

    def play(self, counts):
        self.shown += 1
        path = self.folder / f"{self.shown}.png"
        cv2.imwrite(str(path), counts << 4)
        nodes = self.camera.nodes
        nodes.StopGrabbing()
        nodes.TestImageSelector.Value = "Off"
        nodes.ImageFileMode.Value = "On"
        nodes.ImageFilename.Value = str(path)

    def show(self, light):
        mode = self.camera.mode
        plane = mosaic(cv2.resize(light, (mode.width, mode.height)), mode.bayer)
        self.play((plane * 4095).round().astype(np.uint16))


def fake_program(folder, monkeypatch, name, script):
    """Put a shell script first on the PATH, in place of a program of the Pi's."""
    program = folder / "bin" / name
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
