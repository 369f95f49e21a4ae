"""The training commands."""

import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unlens.commands.options import (
    FILE,
    FOLDER,
    Between,
    json_option,
    pixel_options,
    print_json,
    psf_option,
)

if TYPE_CHECKING:
    from unlens.imaging.pixels import PixelSettings


def _crop(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+):(\d+),(\d+):(\d+)", text.replace(" ", ""))):
        raise click.BadParameter("Give rows, then columns, as in 0:210,62:442.")
    return tuple(map(int, match.groups()))


@click.command()
@click.argument("dataset", type=FOLDER, required=False)
@psf_option
@click.option("-o", "--output", type=FILE, required=True, help="The bundle to write.")
@click.option("--recipe", default="live", metavar="NAME_OR_FILE", show_default=True)
@click.option("--photos", type=FOLDER, help="Photos to train on. Without them, scenes are drawn.")
@click.option(
    "--minutes",
    type=Between(0, 1e6, min_open=True),
    metavar="N",
    help="The time for all steps together. The live recipe takes 10.",
)
@click.option("--crop", callback=_crop, metavar="T:B,L:R", help="The part of the frame to show.")
@click.option(
    "--flip", type=click.Choice(["vertical", "horizontal", "both"]), help="Turn it upright."
)
@pixel_options
@json_option
def train(
    dataset: Path | None,
    psf: Path | None,
    output: Path,
    recipe: str,
    photos: Path | None,
    minutes: float | None,
    crop: tuple[int, ...] | None,
    flip: str | None,
    pixels: "PixelSettings",
    as_json: bool,
) -> None:
    """Train a model from the pairs in DATASET, from a PSF, or from both.

    After an interruption, the same command goes on from its last checkpoint.
    """
    started = time.monotonic()
    from unlens_models.job import Request, run

    view: dict[str, object] = {"crop": crop} if crop else {}
    if flip:
        view |= {"flip_vertical": flip != "horizontal", "flip_horizontal": flip != "vertical"}
    report = run(Request(dataset, psf, output, recipe, photos, minutes, view, pixels), started)
    if as_json:
        print_json(report._asdict())
        return
    if report.unexplained is not None:
        click.echo(f"The fitted camera explains {1 - report.unexplained:.1%} of a capture.")
    click.echo(
        f"PSNR on {report.validation}: {report.psnr_before:.2f} dB with wiener, "
        f"{report.psnr:.2f} dB after {report.steps} steps."
    )
    click.echo(f"Wrote {report.bundle}, and before-and-after pictures in {report.pictures}")
