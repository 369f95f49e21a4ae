"""Training and scoring each trial of an experiment. A finished one is never repeated."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

import torch

from unlens.arrays import Image, describe, shape_of
from unlens.datasets.geometry import rescaled_view
from unlens.datasets.listing import DLMD_SHAPE, DLMD_VIEW
from unlens.errors import InputError
from unlens.evaluation import mean_scores, score
from unlens.files import write_atomically
from unlens.formats import Versioned, parse
from unlens.imaging.resize import resize, same_frame
from unlens.imaging.write import encode_png
from unlens.progress import progress_bar
from unlens.protocols import PROTOCOLS, Protocol
from unlens_models.data import split_for_validation
from unlens_models.experiments.cameras import Camera
from unlens_models.experiments.plans import MODULAR, Experiment, Inputs, Trial
from unlens_models.job import run_type
from unlens_models.lpips import lpips
from unlens_models.papers.reduced import reduced
from unlens_models.papers.task import with_noise
from unlens_models.recipe import Recipe, Settings, changed, load_recipe
from unlens_models.tensors import from_image, to_image
from unlens_models.timed_run import Trained


class Outcome(Versioned):
    format: Literal["unlens.trial"] = "unlens.trial"
    protocol: str
    count: int
    psnr: float
    ssim: float
    lpips: float | None = None
    parameters: int
    milliseconds: float
    size: str
    steps: int
    bad_steps: int
    picture: str
    """The first test pair's, in the folder of trials."""


@dataclass
class Runner:
    cameras: dict[str, Camera]
    folder: Path
    small: bool
    changes: list[Settings]
    drunet: Path | None
    with_lpips: bool

    def run(self, experiment: Experiment) -> Iterator[tuple[Trial, Outcome]]:
        if (len(self.cameras) > 1) != (experiment.varies == "Camera"):
            raise InputError("`cameras` compares two or more cameras, and the others take one.")
        first = next(iter(self.cameras.values()))
        pairs = len(split_for_validation(len(first.train))[0])
        trials = experiment.trials(Inputs(pairs, list(self.cameras), self.drunet))
        for trial, recipe in [(trial, self._recipe(trial)) for trial in trials]:
            yield trial, self._outcome(trial, recipe, self.cameras.get(str(trial.value), first))

    def _recipe(self, trial: Trial) -> Recipe:
        recipe = changed(load_recipe(trial.recipe), trial.change or {})
        return changed(reduced(recipe) if self.small else recipe, *self.changes)

    def _outcome(self, trial: Trial, recipe: Recipe, camera: Camera) -> Outcome:
        label = trial.recipe if trial.value is None else f"{trial.recipe} at {trial.value}"
        run = run_type(recipe)(
            recipe,
            camera.train,
            camera.psf,
            None,
            self.folder / "work",
            lambda phase: progress_bar(f"{label}: {phase}"),
        )
        inputs = f"{run.checkpoints.folder.name}-{camera.test.checksum:08x}"
        record = self.folder / f"{trial.recipe}-{inputs}.json"
        if record.exists():
            outcome = parse(Outcome, record.read_bytes())
            if outcome.lpips is not None or not self.with_lpips:
                return outcome
        trained = run.train()
        with progress_bar(f"{label}: Scoring"), torch.no_grad():
            outcome = self._score(trained, recipe, trial, camera, record.with_suffix(".png"))
        write_atomically(record, outcome.model_dump_json(indent=1).encode())
        run.checkpoints.discard()
        return outcome

    def _score(
        self, trained: Trained, recipe: Recipe, trial: Trial, camera: Camera, picture: Path
    ) -> Outcome:
        model, seconds, seeds = trained.task.model.eval(), [], count(1)

        def reconstruct(measurement: Image) -> Image:
            batch = from_image(resize(measurement, model.shape))[None]
            batch = with_noise(batch, recipe.loss.snr_db, next(seeds)).to(trained.task.device)
            wall, cpu = time.perf_counter(), time.process_time()
            result = to_image(model(batch)["picture"][0])
            # Processor time is the shorter only when other programs got in the way.
            seconds.append(min(time.perf_counter() - wall, time.process_time() - cpu))
            return result

        name, protocol = _protocol(trial.protocol, camera)
        frame = protocol.shape or shape_of(camera.test[0].target)
        scale = min(model.shape[0] / frame[0], 1)

        def at_working_scale(*images: Image) -> float:
            """VGG on enlarged pictures would cost more than a small model's training."""
            height, width = (round(scale * side) for side in shape_of(images[0]))
            return lpips(*(resize(image, (height, width)) for image in images))

        scores: list[dict[str, float]] = []
        for result in score(
            reconstruct, camera.test, protocol, at_working_scale if self.with_lpips else None
        ):
            if not scores:
                write_atomically(picture, encode_png(protocol.view.render(result.picture)))
            scores.append(result.scores)
        return parse(
            Outcome,
            mean_scores(scores)
            | {"protocol": name, "count": len(scores), "parameters": model.parameter_count()}
            | {"milliseconds": 1000 * min(seconds), "size": describe(model.shape)}
            | {"steps": trained.tally.steps, "bad_steps": trained.tally.bad_steps}
            | {"picture": picture.name},
        )


def _protocol(name: str, camera: Camera) -> tuple[str, Protocol]:
    """A paper's protocol is for its own dataset. Any other is scored inside its own crop."""
    protocol, shape, view = PROTOCOLS[name], shape_of(camera.test[0].target), camera.test.view
    if (
        protocol.shape
        and same_frame(shape, DLMD_SHAPE)
        and view == rescaled_view(DLMD_VIEW, DLMD_SHAPE, shape)
    ):
        return name, protocol
    return "own-maximum-crop" if name == MODULAR else "plain-crop", protocol.inside(view)
