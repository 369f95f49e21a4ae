"""`unlens reconstruct`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unlens.commands.options import PATH, Between, choice_options, json_option, output_option

if TYPE_CHECKING:
    from unlens.progress import Progress

_MANY_CLIPPED = 0.1
_SHORTEN = "Shorten the exposure: the picture will be poor."
_ANOTHER_MASK = (
    "It does not seem to fit this PSF or model. "
    "If the picture is poor, capture a PSF with this camera, as its mask now sits."
)


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=PATH, metavar="INPUT...")
@output_option
@choice_options
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["png", "npy"]),
    help="png (the default) is to look at; npy is the whole frame, unturned, as float32.",
)
@click.option("--gamma", type=Between(0.1, 10), metavar="X", help="2.2 lifts a PNG's shadows.")
@json_option
def reconstruct(
    inputs: tuple[Path, ...],
    output: Path,
    file_format: str | None,
    gamma: float | None,
    as_json: bool,
    **wanted: Any,
) -> None:
    """Turn captures into pictures. Each INPUT is a file or a folder of them."""
    from unlens.commands.batch import convert_all, output_format, plan_outputs, share_cores
    from unlens.commands.choice import Choice
    from unlens.imaging.folders import list_images
    from unlens.imaging.raw import clipped_share
    from unlens.imaging.write import encode_npy, encode_png

    def convert(source: Path, progress: "Progress") -> bytes:
        measurement = choice.read(source)
        if (clipped := clipped_share(measurement)) > _MANY_CLIPPED:
            _warn(source, f"{clipped:.0%} of it is saturated. {_SHORTEN}")
        picture = choice(measurement, progress)
        if source == sources[0] and choice.is_from_another_mask(measurement):
            _warn(source, _ANOTHER_MASK)
        if file_format == "npy":
            return encode_npy(picture)
        return encode_png(view.render(picture, measurement))

    sources = list_images(inputs)
    share_cores(len(sources))
    choice = Choice(**wanted)
    view = choice.view.model_copy(update={"gamma": gamma} if gamma else {})
    file_format = output_format(file_format, output)
    plan = plan_outputs(sources, output, file_format, choice.files)
    convert_all(plan, convert, "Reconstructing", choice.frame_pixels, as_json)


def _warn(source: Path, words: str) -> None:
    click.echo(f"Warning: {source}: {words}", err=True)
