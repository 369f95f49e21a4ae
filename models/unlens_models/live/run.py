"""From pairs, a PSF or both to a trained live model."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

import torch
from torch import Tensor

from unlens.arrays import Image, Shape, describe, shape_of
from unlens.datasets import Pairs
from unlens.errors import InputError
from unlens.imaging.psf import psf_at
from unlens.imaging.resize import fit_within
from unlens.progress import Progress
from unlens_models.budget import Budget
from unlens_models.camera.fit import FittedCamera, fit_camera
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.simulator import Exposures, FittedSimulator, IdealSimulator, Simulator
from unlens_models.checkpoints import Checkpoints
from unlens_models.data import PairStore, split_for_validation
from unlens_models.live.network import build_live_model
from unlens_models.live.task import LiveTask
from unlens_models.recipe import Recipe
from unlens_models.tensors import Dice, best_device, from_image
from unlens_models.trainer import Tally, Trainer

Phase = Callable[[str], AbstractContextManager[Progress]]
"""Starts a named part of the work, and gives it somewhere to report."""

MIN_SIDE = 32
_MAX_FITTED_PAIRS = 300
_PSF_MODES = 8
_FIT_SHARE, _DESIGN_SHARE = 0.2, 0.1
_DESIGN_BATCH = 32
_EXPORT_SECONDS_A_PASS = 20


@dataclass(frozen=True)
class Trained:
    task: LiveTask
    tally: Tally
    psf: Image
    """The one given, or else the fitted one."""
    unexplained: float | None


@dataclass
class LiveRun:
    """Every step counts against the recipe's minutes, from `started` on."""

    recipe: Recipe
    pairs: Pairs | None
    psf: Image | None
    photos: Path | None
    work_folder: Path
    phase: Phase
    started: float = field(default_factory=time.monotonic)
    device: torch.device = field(default_factory=best_device)

    def __post_init__(self) -> None:
        first = self.pairs[0].measurement if self.pairs else self.psf
        assert first is not None
        self.shape: Shape = shape_of(first)
        self.working_shape = fit_within(self.shape, self.recipe.network.max_pixels)
        if min(self.working_shape) < MIN_SIDE:
            raise InputError(
                f"{describe(self.shape)} is too small: a model needs {MIN_SIDE} pixels a side."
            )
        self._psf = (
            None
            if self.psf is None
            else from_image(psf_at(self.psf, self.working_shape)).to(self.device)
        )
        inputs = self.recipe, len(self.pairs or ()), self.photos, self.device.type
        digest = hashlib.sha256(repr(inputs).encode() + first.tobytes())
        digest.update(b"" if self.psf is None else self.psf.tobytes())
        self.checkpoints = Checkpoints(self.work_folder, digest.hexdigest()[:16])
        self._seconds = 60 * self.recipe.training.minutes
        self._roomy = self.device.type != "cpu" or self._seconds >= 1800

    def train(self) -> Trained:
        training = self.recipe.training
        torch.manual_seed(training.seed)
        with self.phase("Preparing scenes"):
            drawings = int(min(max(2 * self._seconds, 64), 1500)) * (4 if self._roomy else 1)
            photos = PhotoPool.load(self.photos, drawings, self.device)
        simulator, validation, unexplained = self._simulator(photos)
        with self.phase("Designing the filters") as progress:
            model = build_live_model(
                self.recipe.network, simulator, self._design_pairs(simulator, progress)
            )
        task = LiveTask(model, simulator, training, validation)
        trainer = Trainer(task, self.checkpoints, training.seed)
        with self.phase("Training") as progress:
            tally = trainer.run(self._training_budget(), progress)
        fitted = simulator.twin.psf().clamp(min=0).movedim(0, -1).cpu().numpy()
        return Trained(
            task,
            tally,
            fitted if self.psf is None else psf_at(self.psf, self.working_shape),
            unexplained,
        )

    def _simulator(
        self, photos: PhotoPool
    ) -> tuple[Simulator, tuple[Tensor, Tensor] | None, float | None]:
        if not self.pairs:
            assert self._psf is not None
            return IdealSimulator(self._psf, photos), None, None
        training, held_out = split_for_validation(len(self.pairs))
        groups = training[:_MAX_FITTED_PAIRS], held_out, training[_MAX_FITTED_PAIRS:]
        stores = []
        for indices in filter(None, groups):
            with self.phase("Reading pairs") as progress:
                stores.append(
                    PairStore(
                        self.pairs, indices, self.working_shape, self.checkpoints.folder, progress
                    )
                )
        fitted, validation, *more = stores
        camera = self._fit(*fitted.everything(self.device))
        return (
            FittedSimulator(camera, photos, *more),
            validation.everything(self.device),
            camera.unexplained(),
        )

    def _fit(self, measurements: Tensor, targets: Tensor) -> FittedCamera:
        camera = FittedCamera.unfitted(measurements, targets, self._psf, _PSF_MODES)
        parts = torch.nn.ModuleList([camera.twin, camera.hidden])
        if saved := self.checkpoints.load("camera"):
            parts.load_state_dict(saved)
            return camera
        with self.phase("Fitting the camera") as progress:
            fit_camera(camera, Budget(1500, _FIT_SHARE * self._seconds), progress)
        self.checkpoints.save("camera", parts.state_dict())
        return camera

    def _design_pairs(self, simulator: Simulator, progress: Progress) -> Iterator[Exposures]:
        dice = Dice(2, self.device)
        for _, done in Budget(400, _DESIGN_SHARE * self._seconds).steps():
            progress(done, 1)
            yield simulator.sample(_DESIGN_BATCH, dice)

    def _training_budget(self) -> Budget:
        """The time left when training first began, which a resumed run goes on with."""
        if self.recipe.training.steps:
            return Budget(max_steps=self.recipe.training.steps)
        if not (plan := self.checkpoints.load("plan")):
            left = self._seconds - (time.monotonic() - self.started)
            left -= _EXPORT_SECONDS_A_PASS * len(self.recipe.network.passes)
            plan = {"seconds": max(left, 0.1 * self._seconds)}
            self.checkpoints.save("plan", plan)
        return Budget(inf, plan["seconds"])
