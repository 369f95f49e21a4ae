"""The commands that turn one kind of model file into another: `import`, `export`, `quantize`."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unlens.commands.options import FILE, FOLDER, json_option, pixel_options, print_json, psf_option
from unlens_models.cli import bundle_option

if TYPE_CHECKING:
    from unlens.imaging.pixels import PixelSettings
    from unlens_models.papers.published import Scaling


@click.command("import")
@click.argument("checkpoint", type=FILE)
@click.option(
    "--trained-on",
    type=click.Choice(["dlmd", "pld-rml", "pld-diffuser"]),
    help="The dataset, which sets the size, scaling and crop.",
)
@psf_option
@click.option(
    "--scaling",
    type=click.Choice(["legacy", "maximum"]),
    help="LenslessPiCam: legacy for the paper's models, maximum for later ones.",
)
@click.option(
    "--size",
    type=(click.IntRange(32, 8192),) * 2,
    metavar="HEIGHT WIDTH",
    help="LenslessPiCam: the size it was trained at, if not on DLMD at 135×240.",
)
@bundle_option
@pixel_options
@json_option
def import_checkpoint(
    checkpoint: Path,
    trained_on: str | None,
    psf: Path | None,
    scaling: "Scaling | None",
    size: tuple[int, int] | None,
    output: Path,
    pixels: "PixelSettings",
    as_json: bool,
) -> None:
    """Make a bundle of a published CHECKPOINT of ConvRML or LenslessPiCam.

    Only weights are read, and every one must fit.
    """
    from unlens.commands.batch import refuse_overwriting
    from unlens.errors import naming
    from unlens.progress import progress_bar
    from unlens_models.papers.published import Facts, import_bundle
    from unlens_models.weights import save_learned, weights_beside

    refuse_overwriting([checkpoint, psf], [output, weights_beside(output)])
    with progress_bar("Importing"), naming(checkpoint):
        facts = Facts(trained_on, psf, scaling, size, pixels)
        model, bundle = import_bundle(checkpoint, facts, output.stem)
    save_learned(model, output)
    bundle.write(output)
    description, parameters = bundle.manifest.description, model.parameter_count()
    if as_json:
        print_json({"bundle": output, "description": description, "parameters": parameters})
    else:
        click.echo(f"Wrote {output}, with {parameters:,} parameters. {description}")


@click.command()
@click.argument("model")
@click.option("-o", "--output", type=FILE, required=True, help="The .onnx file to write.")
@json_option
def export(model: str, output: Path, as_json: bool) -> None:
    """Write MODEL as one ONNX file, with nothing outside it, for any runtime."""
    from unlens.arrays import describe
    from unlens.bundle import Bundle, Model
    from unlens.bundle.archive import find_bundle
    from unlens.commands.batch import refuse_overwriting
    from unlens.files import write_atomically
    from unlens.progress import progress_bar
    from unlens_models.single_file import single_file

    refuse_overwriting([path := find_bundle(model)], [output])
    loaded = Model(Bundle.read(path))
    with progress_bar("Exporting"):
        write_atomically(output, single_file(loaded))
    shape = 1, 3, *loaded.working_shape
    if as_json:
        print_json({"onnx": output, "shape": shape})
    else:
        click.echo(f"Wrote {output}: from `measurement` to `picture`, both {describe(shape)}.")


@click.command()
@click.argument("model")
@click.argument("dataset", type=FOLDER)
@psf_option
@bundle_option
@pixel_options
@json_option
def quantize(
    model: str,
    dataset: Path,
    psf: Path | None,
    output: Path,
    pixels: "PixelSettings",
    as_json: bool,
) -> None:
    """Write MODEL with int8 convolutions, if that is faster here and costs at most 0.1 dB.

    It is calibrated and judged on the training split of DATASET.
    """
    from unlens.bundle import load_model
    from unlens.bundle.archive import SUFFIX, find_bundle
    from unlens.commands.batch import refuse_overwriting
    from unlens.datasets import open_pairs
    from unlens.errors import UnlensError
    from unlens.imaging.psf import read_psf
    from unlens.progress import progress_bar
    from unlens_models import int8

    pictures = (path for path in dataset.rglob("*") if path.suffix != SUFFIX)
    refuse_overwriting(chain([find_bundle(model), psf], pictures), [output])
    loaded = load_model(model, read_psf(psf) if psf else None)
    pairs = open_pairs(dataset, pixels, loaded.manifest.pixels, split="train")
    with progress_bar("Quantizing") as progress:
        bundle, verdict = int8.quantize(loaded, pairs, progress)
    if as_json:
        print_json(verdict._asdict() | {"bundle": output if verdict.pays else None})
    found = (
        f"int8 runs at {verdict.speedup:.2f}× the speed here, and costs {verdict.cost_db:.2f} dB "
        f"on {verdict.pairs} held-out pairs."
    )
    if not verdict.pays:
        raise UnlensError(
            found,
            hint=f"It needs {int8.MIN_SPEEDUP}× for at most {int8.MAX_COST_DB} dB, "
            "so nothing was written.",
        )
    bundle.write(output)
    if not as_json:
        click.echo(f"{found} Wrote {output}")
