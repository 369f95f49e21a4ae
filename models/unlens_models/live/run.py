"""From pairs, a PSF or both to a live model for that camera."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from unlens.arrays import Shape, describe, shape_of
from unlens.datasets import Pairs
from unlens.errors import InputError
from unlens.imaging.psf import psf_at
from unlens.imaging.resize import fit_within
from unlens_models.budget import UNLIMITED, Budget
from unlens_models.camera.fit import FittedCamera, fit_camera
from unlens_models.camera.rough import RoughSimulator
from unlens_models.camera.simulator import Exposures, FittedSimulator, IdealSimulator, Simulator
from unlens_models.data import PairStore, split_for_validation
from unlens_models.live.network import build_live_model
from unlens_models.live.spec import LiveNetwork
from unlens_models.live.task import LiveTask
from unlens_models.tensors import Dice, from_image, to_image
from unlens_models.timed_run import TimedRun
from unlens_models.timed_run import Trained as Trained

MIN_SIDE = 32
_LAYOUT = 2
"""Raise it when the network's tensors change, so that no run resumes from others."""
_MAX_FITTED_PAIRS = 300
_PSF_MODES = 8
_FIT_SHARE, _MAX_FIT_STEPS = 0.2, 1500
_DESIGN_SHARE, _MAX_DESIGN_BATCHES, _DESIGN_BATCH = 0.08, 1000, 16


class LiveRun(TimedRun):
    def __post_init__(self) -> None:
        super().__post_init__()
        assert isinstance(self.recipe.network, LiveNetwork)
        self._spec = self.recipe.network
        self.shape: Shape = shape_of(self.pairs[0].measurement) if self.pairs else self.own_shape()
        self.working_shape = fit_within(self.shape, self._spec.max_pixels)
        if min(self.working_shape) < MIN_SIDE:
            raise InputError(f"{describe(self.shape)} is too small: each side needs {MIN_SIDE}.")
        # A teacher's PSF is at that size already, and going by way of a larger one would blur it.
        if self.psf is not None and shape_of(self.psf) != self.working_shape:
            self.psf = psf_at(psf_at(self.psf, self.shape), self.working_shape)

    def own_shape(self) -> Shape:
        """Of the measurements, when there are no pairs to show it."""
        assert self.psf is not None
        return shape_of(self.psf)

    def identity(self) -> object:
        return _LAYOUT

    def train(self) -> Trained:
        photos = self.load_photos(self.device)
        psf = None if self.psf is None else from_image(self.psf).to(self.device)
        simulator: Simulator
        validation = unexplained = None
        if self.pairs:
            fitted, held_out, *more = self._read(self.pairs)
            camera = self._fit(fitted, psf)
            simulator = FittedSimulator(camera, photos, *more)
            validation, unexplained = held_out.everything(self.device), camera.unexplained()
        else:
            assert psf is not None
            simulator = (IdealSimulator if self.recipe.simulated_mask else RoughSimulator)(
                psf, photos
            )
        model = build_live_model(self._spec, simulator, self._design_pairs(simulator))
        task = LiveTask(model, self.taught(simulator), self.recipe.training, validation)
        fitted_psf = to_image(simulator.twin.psf().clamp(min=0))
        return Trained(
            task, self.optimise(task), fitted_psf if self.psf is None else self.psf, unexplained
        )

    def taught(self, simulator: Simulator) -> Simulator:
        """Where the network's pairs come from. Distillation adds a teacher's."""
        return simulator

    def allow(self, most_steps: int, share: float) -> Budget:
        """A run that counts steps ignores the clock throughout, so that it repeats exactly."""
        if steps := self.recipe.training.steps:
            return Budget(min(most_steps, max(round(4 * share * steps), 2)))
        return Budget(most_steps, share * self.seconds)

    def _read(self, pairs: Pairs) -> Iterator[PairStore]:
        """The pairs to fit the camera to, the held-out ones, and a sample of any others."""
        training, held_out = split_for_validation(len(pairs))
        training = training[: self.recipe.training.max_pairs]
        groups = [(training[:_MAX_FITTED_PAIRS], UNLIMITED), (held_out, UNLIMITED)]
        if others := training[_MAX_FITTED_PAIRS:]:
            groups += [(np.random.default_rng(0).permutation(others).tolist(), self.reading())]
        for indices, budget in groups:
            with self.phase("Reading pairs") as progress:
                yield PairStore(
                    pairs, indices, self.working_shape, self.checkpoints.folder, progress, budget
                )

    def _fit(self, pairs: PairStore, psf: Tensor | None) -> FittedCamera:
        camera = FittedCamera.unfitted(*pairs.everything(self.device), psf, _PSF_MODES)
        parts = torch.nn.ModuleList([camera.twin, camera.hidden])
        if saved := self.checkpoints.load("camera"):
            parts.load_state_dict(saved)
            return camera
        with self.phase("Fitting the camera") as progress:
            fit_camera(camera, self.allow(_MAX_FIT_STEPS, _FIT_SHARE), progress)
        self.checkpoints.save("camera", parts.state_dict())
        return camera

    def _design_pairs(self, simulator: Simulator) -> Iterator[Exposures]:
        dice = Dice(2, self.device)
        with self.phase("Designing the filters") as progress:
            for _, done in self.allow(_MAX_DESIGN_BATCHES, _DESIGN_SHARE).steps():
                progress(done, 1)
                yield simulator.sample(_DESIGN_BATCH, dice)
