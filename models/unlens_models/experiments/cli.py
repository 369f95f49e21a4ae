"""`unlens experiment`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from unlens.commands.options import (
    FOLDER,
    PATH,
    json_option,
    pixel_options,
    print_json,
    psf_option,
)
from unlens_models.cli import set_option

if TYPE_CHECKING:
    from unlens.imaging.pixels import PixelSettings


@click.command()
@click.argument(
    "name", type=click.Choice(["methods", "snr", "auxiliary", "dataset-size", "cameras"])
)
@click.argument("sources", metavar="CAMERA...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=FOLDER, required=True, help="The folder for the results.")
@psf_option
@click.option("--photos", type=FOLDER, help="The scenes, for a camera that is given as its PSF.")
@click.option("--small", is_flag=True, help="Shrink every model, to run on a laptop.")
@set_option
@click.option(
    "--drunet",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Trained DRUNet weights, for the methods that use them.",
)
@click.option("--lpips/--no-lpips", default=True, help="LPIPS downloads VGG's weights once.")
@pixel_options
@json_option
def experiment(
    name: str,
    sources: tuple[Path, ...],
    output: Path,
    psf: Path | None,
    photos: Path | None,
    small: bool,
    settings: tuple[str, ...],
    drunet: Path | None,
    lpips: bool,
    pixels: "PixelSettings",
    as_json: bool,
) -> None:
    """Run one of the papers' experiments, and write its table, plot and pictures.

    CAMERA is a dataset with a test split, or a PSF to simulate one from. `cameras` compares
    several. The same command resumes, and experiments in one folder share their trials.
    """
    if psf and len(sources) > 1:
        raise click.UsageError("--psf is for one dataset. Put each one's PSF in its folder.")
    from unlens.commands.batch import refuse_overwriting
    from unlens_models.experiments import cameras, report
    from unlens_models.experiments.plans import EXPERIMENTS
    from unlens_models.experiments.runner import Runner
    from unlens_models.recipe import setting

    refuse_overwriting([psf, *sources], [output / f"{name}.png", output / f"{name}-pictures.png"])
    opened = {
        label: cameras.simulated_camera(source, photos, pixels)
        if source.is_file()
        else cameras.real_camera(source, psf, pixels)
        for label, source in zip(_labels(sources), sources, strict=True)
    }
    runner = Runner(opened, output / "trials", small, [*map(setting, settings)], drunet, lpips)
    results = list(runner.run(chosen := EXPERIMENTS[name]))
    report.write_report(output / name, runner.folder, chosen, results)
    if as_json:
        print_json(report.records(results))
        return
    click.echo(report.table(chosen, results))
    click.echo(f"Each was scored on {results[0][1].count} test pairs.")
    if name == "methods" and not drunet:
        click.echo("With no --drunet, plug-and-play is left out and DRUNet starts from scratch.")
    click.echo(f"Wrote {output / name}.md, .csv, .png and -pictures.png")


def _labels(sources: tuple[Path, ...]) -> list[str]:
    """The shortest names that tell the cameras apart."""
    for labels in ([each.stem for each in sources], [each.parent.name for each in sources]):
        if len(set(labels)) == len(labels):
            return labels
    return list(map(str, sources))
