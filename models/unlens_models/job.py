"""One `unlens train`: read the inputs, train, export, and show what changed."""

import pkgutil
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import click

from unlens.arrays import Image
from unlens.bundle import Model
from unlens.bundle.archive import SUFFIX
from unlens.commands.batch import refuse_overwriting
from unlens.datasets import Pairs, open_pairs
from unlens.errors import InputError, naming
from unlens.formats import parse
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import read_psf
from unlens.imaging.view import View
from unlens.optics.designs import mask_psf
from unlens.progress import ignore_progress, progress_bar
from unlens_models import processes
from unlens_models.board import SAMPLE
from unlens_models.export import export
from unlens_models.papers.spec import ModularNetwork
from unlens_models.pictures import before_and_after
from unlens_models.recipe import Recipe
from unlens_models.timed_run import TimedRun
from unlens_models.weights import save_learned, weights_beside

RUNS = {
    "wiener-unet": "unlens_models.live.run:LiveRun",
    "any-psf": "unlens_models.live.any_psf:AnyPsfRun",
}
"""What trains each kind of network. Any other kind is one of the papers'."""
_PAPER_RUN = "unlens_models.papers.run:PaperRun"

_SIMULATED_SHAPE = 150, 240


class Request(NamedTuple):
    dataset: Path | None
    psf: Path | None
    output: Path
    recipe: Recipe
    photos: Path | None
    view: dict[str, object]
    pixels: PixelSettings
    also_read: tuple[Path, ...] = ()

    @property
    def sheet(self) -> Path:
        return self.output.with_name(f"{self.output.name}.png")


class Report(NamedTuple):
    bundle: Path
    pictures: Path
    validation: str
    psnr_before: float | None
    psnr: float
    steps: int
    bad_steps: int
    unexplained: float | None


def run_type(recipe: Recipe) -> type[TimedRun]:
    chosen: type[TimedRun] = pkgutil.resolve_name(RUNS.get(recipe.network.kind, _PAPER_RUN))
    return chosen


def run(request: Request, started: float) -> Report | None:
    """Of several processes, only the leader has a report."""
    pairs = open_pairs(request.dataset, request.pixels, split="train") if request.dataset else None
    psf = read_camera_psf(request, pairs)
    if pairs is None and psf is None and request.recipe.network.kind != "any-psf":
        raise click.UsageError("Give a DATASET, a --psf or both.")
    return train(run_type(request.recipe), request, pairs, psf, started)


def read_camera_psf(request: Request, pairs: Pairs | None) -> Image | None:
    if request.recipe.simulated_mask:
        return mask_psf(request.recipe.simulated_mask, _SIMULATED_SHAPE)
    path = request.psf or (pairs.psf_file if pairs else None)
    return read_psf(path, **request.pixels.model_dump()) if path else None


def _protect_other_files(request: Request) -> None:
    output, training = request.output, request.recipe.training
    beside = [request.sheet, weights_beside(output)]
    named = [request.psf, training.init, *request.also_read]
    dataset_files = request.dataset.rglob("*") if request.dataset and output.exists() else ()
    refuse_overwriting([*named, *dataset_files], [output, *beside])
    refuse_overwriting(named, [training.progress / SAMPLE] if training.progress else [])
    # With any other ending, these could be the names of the user's own files.
    if output.suffix != SUFFIX and not output.exists():
        for path in filter(Path.exists, beside):
            raise InputError(f"{path}: This would be overwritten.", f"End -o in {SUFFIX}.")


def train(
    make_run: Callable[..., TimedRun],
    request: Request,
    pairs: Pairs | None,
    psf: Image | None,
    started: float,
) -> Report | None:
    recipe, output = request.recipe, request.output
    _protect_other_files(request)
    view = parse(View, (pairs.view if pairs else View()).model_dump() | request.view)
    if pairs:
        pairs.view = view  # the papers' models learn inside its crop
    work_folder = output.with_name(f"{output.name}.work")
    with processes.together():
        leading = processes.is_leader()
        phase = progress_bar if leading else lambda _: nullcontext(ignore_progress)
        with naming(request.psf or request.dataset or output):
            run = make_run(recipe, pairs, psf, request.photos, work_folder, phase, started)
        if run.shape:
            view.check_inside(run.shape)
        trained = run.train()
    if not leading:
        return None
    if isinstance(recipe.network, ModularNetwork) and recipe.network.normalize:
        view = view.model_copy(update={"auto_brightness": True})
    task, tally = trained.task, trained.tally
    with run.phase("Exporting"):
        bundle = export(
            task.model,
            task.validation[0][: 4 if recipe.is_live else 2],
            trained.psf,
            name=output.stem,
            description=recipe.description,
            shape=run.shape,
            pixels=pairs.pixel_settings().over(request.pixels) if pairs else request.pixels,
            view=view,
            scores={"validation_psnr": round(tally.best_psnr, 2)},
        )
        save_learned(task.model, output)
        bundle.write(output)
        before, after, count = before_and_after(Model(bundle), *task.validation, request.sheet)
    run.checkpoints.discard()
    validation = f"{count} held-out {'real' if pairs else 'simulated'} pairs"
    steps = tally.steps, tally.bad_steps
    return Report(output, request.sheet, validation, before, after, *steps, trained.unexplained)
