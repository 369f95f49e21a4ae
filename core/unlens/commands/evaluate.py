"""`unlens evaluate`."""

import functools
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unlens.commands.options import FILE, FOLDER, Command, choice_options, json_option, print_json

if TYPE_CHECKING:
    from unlens.arrays import Image
    from unlens.commands.choice import Choice
    from unlens.imaging.pixels import PixelSettings

_SHEET_ROWS = 24
_PROTOCOLS = (
    "convrml-dlmd",
    "gain-fit-dlmd",
    "modular-dlmd",
    "convrml-pld",
    "plain",
    "gain-fit",
    "plain-crop",
    "gain-fit-crop",
)


def _psf_of_the_dataset(command: Command) -> Command:
    @functools.wraps(command)
    def with_psf(**given: Any) -> None:
        from unlens.datasets import open_pairs

        if not (given["psf"] or given["model"]):
            given["psf"] = open_pairs(given["dataset"], split="test").psf_file
        command(**given)

    return with_psf


def _lpips() -> "Callable[[Image, Image], float]":
    """By name, because nothing in the core depends on torch."""
    try:
        metric: Callable[[Image, Image], float] = pkgutil.resolve_name("unlens_models.lpips:lpips")
    except ModuleNotFoundError as error:
        raise click.ClickException(
            "--lpips needs the [train] extra. In the unlens folder, run: pip install '.[train]'"
        ) from error
    return metric


@click.command()
@click.argument("dataset", type=FOLDER)
@click.option("--protocol", "protocol_name", type=click.Choice(_PROTOCOLS), required=True)
@_psf_of_the_dataset
@choice_options
@click.option("--lpips", is_flag=True, help="Score LPIPS too. It downloads VGG's weights once.")
@click.option("--release", type=click.Choice(["awb", "2026"]), help="For convrml-pld.")
@click.option("--calibration", type=FOLDER, help="For convrml-pld: the homographies' folder.")
@click.option("--sheet", type=FILE, help=f"Draw the first {_SHEET_ROWS} pairs in this PNG.")
@json_option
def evaluate(
    dataset: Path,
    protocol_name: str,
    choice: "Choice",
    pixels: "PixelSettings",
    lpips: bool,
    release: str | None,
    calibration: Path | None,
    sheet: Path | None,
    as_json: bool,
) -> None:
    """Score a method or a model on DATASET, or on its test split if it has one."""
    from unlens.commands.batch import refuse_overwriting
    from unlens.datasets import open_pairs
    from unlens.evaluation import Scored, mean_scores, score, score_sheet
    from unlens.files import write_atomically
    from unlens.imaging.write import encode_png
    from unlens.progress import progress_bar
    from unlens.protocols import pld_protocol, protocol_for

    if sheet and sheet.exists():
        refuse_overwriting([*choice.files, *dataset.glob("*/*"), *dataset.glob("*/*/*")], [sheet])
    pairs = open_pairs(dataset, pixels, choice.remembered, split="test")
    if pairs.unpaired:
        click.echo(f"Left out, for lack of a partner: {', '.join(pairs.unpaired[:20])}", err=True)
    if protocol_name == "convrml-pld":
        protocol = pld_protocol(dataset, pairs, release, calibration)
    else:
        protocol = protocol_for(protocol_name, pairs)
    scores = {}
    shown: list[Scored] = []
    with progress_bar("Scoring") as progress:
        for result in score(choice, pairs, protocol, _lpips() if lpips else None):
            scores[result.pair.id] = result.scores
            if sheet and len(shown) < _SHEET_ROWS:
                shown.append(result)
            progress(len(scores), len(pairs))
    if sheet:
        write_atomically(sheet, encode_png(score_sheet(shown, protocol.view)))

    means = mean_scores(list(scores.values()))
    if as_json:
        about = {"protocol": protocol_name, "reconstructor": choice.name, "count": len(scores)}
        print_json(about | means | {"pairs": scores, "unpaired": pairs.unpaired})
        return
    click.echo(f"{choice.name} on {len(scores)} pairs of {dataset}")
    click.echo(f"PSNR {means['psnr']:.2f} dB ({protocol_name})")
    click.echo(f"SSIM {means['ssim']:.3f} ({protocol_name})")
    if lpips:
        click.echo(f"LPIPS (VGG) {means['lpips']:.3f} ({protocol_name})")
    click.echo(f"{protocol_name} scores {protocol.summary}.")
    if protocol_name.endswith(("dlmd", "pld")) and len(scores) < 999:
        click.echo(
            "The papers score 1,000 test pairs, so these figures do not compare with theirs."
        )
