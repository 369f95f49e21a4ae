"""Training one model for every camera."""

from math import sqrt

import numpy as np
import torch
from torch import Tensor

from unlens_models.budget import Budget
from unlens_models.camera.masks import random_psf
from unlens_models.live.any_psf_network import Restorer, WienerStage
from unlens_models.live.camera_pool import CameraPool, take_pairs
from unlens_models.live.spec import AnyPsfNetwork
from unlens_models.live.task import SmallUNetTask
from unlens_models.pipeline import Pipeline
from unlens_models.recipe import Training
from unlens_models.tensors import Dice, from_image
from unlens_models.timed_run import TimedRun, Trained
from unlens_models.trainer import mixed_precision

_POOL_SHARE = 0.3
_USUAL_PIXELS = 135 * 240


class AnyPsfTask(SmallUNetTask):
    def __init__(
        self,
        model: Pipeline,
        pool: CameraPool,
        training: Training,
        validation: tuple[Tensor, Tensor],
    ) -> None:
        super().__init__(model, training, validation)
        self._pool = pool

    def loss(self, dice: Dice) -> Tensor:
        measurements, wieners, targets = self._pool.sample(self.batch * _USUAL_PIXELS, dice).unbind(
            1
        )
        with mixed_precision(self.training, self.device):
            (pictures,) = self.model.stages[-1](measurements, wieners)
        errors = pictures - targets
        # Coarse errors are large and mostly beyond repair. Edges get a say of their own.
        edges = _energy(errors.diff(dim=2)) + _energy(errors.diff(dim=3))
        floor = 3e-4 * _energy(wieners) + 1e-14
        return ((_energy(errors) + floor).log() + 0.5 * (edges + floor).log()).mean()


def _energy(pictures: Tensor) -> Tensor:
    return pictures.square().mean(dim=(1, 2, 3))


class AnyPsfRun(TimedRun):
    shape = None

    def train(self) -> Trained:
        spec = self.recipe.network
        assert isinstance(spec, AnyPsfNetwork)
        photos = self.load_photos(torch.device("cpu"))
        with self.phase("Simulating cameras") as progress:
            budget = Budget(max_seconds=_POOL_SHARE * self.seconds)
            scratch = self.checkpoints.folder
            pool = CameraPool(
                photos, spec.cameras, spec.pairs_per_camera, scratch, budget, progress, self.device
            )
        # The held-out camera has the largest size, which the bundle then records as its limit.
        height = int(sqrt(spec.max_pixels * 5 / 8))
        psf = random_psf((height, spec.max_pixels // height), np.random.default_rng(0))
        measurements, targets = take_pairs(from_image(psf), photos, 12, seed=0)
        model = Pipeline(psf.shape[:2], [WienerStage(psf), Restorer(spec.unet)]).to(self.device)
        validation = measurements.to(self.device), targets.to(self.device)
        task = AnyPsfTask(model, pool, self.recipe.training, validation)
        return Trained(task, self.optimise(task), psf, None)
