"""One `unlens train`: read the inputs, train, export, and show what changed."""

import pkgutil
from pathlib import Path
from typing import NamedTuple

import click

from unlens.arrays import Image
from unlens.bundle import Model
from unlens.commands.batch import refuse_overwriting
from unlens.datasets import Pairs, open_pairs
from unlens.errors import naming
from unlens.files import write_atomically
from unlens.formats import parse
from unlens.imaging.metrics import psnr
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import read_psf
from unlens.imaging.resize import resize
from unlens.imaging.sheet import contact_sheet
from unlens.imaging.view import View, cropped
from unlens.imaging.write import encode_png
from unlens.optics.designs import mask_psf
from unlens.progress import progress_bar
from unlens.protocols import PROTOCOLS
from unlens.recon.wiener import Wiener
from unlens_models.export import export
from unlens_models.live.run import Trained
from unlens_models.recipe import Recipe, load_recipe
from unlens_models.tensors import to_image

RUNS = {
    "wiener-unet": "unlens_models.live.run:LiveRun",
    "any-psf": "unlens_models.live.any_psf:AnyPsfRun",
}
"""What trains each kind of network."""

_SIMULATED_SHAPE = 150, 240
_SHEET_ROWS = 6


class Request(NamedTuple):
    dataset: Path | None
    psf: Path | None
    output: Path
    recipe: str
    photos: Path | None
    minutes: float | None
    view: dict[str, object]
    pixels: PixelSettings


class Report(NamedTuple):
    bundle: Path
    pictures: Path
    validation: str
    psnr_before: float
    psnr: float
    steps: int
    bad_steps: int
    unexplained: float | None


def run(request: Request, started: float) -> Report:
    recipe, output = load_recipe(request.recipe), request.output
    if request.minutes:
        timed = recipe.training.model_copy(update={"minutes": request.minutes, "steps": None})
        recipe = recipe.model_copy(update={"training": timed})
    pairs = open_pairs(request.dataset, request.pixels, split="train") if request.dataset else None
    psf = _read_psf(request, recipe, pairs)
    sheet = output.with_name(f"{output.name}.png")
    dataset_files = request.dataset.rglob("*") if request.dataset and output.exists() else ()
    refuse_overwriting([request.psf, Path(request.recipe), *dataset_files], [output, sheet])

    work_folder = output.with_name(f"{output.name}.work")
    with naming(request.psf or request.dataset or request.recipe):
        live = pkgutil.resolve_name(RUNS[recipe.network.kind])(
            recipe, pairs, psf, request.photos, work_folder, progress_bar, started
        )
    view = parse(View, (pairs.view if pairs else View()).model_dump() | request.view)
    if live.shape:
        view.check_inside(live.shape)
    trained = live.train()
    with progress_bar("Exporting"):
        measurements, targets = trained.task.validation
        bundle = export(
            trained.task.model,
            measurements[:4],
            trained.psf,
            name=output.stem,
            description=recipe.description,
            shape=live.shape,
            pixels=pairs.pixel_settings() if pairs else request.pixels,
            view=view,
            scores={"validation_psnr": round(trained.tally.best_psnr, 2)},
        )
        bundle.write(output)
        before, after = _before_and_after(Model(bundle), trained, sheet)
    live.checkpoints.discard()
    validation = f"{len(targets)} held-out {'real' if pairs else 'simulated'} pairs"
    tally = trained.tally
    return Report(
        output, sheet, validation, before, after, tally.steps, tally.bad_steps, trained.unexplained
    )


def _read_psf(request: Request, recipe: Recipe, pairs: Pairs | None) -> Image | None:
    if recipe.simulated_mask:
        return mask_psf(recipe.simulated_mask, _SIMULATED_SHAPE)
    if path := request.psf or (pairs.psf_file if pairs else None):
        return read_psf(path, **request.pixels.model_dump())
    if pairs is None and recipe.network.kind != "any-psf":
        raise click.UsageError("Give a DATASET, a --psf or both.")
    return None


def _before_and_after(model: Model, trained: Trained, sheet: Path) -> tuple[float, float]:
    """Score the bundle itself. Wiener knows no brightness, so it is given the best one."""
    wiener, upright = Wiener(trained.psf), model.view.model_copy(update={"crop": None})
    rows, scores = [], []
    for measurement, target in zip(*map(to_image, trained.task.validation), strict=True):
        images = measurement, wiener(measurement), model(measurement), target
        seen, before, after, target = (
            cropped(resize(i, model.shape), model.view.crop) for i in images
        )
        before = PROTOCOLS["gain-fit"].prepare(before, target)[0]
        scores.append((psnr(before, target), psnr(after.clip(0, 1), target)))
        if len(rows) < _SHEET_ROWS:
            shown = seen / max(float(seen.max()), 1e-6), before, after, target
            rows.append([upright.render(image) for image in shown])
    titles = [
        ["capture", f"wiener, {b:.1f} dB", f"trained, {a:.1f} dB", "target"] for b, a in scores
    ]
    write_atomically(sheet, encode_png(contact_sheet(rows, titles[: len(rows)])))
    return sum(b for b, _ in scores) / len(scores), sum(a for _, a in scores) / len(scores)
