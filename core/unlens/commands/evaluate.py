"""`unlens evaluate`."""

import functools
import pkgutil
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import click

from unlens.arrays import Image
from unlens.commands.batch import refuse_overwriting, share_cores
from unlens.commands.choice import Choice
from unlens.commands.options import FILE, FOLDER, choice_options, json_option, print_json
from unlens.datasets import Pairs, open_pairs
from unlens.datasets.pld import RELEASES
from unlens.errors import MissingExtraError
from unlens.evaluation import Scored, mean_scores, score_pair, score_sheet
from unlens.files import write_atomically
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.write import encode_png
from unlens.progress import Progress, progress_bar
from unlens.protocols import PLD_PROTOCOL, PROTOCOLS, pld_protocol, protocol_for
from unlens.threads import in_threads_reporting

_SHEET_ROWS = 24


@click.command()
@click.argument("dataset", type=FOLDER)
@click.option(
    "--protocol", "protocol_name", type=click.Choice([*PROTOCOLS, PLD_PROTOCOL]), required=True
)
@choice_options
@click.option("--lpips", is_flag=True, help="Score LPIPS too. It downloads VGG's weights once.")
@click.option("--release", type=click.Choice(list(RELEASES)), help="For convrml-pld.")
@click.option("--calibration", type=FOLDER, help="For convrml-pld: the homographies' folder.")
@click.option("--sheet", type=FILE, help=f"Draw the first {_SHEET_ROWS} pairs in this PNG.")
@json_option
def evaluate(
    dataset: Path,
    protocol_name: str,
    pixels: PixelSettings,
    lpips: bool,
    release: str | None,
    calibration: Path | None,
    sheet: Path | None,
    as_json: bool,
    **wanted: Any,
) -> None:
    """Score a method or a model on DATASET, or on its test split if it has one."""

    @functools.cache
    def test_pairs(remembered: PixelSettings) -> Pairs:
        return open_pairs(dataset, pixels, remembered, split="test")

    if sheet and sheet.suffix.lower() not in (".png", ""):
        raise click.UsageError(f"{sheet} should end in .png.")
    share_cores(files=1000)
    choice = Choice(pixels, **wanted, find_psf=lambda: test_pairs(AS_STORED).psf_file)
    pairs = test_pairs(choice.remembered)
    if sheet:
        inside = dataset.glob("*/*"), dataset.glob("*/*/*")
        refuse_overwriting(chain(choice.files, [pairs.psf_file], *inside), [sheet])
    if pairs.unpaired:
        click.echo(f"Left out, for lack of a partner: {', '.join(pairs.unpaired[:20])}", err=True)
    if protocol_name == PLD_PROTOCOL:
        protocol = pld_protocol(dataset, pairs, release, calibration)
    else:
        protocol = protocol_for(protocol_name, pairs)
    metric = _lpips() if lpips else None

    def score(index: int, report: Progress) -> Scored:
        return score_pair(lambda measurement: choice(measurement, report), pairs[index], protocol)

    scores = {}
    shown: list[Scored] = []
    with progress_bar("Scoring") as progress:
        for result in in_threads_reporting(score, range(len(pairs)), progress, choice.frame_pixels):
            scores[result.pair.id] = result.with_lpips(metric).scores
            if sheet and len(shown) < _SHEET_ROWS:
                shown.append(result)
    if sheet:
        write_atomically(sheet, encode_png(score_sheet(shown, protocol.view)))

    means = mean_scores(list(scores.values()))
    if as_json:
        about = {"protocol": protocol_name, "reconstructor": choice.name, "count": len(scores)}
        print_json(about | means | {"pairs": scores, "unpaired": pairs.unpaired})
        return
    camera = f", camera {pairs.camera}" if pairs.camera else ""
    click.echo(f"{choice.name} on {len(scores)} pairs of {dataset}{camera}")
    click.echo(f"PSNR {means['psnr']:.2f} dB ({protocol_name})")
    click.echo(f"SSIM {means['ssim']:.3f} ({protocol_name})")
    if lpips:
        click.echo(f"LPIPS (VGG) {means['lpips']:.3f} ({protocol_name})")
    click.echo(f"{protocol_name} scores {protocol.summary}.")
    if protocol_name.endswith(("dlmd", "pld")) and len(scores) < 999:
        click.echo(
            "The papers score 1,000 test pairs, so these figures do not compare with theirs."
        )


def _lpips() -> Callable[[Image, Image], float]:
    """By name, because nothing in the core depends on torch."""
    try:
        metric: Callable[[Image, Image], float] = pkgutil.resolve_name("unlens_models.lpips:lpips")
    except ModuleNotFoundError as error:
        raise MissingExtraError("--lpips", "train", error) from error
    return metric
