"""What all runs share: a clock that every step counts against, and checkpoints."""

import hashlib
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from unlens.arrays import Image, Shape
from unlens.datasets import Pairs
from unlens.datasets.listing import checksum_of
from unlens_models import processes
from unlens_models.board import TRAINING, Board, Phase
from unlens_models.budget import Budget
from unlens_models.camera.photos import PhotoPool
from unlens_models.checkpoints import Checkpoints
from unlens_models.recipe import Recipe
from unlens_models.tensors import best_device
from unlens_models.trainer import Tally, Task, Trainer
from unlens_models.weights import weights_of

_EXPORT_SECONDS_A_STAGE = 1.2
"""Half of a live model's stages are graphs, which take the exporter two seconds each."""
_FIXED_SECONDS = 30
"""About what starting, building the model and exporting it take, however short the run."""
_READING_SHARE = 0.1


@dataclass(frozen=True)
class Trained:
    task: Task
    tally: Tally
    psf: Image | None
    """The one given, or else the fitted one."""
    unexplained: float | None


@dataclass
class TimedRun(ABC):
    recipe: Recipe
    pairs: Pairs | None
    psf: Image | None
    photos: Path | None
    work_folder: Path
    phase: Phase
    started: float = field(default_factory=time.monotonic)
    device: torch.device = field(default_factory=best_device)
    shape: Shape | None = field(init=False, default=None)
    """Of the camera's measurements, unless the model is for any camera."""

    def __post_init__(self) -> None:
        training = self.recipe.training
        inputs = (
            self.recipe,
            training.init and checksum_of([weights_of(training.init)]),
            self.pairs and (len(self.pairs), self.pairs.checksum),
            self.photos,
            self.device.type,
            processes.count(),
        )
        digest = hashlib.sha256(repr((inputs, self.identity())).encode())
        for image in (self.psf, self.pairs[0].measurement if self.pairs else None):
            digest.update(b"" if image is None else image.tobytes())
        self.checkpoints = Checkpoints(self.work_folder, digest.hexdigest()[:16])
        self.batch = training.batch_on(self.device.type)
        self.seconds = max(60 * training.minutes - _FIXED_SECONDS, 30 * training.minutes)
        """What the parts of the run share out."""
        self._end = self.started + 60 * training.minutes
        deadline = None if training.steps or training.epochs else self._end
        view = self.pairs.view if self.pairs else None
        self._board = Board(training.progress, training.tensorboard, deadline, view)
        self.phase = partial(self._board.phase, self.phase)
        torch.manual_seed(training.seed)

    def identity(self) -> object:
        """Any further input on which the run's checkpoints depend."""
        return None

    @abstractmethod
    def train(self) -> Trained: ...

    def load_photos(self, device: torch.device) -> PhotoPool:
        drawings = self.recipe.training.minutes * (120 if self.device.type == "cpu" else 1200)
        count = int(max(min(drawings, self.reading().max_steps, 6000), 32))
        with self.phase("Preparing scenes") as progress:
            return PhotoPool.load(self.photos, count, device, self.reading(), progress)

    def reading(self) -> Budget:
        """Of a large folder, a run reads only what its steps could draw or its time allows."""
        if steps := self.recipe.training.steps:
            return Budget(max_steps=steps * self.batch)
        return Budget(max_seconds=_READING_SHARE * self.seconds)

    def optimise(self, task: Task) -> Tally:
        training = self.recipe.training
        trainer = Trainer(task, self.checkpoints, training.seed, training, self._board)
        with self.phase(TRAINING) as progress:
            return trainer.run(self.budget(len(task.model.stages)), progress)

    def budget(self, stages: int) -> Budget:
        """The time left when training first began, which a resumed run goes on with."""
        if self.recipe.training.steps:
            return Budget(max_steps=self.recipe.training.steps)
        if not (plan := self.checkpoints.load("plan")):
            left = self._end - time.monotonic() - _EXPORT_SECONDS_A_STAGE * stages
            plan = {"seconds": max(left, 0.2 * self.seconds)}
            self.checkpoints.save("plan", plan)
        return Budget(max_seconds=plan["seconds"])
