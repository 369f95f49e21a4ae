"""Time and disk space for a triple of the paper's rig.

Three 1920×1200 cameras at 8 bits expose for 80, 50 and 4 ms before a monitor that settles in
100 ms. Everything is unlens's own but the cameras: the wait that calibration measured, JPEG photos,
a real pygame window on a 1920×1080 X server, every check, and files synced to disk. The simulator
renders the frames beforehand, and stand-ins hand them over once their exposure time has passed.
A second run adds the time that a frame takes on its third of a USB 3 link.

    python -m benchmarks.rig.speed [FOLDER_TO_KEEP_THE_CALIBRATION_IN] [PHOTOS]
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.rig.replay import render, replaying_rig
from tests.host.trials import simulated, write_plan
from tests.host.xserver import xvfb

from unlens.datasets.store import Dataset
from unlens.imaging.write import encode_jpeg
from unlens_device.jobs import Job
from unlens_host.calibration.storing import calibrate_into, stored_calibration
from unlens_host.collection.run import collect
from unlens_host.displays.monitor import Monitor
from unlens_host.sources import PhotoList, drawn_picture

COUNT = 60
EXPOSURES_MS = {"rml": 80, "diffuser": 50, "lens": 4}
DIMMING = {"rml": 0.2, "diffuser": 0.44, "lens": 0.68}
"""So that those exposures bring a white picture near full scale."""
LINK_BYTES_PER_S = 320e6 / 3
PUBLISHED_S, PUBLISHED_BYTES = 1.1, 6.9e6


def main(home: Path, photos: Path | None) -> None:
    if photos is None:
        (photos := home / "photos").mkdir(exist_ok=True)
        for number in range(COUNT):
            (photos / f"{number}.jpg").write_bytes(encode_jpeg(drawn_picture(number, (375, 500))))
    settings = {
        "simulator": {"sensor_height": 1200, "monitor_height": 1080},
        "cameras": {name: {"exposure_ms": ms} for name, ms in EXPOSURES_MS.items()},
        "photos": {"folder": str(photos), "count": COUNT},
    }
    plan = write_plan(home / "plan.yaml", settings, {"bit_depth": 8, "downsample": 4})
    world, rig = simulated(plan)
    world.monitor.settle_s, world.monitor.slowest_settle_s = 0.1, 0.2
    for name, share in DIMMING.items():
        world.optics(name).colours *= share
    with rig:
        findings = (stored_calibration(plan) or calibrate_into(rig, Job("calibration"))).findings
    print(f"Calibration chose a wait of {findings.settle_ms} ms", flush=True)
    listed = PhotoList.of(photos)
    pictures = (listed.load(n, findings.picture_shape, "crop").pixels for n in range(COUNT))
    frames = render(world, findings, pictures)

    delays = {
        "exposure alone": lambda frame: frame.exposure_us / 1e6,
        "with USB transfer": lambda f: f.exposure_us / 1e6 + f.pixels.size / LINK_BYTES_PER_S,
    }
    with xvfb(1920, 1080) as os.environ["DISPLAY"]:
        for words, delay_s in delays.items():
            with tempfile.TemporaryDirectory() as folder:
                rig = replaying_rig(plan, findings, frames, Monitor(0), delay_s)
                seconds, retakes = timed(rig, Path(folder))
                index = Dataset(Path(folder)).index
                stored = [index[sample].frames for sample in index.ids()]
            print(
                f"{seconds:.3f} s a triple, {words}: {PUBLISHED_S / seconds:.1f} times the "
                f"published rate ({retakes} retakes)"
            )
    for name in EXPOSURES_MS:
        sizes = np.array([frames[name].bytes for frames in stored])
        print(
            f"{name}: {sizes.mean() / 1e6:.2f} MB a frame, {sizes.mean() / PUBLISHED_BYTES:.1%} of "
            f"the published size; at most {sizes.max() / 1e6:.2f} MB"
        )


def timed(rig, folder: Path) -> tuple[float, int]:
    """From the first photo's flip to the flip of the closing reference, when all is on disk."""
    flips = []
    rig.display.on_flip = lambda: flips.append(time.monotonic())
    with rig:
        result = collect(rig, folder, Job("collection"))
    assert result["samples"] == COUNT
    return (flips[-1] - flips[2]) / COUNT, result["retakes"]


if __name__ == "__main__":
    given = [Path(word).absolute() for word in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        main(given[0] if given else Path(scratch), given[1] if given[1:] else None)
