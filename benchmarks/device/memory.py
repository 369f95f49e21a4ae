"""The memory that an HQ camera needs, on boards of 512 MB and of 4 GB.

The board's size is told to unlens, not enforced. About 15 MB are the stand-in camera's own.

    python -m benchmarks.device.memory
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.device.meter import Meter, compare
from benchmarks.device.routes import Still

from unlens.imaging.write import encode_frame
from unlens_device import cli
from unlens_device.appliance import Appliance
from unlens_device.equipment import Given
from unlens_device.web.app import create_app

CASES = {
    "2028×1520, 512 MB": ((1520, 2028), 430e6),  # what the system leaves of each
    "2028×1520, 4 GB": ((1520, 2028), 3800e6),
    "4056×3040, 4 GB": ((3040, 4056), 3800e6),
}


def survey(shape, memory):
    cli._prepare_to_serve()
    meter, camera, sysconf = Meter(), Still(shape), os.sysconf
    told = {"SC_PHYS_PAGES": int(memory) // sysconf("SC_PAGE_SIZE")}
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch("unlens_device.equipment.open_camera", return_value=camera),
        mock.patch("os.sysconf", lambda name: told.get(name) or sysconf(name)),
    ):
        (psf := Path(scratch, "psf.png")).write_bytes(encode_frame(camera.point))
        camera.point, given = None, Given("pi", (psf,))
        with meter.time("Reading --psf", lambda: Appliance(Path(scratch), given)) as device:
            meter.serve(create_app(device, sign_in=False))
            pictures = device.live.pictures
            meter.time("The first picture", lambda: pictures.wait(0, 100))
            meter.time("Five more", lambda: pictures.wait(pictures.number + 4, 100))
            meter("POST", "stills")
            meter.time("Five more after it", lambda: pictures.wait(pictures.number + 4, 100))
    return meter.rows


if __name__ == "__main__":
    compare(survey, CASES)
