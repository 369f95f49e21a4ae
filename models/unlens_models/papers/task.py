"""What the papers' models learn: real pairs, under the recipe's losses."""

from math import cos, pi

import numpy as np
import torch
from torch import Tensor

from unlens.imaging.forward import add_shot_noise
from unlens.imaging.view import Crop
from unlens_models import processes
from unlens_models.lpips import shared_lpips
from unlens_models.papers.inversions import Inversion
from unlens_models.papers.models import After, normalized
from unlens_models.papers.spec import ModularNetwork
from unlens_models.pipeline import Pipeline
from unlens_models.recipe import Recipe
from unlens_models.stream import PairStream
from unlens_models.tensors import Dice
from unlens_models.trainer import Task, mixed_precision


class PaperTask(Task):
    def __init__(
        self,
        model: Pipeline,
        recipe: Recipe,
        stream: PairStream,
        validation: tuple[Tensor, Tensor],
        crop: Crop | None,
    ) -> None:
        self.model, self.device = model, validation[0].device
        self._recipe, self._stream, self._crop = recipe, stream, crop
        self._normalize = isinstance(recipe.network, ModularNetwork) and recipe.network.normalize
        self._lpips = shared_lpips(self.device) if recipe.loss.lpips else None
        measurements, targets = validation
        self.validation = with_noise(measurements, recipe.loss.snr_db, 0), self._levelled(targets)
        if isinstance(after := model.stages[-1], After) and not self._normalize:
            self._match_brightness(after)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        network, training = self._recipe.network, self._recipe.training
        own_pace = [
            p for s in self.model.stages if isinstance(s, Inversion) for p in s.parameters()
        ]
        rest = [p for p in self.model.parameters() if not any(p is each for each in own_pace)]
        groups = [(rest, training.learning_rate, training.weight_decay)]
        if isinstance(network, ModularNetwork):
            groups.append((own_pace, network.inversion.learning_rate, 0))
        return [
            torch.optim.AdamW(learning, rate, weight_decay=decay, fused=True)
            for parameters, rate, decay in groups
            if (learning := [each for each in parameters if each.requires_grad])
        ]

    def pace(self, step: int, done: float) -> float:
        training = self._recipe.training
        if done < training.warmup:
            return max(done / training.warmup, 0.01)
        if training.final_rate is None:
            return 1
        floor = training.final_rate / training.learning_rate
        fallen = (done - training.warmup) / (1 - training.warmup)
        return floor + (1 - floor) * (1 + cos(pi * fallen)) / 2

    def loss(self, dice: Dice) -> Tensor:
        measurements, targets = self._stream.batch(self.step)
        measurements = with_noise(
            measurements, self._recipe.loss.snr_db, int(dice.choose(2**31, 1))
        )
        measurements, targets = (
            measurements.to(self.device),
            self._levelled(targets.to(self.device)),
        )
        if self._recipe.network.kind == "lit":
            chosen = torch.arange(len(targets), device=self.device), dice.choose(3, len(targets))
            measurements, targets = measurements[chosen][:, None], targets[chosen][:, None]
        with mixed_precision(self._recipe.training, self.device):
            values = self.model(measurements)
            loss = self._distance(values["picture"], targets)
            if weight := self._recipe.loss.auxiliary:
                after = self.model.stages[-1]
                assert isinstance(after, After)
                loss = loss + weight * self._distance(after.finish(values["inverted"]), targets)
        return loss

    def validate(self) -> float:
        errors = []
        for measurements, targets in zip(*(each.split(4) for each in self.validation), strict=True):
            difference = self.model(measurements)["picture"].clamp(0, 1) - targets.clamp(0, 1)
            errors.append(self._region(difference).square().mean((1, 2, 3)))
        return float(-10 * (torch.cat(errors) + 1e-12).log10().mean())

    def _distance(self, pictures: Tensor, targets: Tensor) -> Tensor:
        pictures, targets, weights = (
            self._region(pictures),
            self._region(targets),
            self._recipe.loss,
        )
        errors = pictures - targets
        total = weights.mse * errors.square().mean() + weights.l1 * errors.abs().mean()
        if self._lpips:
            total = total + weights.lpips * self._lpips(pictures, targets).mean()
        return total

    def _region(self, pictures: Tensor) -> Tensor:
        if self._crop is None or self._recipe.loss.region == "frame":
            return pictures
        top, bottom, left, right = self._crop
        return pictures[..., top:bottom, left:right]

    def _levelled(self, targets: Tensor) -> Tensor:
        return normalized(targets) if self._normalize else targets

    @torch.no_grad()
    def _match_brightness(self, after: After) -> None:
        """On the first process's first batch, so that every process has the same gain."""
        measurements, targets = (each.to(self.device) for each in self._stream.batch(0))
        pictures = self._region(self.model(measurements)["inverted"])
        after.gain.copy_(self._region(targets).mean() / pictures.abs().mean().clamp(min=1e-12))
        processes.follow_leader([after.gain])


def with_noise(measurements: Tensor, snr_db: float | None, seed: int) -> Tensor:
    if snr_db is None:
        return measurements
    rng = np.random.default_rng(seed)
    noisy = [add_shot_noise(each, snr_db, rng) for each in measurements.cpu().numpy()]
    return torch.from_numpy(np.array(noisy)).to(measurements.device)
