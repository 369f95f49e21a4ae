"""`unlens simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from unlens.commands.options import FILE, PATH, Between, json_option, output_option

if TYPE_CHECKING:
    from unlens.progress import Progress


@click.command()
@click.argument("photos", nargs=-1, required=True, type=PATH, metavar="PHOTO...")
@click.option("--psf", type=FILE, required=True, help="The camera's picture of a point source.")
@output_option
@click.option("--snr", type=Between(-30, 120), metavar="DB", help="Add shot noise at this ratio.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Make the noise repeatable.")
@click.option(
    "--downsample", type=click.IntRange(min=1), metavar="N", help="Shrink the PSF by this factor."
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["png", "npy"]),
    help="png (the default) has 16 bits; npy is float32.",
)
@json_option
def simulate(
    photos: tuple[Path, ...],
    psf: Path,
    output: Path,
    snr: float | None,
    seed: int | None,
    downsample: int | None,
    file_format: str | None,
    as_json: bool,
) -> None:
    """Turn photos into what a lensless camera would record, at the PSF's size.

    Each photo fills the frame, cut to fit if its shape differs.
    """
    import math
    import os

    import numpy as np

    from unlens.commands.batch import convert_all, output_format, plan_outputs
    from unlens.frame import Frame
    from unlens.imaging.folders import PHOTO_SUFFIXES, list_images, plain_name
    from unlens.imaging.forward import Convolution, add_shot_noise
    from unlens.imaging.psf import read_psf
    from unlens.imaging.read import read_photo
    from unlens.imaging.resize import cover
    from unlens.imaging.write import as_counts, encode_frame, encode_npy

    def convert(source: Path, _: "Progress") -> bytes:
        photo = np.divide(read_photo(source), 255, dtype=np.float32)
        measurement = camera(cover(photo, camera.shape))
        if snr is not None:
            # A photo's noise depends on its name alone, not on which others are simulated with it.
            entropy = None if seed is None else [seed, *os.fsencode(plain_name(source.stem))]
            measurement = add_shot_noise(measurement, snr, np.random.default_rng(entropy))
        if file_format == "npy":
            return encode_npy(measurement)
        return encode_frame(Frame(as_counts(measurement), 16))

    file_format = output_format(file_format, output)
    camera = Convolution(read_psf(psf, downsample=downsample))
    plan = plan_outputs(list_images(photos, PHOTO_SUFFIXES), output, file_format, [psf])
    convert_all(plan, convert, "Simulating", math.prod(camera.shape), as_json)
