"""The commands that train: `train`, `distill` and `recipes`."""

import functools
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unlens.commands.options import (
    FILE,
    FOLDER,
    Between,
    Command,
    json_option,
    pixel_options,
    print_json,
    psf_option,
)

if TYPE_CHECKING:
    from unlens_models.job import Report, Request

bundle_option = click.option(
    "-o", "--output", type=FILE, required=True, help="The bundle to write."
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change the recipe, as in training.batch=4.",
)


def _crop(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+):(\d+),(\d+):(\d+)", text.replace(" ", ""))):
        raise click.BadParameter("Give rows, then columns, as in 0:210,62:442.")
    return tuple(map(int, match.groups()))


def training_options(command: Command) -> Command:
    """The command gets a `request`, and the time at which it `started`."""

    @psf_option
    @bundle_option
    @click.option("--recipe", default="live", metavar="NAME_OR_FILE", show_default=True)
    @set_option
    @click.option("--small", is_flag=True, help="Shrink the recipe, to try it in a minute.")
    @click.option(
        "--photos", type=FOLDER, help="Photos to train on. Without them, scenes are drawn."
    )
    @click.option(
        "--minutes",
        type=Between(0, 1e6, min_open=True),
        metavar="N",
        help="The time for all steps together. The live recipe takes 10.",
    )
    @click.option("--init", type=FILE, help="Fine-tune the model of this earlier run.")
    @click.option("--freeze", multiple=True, metavar="PART", help="Leave this part untrained.")
    @click.option("--progress", type=FOLDER, help="Keep progress.json and sample.png here.")
    @click.option("--tensorboard", type=FOLDER, help="Record curves and pictures in this folder.")
    @click.option(
        "--crop", callback=_crop, metavar="T:B,L:R", help="The part of the frame to show."
    )
    @click.option(
        "--flip", type=click.Choice(["vertical", "horizontal", "both"]), help="Turn it upright."
    )
    @pixel_options
    @json_option
    @functools.wraps(command)
    def with_request(
        recipe: str,
        settings: tuple[str, ...],
        small: bool,
        crop: tuple[int, ...] | None,
        flip: str | None,
        freeze: tuple[str, ...],
        **given: Any,
    ) -> None:
        started = time.monotonic()
        from unlens_models.job import Request
        from unlens_models.papers.reduced import reduced
        from unlens_models.recipe import changed, load_recipe, setting

        chosen = reduced(load_recipe(recipe)) if small else load_recipe(recipe)
        training = {
            name: given.pop(name) for name in ("minutes", "init", "tensorboard", "progress")
        }
        training = {key: value for key, value in (training | {"frozen": freeze}).items() if value}
        chosen = changed(chosen, *map(setting, settings), {"training": training})
        view: dict[str, object] = {"crop": crop} if crop else {}
        if flip:
            view |= {"flip_vertical": flip != "horizontal", "flip_horizontal": flip != "vertical"}
        files = {name: given.pop(name) for name in ("dataset", "psf", "output", "photos", "pixels")}
        request = Request(**files, recipe=chosen, view=view, also_read=(Path(recipe),))
        command(request=request, started=started, **given)

    return with_request


@click.command()
@click.argument("dataset", type=FOLDER, required=False)
@training_options
def train(request: "Request", started: float, as_json: bool) -> None:
    """Train a model from the pairs in DATASET, from a PSF, or from both.

    After an interruption, the same command goes on from its last checkpoint.
    """
    from unlens_models.job import run

    _show(run(request, started), as_json)


@click.command()
@click.argument("teacher")
@click.argument("dataset", type=FOLDER, required=False)
@click.option("--captures", type=FOLDER, help="More captures, which have no targets.")
@training_options
def distill(
    teacher: str, captures: Path | None, request: "Request", started: float, as_json: bool
) -> None:
    """Make a live model that learns from TEACHER, which is any model.

    DATASET has pairs, or is a plain folder of captures with no targets. Without it, every capture
    is simulated from the PSF.
    """
    from unlens_models import distill

    _show(distill.distill(teacher, captures, request, started), as_json)


def _show(report: "Report | None", as_json: bool) -> None:
    if report is None:
        return
    if as_json:
        print_json(report._asdict())
        return
    if report.unexplained is not None:
        click.echo(f"The fitted camera explains {1 - report.unexplained:.1%} of a capture.")
    if report.bad_steps:
        click.echo(f"{report.bad_steps} steps were skipped for a NaN or infinite gradient.")
    before = "" if report.psnr_before is None else f"{report.psnr_before:.2f} dB with wiener, "
    click.echo(
        f"PSNR on {report.validation}: {before}{report.psnr:.2f} dB after {report.steps} steps."
    )
    if report.psnr_before is not None and report.psnr < report.psnr_before:
        click.echo("It has not caught up with wiener. Train it for longer, with --minutes.")
    click.echo(f"Wrote {report.bundle}, and before-and-after pictures in {report.pictures}")


@click.command()
@click.argument("name", required=False)
@json_option
def recipes(name: str | None, as_json: bool) -> None:
    """List the recipes, or print every setting of the one called NAME.

    Parameters are counted for measurements of 270×480.
    """
    import yaml

    from unlens_models.recipe import load_recipe, recipe_names

    if name:
        settings = load_recipe(name).model_dump(mode="json")
        if as_json:
            print_json(settings)
        else:
            click.echo(yaml.safe_dump(settings, sort_keys=False, default_flow_style=None), nl=False)
        return
    from unlens_models.catalogue import parameter_count

    rows = [
        {"name": name, "parameters": parameter_count(recipe), "description": recipe.description}
        for name, recipe in ((name, load_recipe(name)) for name in recipe_names())
    ]
    if as_json:
        print_json(rows)
        return
    for row in rows:
        click.echo("{name:24}{parameters:>11,}  {description}".format(**row))
