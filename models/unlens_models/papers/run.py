"""From pairs to one of the papers' models."""

from math import ceil

import numpy as np
import torch

from unlens.arrays import Shape, shape_of
from unlens.datasets.geometry import rescaled_view
from unlens.errors import InputError
from unlens.imaging.psf import psf_at
from unlens.imaging.resize import fit_within
from unlens.threads import in_threads
from unlens_models.budget import Budget
from unlens_models.data import read_pair, split_for_validation
from unlens_models.papers.models import build_model
from unlens_models.papers.spec import AdmmInversion, Direct, ModularNetwork
from unlens_models.papers.task import PaperTask
from unlens_models.stream import PairStream
from unlens_models.timed_run import TimedRun, Trained


class PaperRun(TimedRun):
    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.pairs:
            raise InputError("This recipe trains on pairs.", hint="Give a DATASET.")
        assert isinstance(self.recipe.network, ModularNetwork | Direct)
        self._pairs, self._network = self.pairs, self.recipe.network
        _refuse_an_untrained_denoiser(self._network)
        self.shape: Shape = shape_of(self.pairs[0].measurement)
        self.working_shape = fit_within(self.shape, self._network.max_pixels)
        training = self.recipe.training
        indices, self._held_out = split_for_validation(len(self.pairs))
        indices = np.random.default_rng(0).permutation(indices)[: training.max_pairs].tolist()
        self._stream = PairStream(
            self.pairs, indices, self.working_shape, self.batch, training.seed
        )

    def identity(self) -> object:
        return self.pairs.view.crop if self.pairs else None

    def train(self) -> Trained:
        task = self.task()
        psf = None if self.psf is None else psf_at(self.psf, self.working_shape)
        return Trained(task, self.optimise(task), psf, None)

    def task(self) -> PaperTask:
        shape = self.working_shape
        model = build_model(self._network, shape, self.psf).to(self.device)
        with self.phase("Reading pairs") as progress:
            read = in_threads(lambda i: read_pair(self._pairs, i, shape), self._held_out, progress)
            both = torch.stack(list(read)).to(self.device)
        crop = rescaled_view(self._pairs.view, self.shape, shape).crop
        return PaperTask(model, self.recipe, self._stream, (both[:, 0], both[:, 1]), crop)

    def budget(self, stages: int) -> Budget:
        training = self.recipe.training
        if training.epochs and not training.steps:
            return Budget(max_steps=ceil(training.epochs * self._stream.steps_per_epoch))
        return super().budget(stages)


def _refuse_an_untrained_denoiser(network: ModularNetwork | Direct) -> None:
    inversion = network.inversion if isinstance(network, ModularNetwork) else None
    if (
        isinstance(inversion, AdmmInversion)
        and inversion.denoiser
        and not inversion.denoiser.weights
    ):
        raise InputError(
            "Plug-and-play needs a trained denoiser.",
            hint="Name it with --set network.inversion.denoiser.weights=drunet_color.pth.",
        )
