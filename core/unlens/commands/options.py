"""Options that several commands share."""

import functools
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from unlens.recon import METHODS

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
PATH = click.Path(path_type=Path)
"""A path that does not exist is a failure for its reader to name, not wrong usage."""


class Between(click.FloatRange):
    """Click's own range lets NaN through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
psf_option = click.option("--psf", type=FILE, help="The camera's picture of a point source.")
output_option = click.option(
    "-o", "--output", type=PATH, required=True, help="A file for one input, or a folder."
)
model_option = click.option(
    "--model", metavar="MODEL", help="A bundle file, or the name of a built-in one."
)

_PIXEL_OPTIONS = {
    "downsample": (click.IntRange(min=1), "N", "Shrink captures by this factor."),
    "bit_depth": (click.IntRange(1, 32), "N", "Bits per count, if fewer than the file holds."),
    "black_level": (Between(min=0), "N", "The count of a pixel in the dark."),
    "bayer": (
        click.Choice(["RGGB", "BGGR", "GRBG", "GBRG"], case_sensitive=False),
        "PATTERN",
        "Treat one-channel files as this mosaic: RGGB, BGGR, GRBG or GBRG.",
    ),
    "channels": (
        click.Choice(["RGB", "BGR"], case_sensitive=False),
        "ORDER",
        "RGB, or BGR for arrays saved from OpenCV.",
    ),
}


def pixel_options(command: Command) -> Command:
    """Add the options for reading pixels. The command gets them as one `pixels` argument."""

    @functools.wraps(command)
    def with_pixels(**given: Any) -> None:
        from unlens.formats import parse
        from unlens.imaging.pixels import PixelSettings

        pixels = parse(PixelSettings, {name: given.pop(name) for name in _PIXEL_OPTIONS})
        command(pixels=pixels, **given)

    for name, (kind, metavar, summary) in reversed(_PIXEL_OPTIONS.items()):
        flag = "--" + name.replace("_", "-")
        click.option(flag, type=kind, metavar=metavar, help=summary)(with_pixels)
    return with_pixels


def print_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2, default=str))


def choice_options(command: Command) -> Command:
    """Add the options that `Choice` takes."""
    options = (
        psf_option,
        model_option,
        click.option(
            "--method", type=click.Choice(METHODS), help="A method that needs no training."
        ),
        click.option(
            "--iterations", type=click.IntRange(min=1), metavar="N", help="For such a method."
        ),
        click.option(
            "--strength",
            type=Between(1e-6, 1e6),
            metavar="X",
            help="Above 1, wiener, refined and admm smooth more.",
        ),
        pixel_options,
    )
    for option in reversed(options):
        command = option(command)
    return command
