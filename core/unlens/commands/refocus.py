"""`unlens refocus`: one capture, reconstructed at several depths."""

import itertools
import math
from pathlib import Path

import click
import cv2
import numpy as np

from unlens.arrays import Floats, Image, Picture8, describe, shape_of
from unlens.commands.batch import refuse_overwriting
from unlens.commands.options import (
    FILE,
    FOLDER,
    PATH,
    Between,
    json_option,
    pixel_options,
    print_json,
)
from unlens.errors import InputError, naming
from unlens.files import write_atomically
from unlens.imaging.folders import list_images
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import psf_at, read_psf
from unlens.imaging.read import read_measurement
from unlens.imaging.sheet import wrapped_sheet
from unlens.imaging.view import View, white_point
from unlens.imaging.write import encode_npy, encode_png
from unlens.optics.depth import FocalStack, all_in_focus
from unlens.optics.volume import separate_planes
from unlens.progress import Progress, progress_bar
from unlens.recon.methods import METHODS, build_method
from unlens.threads import in_threads_reporting

MAX_VOXELS = 60_000_000
_SHEET_COLUMNS = 4


@click.command()
@click.argument("capture", type=FILE)
@click.argument("more_psfs", metavar="[PSF]...", type=PATH, nargs=-1)
@click.option(
    "--psf",
    "psfs",
    type=PATH,
    multiple=True,
    help="A PSF or a folder of them, in order of distance. They may also follow CAPTURE.",
)
@click.option("-o", "--output", type=FOLDER, required=True, help="The folder to write.")
@click.option(
    "--planes",
    type=click.IntRange(2, 200),
    metavar="N",
    help="Depths from the first PSF's to the last's.  [default: one for each PSF]",
)
@click.option(
    "--method",
    type=click.Choice([*METHODS, "volume"]),
    default="wiener",
    show_default=True,
    help="volume solves for all depths at once, leaving each with only its own light.",
)
@click.option("--iterations", type=click.IntRange(min=1), metavar="N", help="For all but wiener.")
@click.option("--strength", type=Between(1e-4, 1e4), default=1.0, help="More is smoother.")
@click.option("--format", "file_type", type=click.Choice(["png", "npy"]), default="png")
@pixel_options
@json_option
def refocus(
    capture: Path,
    more_psfs: tuple[Path, ...],
    psfs: tuple[Path, ...],
    output: Path,
    planes: int | None,
    method: str,
    iterations: int | None,
    strength: float,
    file_type: str,
    pixels: PixelSettings,
    as_json: bool,
) -> None:
    """Reconstruct a capture at several depths, from PSFs measured at several distances.

    It writes each plane, an all-in-focus picture, a depth map and a sheet of them all.
    """
    measurement = read_measurement(capture, pixels)
    paths = [path for path in list_images([*psfs, *more_psfs]) if not path.samefile(capture)]
    shape, count = shape_of(measurement), planes or len(paths)
    if max(count, len(paths)) * math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{max(count, len(paths))} planes of {describe(shape)} are more than "
            f"{MAX_VOXELS // 10**6} million pixels in all.",
            hint="Use --downsample, or fewer PSFs or --planes.",
        )
    names = [*(f"plane-{index:03}" for index in range(count)), "all-in-focus", "depth"]
    files, sheet = [output / f"{name}.{file_type}" for name in names], output / "sheet.png"
    further = (output / f"plane-{index:03}.{file_type}" for index in itertools.count(count))
    # The rest of a longer, earlier stack would pass for this one's.
    stale = list(itertools.takewhile(Path.exists, further)) if files[-2].exists() else []
    refuse_overwriting([capture, *paths], [*files, *stale, sheet])

    def read(path: Path) -> Image:
        with naming(path):
            return psf_at(read_psf(path, **pixels.model_dump()), shape)

    stack = FocalStack([read(path) for path in paths])
    positions = np.linspace(0, len(stack) - 1, count).round(6).tolist()
    with progress_bar("Refocusing") as progress:
        pictures = _solve(measurement, stack, positions, method, iterations, strength, progress)
    merged, depth = all_in_focus(pictures)
    if method == "volume":
        merged = np.sum(pictures, axis=0)

    shown = _render(pictures, merged, depth / np.float32(len(pictures) - 1))
    arrays = [*pictures, merged, depth * np.float32(positions[1])]
    for path in stale:
        path.unlink()
    for path, picture, array in zip(files, shown, arrays, strict=True):
        write_atomically(path, encode_png(picture) if file_type == "png" else encode_npy(array))
    titles = [_title(paths, position) for position in positions]
    titles += ["All in focus", "Depth: blue first, red last"]
    write_atomically(sheet, encode_png(wrapped_sheet(shown, titles, _SHEET_COLUMNS)))
    if as_json:
        listed = [{"file": f, "position": p} for f, p in zip(files, positions, strict=False)]
        print_json({"psfs": paths, "planes": listed, "all_in_focus": files[-2], "depth": files[-1]})
    else:
        click.echo(f"Wrote {len(pictures)} planes in {output}. Start with {sheet}.")


def _solve(
    measurement: Image,
    stack: FocalStack,
    positions: list[float],
    method: str,
    iterations: int | None,
    strength: float,
    progress: Progress,
) -> list[Image]:
    if method == "volume":
        return separate_planes(measurement, [*map(stack.psf, positions)], iterations, progress)

    def solve(position: float, report: Progress) -> Image:
        return build_method(method, stack.psf(position), iterations, strength, report)(measurement)

    # A plane has a set-up of its own, which takes as much memory again as solving it.
    return list(in_threads_reporting(solve, positions, progress, 2 * math.prod(stack.shape)))


def _render(pictures: list[Image], merged: Image, depth: Floats) -> list[Picture8]:
    """The planes share one brightness, so that they can be compared."""
    gain = 1 / max(map(white_point, pictures))
    planes = [View().render(picture * np.float32(gain)) for picture in pictures]
    sharp = View(auto_brightness=True).render(merged)
    hues = cv2.applyColorMap(cv2.convertScaleAbs(depth, alpha=200, beta=28), cv2.COLORMAP_TURBO)
    coloured = hues[..., ::-1] * (sharp.mean(axis=2, keepdims=True) / 255)
    return [*planes, sharp, coloured.astype(np.uint8)]


def _title(paths: list[Path], position: float) -> str:
    before, part = paths[int(position)], position % 1
    return f"{before.name} + {part:.2f}" if part else before.name
