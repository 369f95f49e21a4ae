"""`unlens evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from unlens.commands.options import FILE, FOLDER, choice_options, json_option, print_json

if TYPE_CHECKING:
    from unlens.commands.choice import Choice
    from unlens.imaging.pixels import PixelSettings

_SHEET_ROWS = 24
_PROTOCOLS = "convrml-dlmd", "gain-fit-dlmd", "modular-dlmd", "convrml-pld", "plain", "gain-fit"


@click.command()
@click.argument("dataset", type=FOLDER)
@click.option("--protocol", "protocol_name", type=click.Choice(_PROTOCOLS), required=True)
@choice_options
@click.option("--sheet", type=FILE, help=f"Draw the first {_SHEET_ROWS} pairs in this PNG.")
@json_option
def evaluate(
    dataset: Path,
    protocol_name: str,
    choice: "Choice",
    pixels: "PixelSettings",
    sheet: Path | None,
    as_json: bool,
) -> None:
    """Score a method or a model on DATASET, or on its test split if it has one."""
    from unlens.commands.batch import refuse_overwriting
    from unlens.datasets import open_pairs
    from unlens.evaluation import mean_scores, score, score_sheet
    from unlens.files import write_atomically
    from unlens.imaging.write import encode_png
    from unlens.progress import progress_bar
    from unlens.protocols import PROTOCOLS

    if sheet:
        refuse_overwriting([*choice.files, *dataset.glob("*/*"), *dataset.glob("*/*/*")], [sheet])
    pairs = open_pairs(dataset, pixels, choice.remembered, split="test")
    if pairs.unpaired:
        click.echo(f"Left out, for lack of a partner: {', '.join(pairs.unpaired[:20])}", err=True)
    protocol, scores, shown = PROTOCOLS[protocol_name], {}, []
    with progress_bar("Scoring") as progress:
        for result in score(choice, pairs, protocol):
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
    click.echo(f"{protocol_name} scores {protocol.summary}.")
    if protocol_name.endswith(("dlmd", "pld")) and len(scores) < 999:
        click.echo(
            "The papers score 1,000 test pairs, so these figures do not compare with theirs."
        )
