"""`unlens dataset`."""

from pathlib import Path
from typing import Any

import click
from rich.filesize import decimal

from unlens.commands.options import (
    FOLDER,
    Between,
    json_option,
    pixel_options,
    print_json,
    psf_option,
)
from unlens.datasets import inspection
from unlens.datasets.conversion import ImportOptions
from unlens.datasets.exporting import LAYOUTS, export_dataset
from unlens.datasets.importing import import_dataset
from unlens.datasets.pld import RELEASES
from unlens.datasets.store import Dataset, is_dataset
from unlens.datasets.writer import DatasetWriter
from unlens.imaging.pixels import PixelSettings
from unlens.progress import progress_bar

_LISTED = 20

dataset_argument = click.argument("folder", metavar="DATASET", type=FOLDER)
output_option = click.option("-o", "--output", type=FOLDER, required=True, help="A new folder.")


@click.group()
def dataset() -> None:
    """Check, describe, import and export datasets."""


@dataset.command()
@dataset_argument
@click.option("--quick", is_flag=True, help="Compare checksums, but do not decode the frames.")
@click.option("--repair", is_flag=True, help="Give up what is damaged, for `collect` to retake.")
@json_option
def verify(folder: Path, quick: bool, repair: bool, as_json: bool) -> None:
    """Check that every sample has all its frames, unharmed. Exits with 1 if not."""
    with progress_bar("Verifying") as progress:
        verdict = inspection.verify(folder, progress, quick=quick)
    if repair and verdict.problems and is_dataset(folder):
        with DatasetWriter(folder) as writer:
            writer.withdraw(verdict.damaged, "It was found damaged.")
            writer.give_up_damaged_lines()
        click.echo("What is damaged has been given up. The rest can be used.", err=True)
    if as_json:
        print_json(verdict._asdict())
    else:
        _list("Skipped when it was made", verdict.skipped)
        _list("Problems", verdict.problems)
        click.echo(f"{verdict.samples:,} samples, {len(verdict.problems) or 'no'} problems.")
    if verdict.problems:
        raise click.exceptions.Exit(1)


@dataset.command()
@dataset_argument
@json_option
def info(folder: Path, as_json: bool) -> None:
    """Say what a dataset holds."""
    about = inspection.describe_dataset(folder)
    if as_json:
        print_json(about)
        return
    size = f", about {decimal(about['bytes'])}" if "bytes" in about else ""
    click.echo(f"{about['samples']:,} samples{size} ({about['origin']})")
    faults = "skipped", "withdrawn", "unpaired", "damaged_lines"
    lacking = {key.replace("_", " "): about[key] for key in faults if about.get(key)}
    for name, count in (about["splits"] | lacking).items():
        click.echo(f"  {name}: {count:,}")
    for name, camera in about.get("cameras", {}).items():
        facts = [
            camera["role"],
            "{1}×{0}".format(*camera["shape"]),
            f"{camera['bit_depth']} bits" if camera["bit_depth"] > 1 else "float",
            camera["bayer"],
            camera["exposure_us"] and f"{camera['exposure_us'] / 1000:g} ms",
            camera["source"],
            camera["psf"] and "with its PSF",
        ]
        click.echo(f"{name}: {', '.join(filter(None, facts))}")


@dataset.command("import", short_help="Convert the dataset of another project.")
@click.argument("source", type=FOLDER)
@output_option
@psf_option
@click.option("--release", type=click.Choice(list(RELEASES)), help="Which release of PLD it is.")
@click.option("--calibration", type=FOLDER, help="The folder of PLD's lens and homography files.")
@click.option("--targets", type=FOLDER, help="The pictures shown, if SOURCE has only captures.")
@click.option(
    "--place",
    type=(int, int, click.IntRange(1, 8000), click.IntRange(1, 8000)),
    metavar="TOP LEFT HEIGHT WIDTH",
    help="Where a shown picture lies in an upright, full-size reconstruction.",
)
@click.option("--angle", type=Between(-45, 45), default=0, help="Degrees to turn it first.")
@click.option("--upside-down", is_flag=True, help="Reconstructions need half a turn.")
@click.option("--mask", type=int, metavar="LABEL", help="Of several masks, the one to take.")
@pixel_options
@json_option
def import_(
    source: Path, output: Path, pixels: PixelSettings, as_json: bool, **options: Any
) -> None:
    """Convert a DLMD, PLD or LenslessPiCam folder, or a local Hugging Face copy."""
    with progress_bar("Importing") as progress:
        result = import_dataset(source, output, ImportOptions(pixels, **options), progress)
    if as_json:
        print_json(result)
        return
    _list("Left out, for lack of a partner", result["unpaired"])
    _list("Skipped", result["skipped"])
    click.echo(f"{output} has {result['samples']:,} samples, from {result['layout']}.")


@dataset.command()
@dataset_argument
@output_option
@click.option("--format", "layout", type=click.Choice(list(LAYOUTS)), required=True)
@click.option("--camera", metavar="NAME", help="The lensless camera, if not the first.")
@json_option
def export(folder: Path, output: Path, layout: str, camera: str | None, as_json: bool) -> None:
    """Write the processed, aligned pairs for another project's loader."""
    with progress_bar("Exporting") as progress:
        samples = export_dataset(Dataset(folder), output, layout, camera, progress)
    if as_json:
        print_json({"folder": output, "format": layout, "samples": samples})
    else:
        click.echo(f"Wrote {samples:,} samples to {output}.")


def _list(heading: str, lines: list[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _LISTED:,} more (see --json)"] * (len(lines) > _LISTED)
        click.echo("\n  ".join([f"{heading}:", *lines[:_LISTED], *more]))
