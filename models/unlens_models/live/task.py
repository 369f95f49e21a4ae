"""What a live model learns: fresh simulated pairs, with real ones mixed in."""

import torch
from torch import Tensor
from torch.nn import functional

from unlens_models.camera.simulator import Simulator, vary_lighting
from unlens_models.optimizer import muon_and_adam
from unlens_models.pipeline import Pipeline
from unlens_models.recipe import Training
from unlens_models.tensors import Box, Dice, level_of, reframe
from unlens_models.trainer import Task, mixed_precision

_EARLIER_PASSES_WEIGHT = 0.3


class SmallUNetTask(Task):
    def __init__(
        self, model: Pipeline, training: Training, validation: tuple[Tensor, Tensor]
    ) -> None:
        self.model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.training, self.validation, self.device = training, validation, validation[0].device
        self.batch = training.batch_on(self.device.type)
        self.visible = Box.frame(model.shape)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam(self.model, self.training.learning_rate, self.training.weight_decay)

    def validate(self) -> float:
        measurements, targets = self.validation
        pictures = torch.cat([self.model(batch)["picture"] for batch in measurements.split(8)])
        error = (
            self.scored_part(pictures.clamp(0, 1) - targets.clamp(0, 1))
            .square()
            .mean(dim=(1, 2, 3))
        )
        return float(-10 * (error + 1e-12).log10().mean())

    def scored_part(self, pictures: Tensor) -> Tensor:
        return reframe(pictures, Box.frame(self.model.shape), self.visible)


class LiveTask(SmallUNetTask):
    def __init__(
        self,
        model: Pipeline,
        simulator: Simulator,
        training: Training,
        validation: tuple[Tensor, Tensor] | None,
    ) -> None:
        self._simulator = simulator
        if validation is None:
            dice = Dice(1, simulator.twin.measured_psf.device)
            measurements, scenes = map(
                torch.cat, zip(*(simulator.sample(4, dice) for _ in range(4)), strict=True)
            )
            validation = measurements, self._targets(scenes)
        super().__init__(model, training, validation)
        self.visible = simulator.visible

    def loss(self, dice: Dice) -> Tensor:
        measurements, scenes = vary_lighting(self._simulator.sample(self.batch, dice), dice)
        with mixed_precision(self.training, self.device):
            values = self.model(measurements)
        loss = picture_loss(values["picture"], self._targets(scenes))
        earlier = [guess for name, guess in values.items() if name.startswith("scene")]
        for guess in earlier:
            scene = functional.avg_pool2d(
                scenes / values["level"], scenes.shape[-1] // guess.shape[-1]
            )
            loss = loss + _EARLIER_PASSES_WEIGHT / len(earlier) * log_error(guess, scene)
        return loss

    def _targets(self, scenes: Tensor) -> Tensor:
        twin = self._simulator.twin
        return reframe(twin.target_of(scenes), twin.field, Box.frame(twin.shape))


def picture_loss(pictures: Tensor, targets: Tensor) -> Tensor:
    """Brighter than white is no error where the target is saturated."""
    return log_error(
        torch.where(((targets - 1).abs() < 1e-3) & (pictures > 1), targets, pictures), targets
    )


def log_error(pictures: Tensor, targets: Tensor) -> Tensor:
    """The mean PSNR, negated, with a floor so that easy pictures do not take over."""
    floor = 3e-4 * level_of(targets).flatten().square()
    return ((pictures - targets).square().mean(dim=(1, 2, 3)) + floor).log().mean()
