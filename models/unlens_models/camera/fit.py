"""Fitting a twin to real pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from unlens.arrays import Shape
from unlens.progress import Progress
from unlens_models.budget import Budget
from unlens_models.camera.hidden import HiddenLight, field_box, lit_region, visible_box
from unlens_models.camera.twin import Twin
from unlens_models.tensors import Box, Dice, level_of, reframe, size_of, to_cosines

SIDE_MULTIPLE = 16
"""The networks halve a picture four times."""


@dataclass(frozen=True)
class FittedCamera:
    twin: Twin
    visible: Box
    """The part of the frame where the targets have light."""
    hidden: HiddenLight
    measurements: Tensor
    targets: Tensor

    @classmethod
    def unfitted(
        cls, measurements: Tensor, targets: Tensor, psf: Tensor | None, modes: int
    ) -> Self:
        lit = lit_region(targets)
        field = field_box(lit).rounded_up(SIDE_MULTIPLE)
        twin = Twin(
            _guess_psf(measurements, targets) if psf is None else psf, field, modes, saturates=True
        )
        hidden = HiddenLight(len(targets), lit, field)
        return cls(
            twin.to(lit.device), visible_box(lit), hidden.to(lit.device), measurements, targets
        )

    @cached_property
    def scenes(self) -> Tensor:
        """Each pair's scene, hidden light included."""
        with torch.no_grad():
            indices = torch.arange(len(self.targets), device=self.targets.device).split(16)
            return torch.cat([self.hidden(self.twin, self.targets[i], i) for i in indices])

    def predictions(self) -> Tensor:
        with torch.no_grad():
            return torch.cat([self.twin(scenes) for scenes in self.scenes.split(16)])

    def unexplained(self) -> float:
        """The typical share of a capture's contrast that the twin misses."""
        missed = (self.measurements - self.predictions()).std(dim=(2, 3))
        return float((missed / self.measurements.std(dim=(2, 3)).clamp(min=1e-9)).median())


def fit_camera(camera: FittedCamera, budget: Budget, progress: Progress) -> None:
    twin, hidden, measurements, targets = (
        camera.twin,
        camera.hidden,
        camera.measurements,
        camera.targets,
    )
    device, count, shape = measurements.device, len(measurements), size_of(measurements)
    with torch.no_grad():
        sample = torch.arange(min(count, 16), device=device)
        predicted = twin(hidden(twin, targets[sample], sample)).mean(dim=(0, 2, 3))
        ratio = measurements[sample].mean(dim=(0, 2, 3)).clamp(min=1e-6) / predicted.clamp(min=1e-6)
        twin.log_brightness.copy_(ratio.log()[:, None, None])

    sharp = [twin.psf_change, twin.variation]
    smooth = [p for p in twin.parameters() if all(p is not other for other in sharp)]
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.Adam(sharp, 0.02, betas=(0.9, 0.99)),
        torch.optim.Adam([*smooth, hidden.reach], 0.01, betas=(0.9, 0.99)),
        torch.optim.SparseAdam(hidden.unknowns.parameters(), 0.05, betas=(0.5, 0.9)),
    ]
    emphasis, dice = _emphasis(shape).to(device), Dice(0, device)
    floor = 0.2 * level_of(measurements).mean()
    scale = level_of(measurements) + floor
    for step, done in budget.steps():
        progress(done, 1)
        index = dice.choose(count, 4 if device.type == "cpu" else 16)
        predicted = twin(hidden(twin, targets[index], index))
        seen = measurements[index]
        # Most of a capture's own error in gain is forgiven, or it would bend the PSF.
        gain = (seen.mean((2, 3), True) + floor) / (predicted.mean((2, 3), True).abs() + floor)
        error = to_cosines((seen - predicted * gain**0.8) / scale[index]) * emphasis
        # The logarithm gives every pair the same say, however badly it fits.
        loss = (error.square().mean(dim=(1, 2, 3)) + 1e-12).log().mean()
        (loss + 0.3 * hidden.unknowns(index).square().mean()).backward()
        for optimizer in optimizers:
            pace = min(1, (step + 1) / 10, 2 * (1 - done))
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * pace
            optimizer.step()
            optimizer.zero_grad()


def _emphasis(shape: Shape) -> Tensor:
    """Evens out the 1/f spectrum, up to where noise takes over, or brightness would swamp it."""
    down, across = (torch.arange(side) / (2 * side) for side in shape)
    frequency = torch.hypot(down[:, None], across)
    return (frequency + 0.004) / (1 + (frequency / 0.05).square()).sqrt()


def _guess_psf(measurements: Tensor, targets: Tensor) -> Tensor:
    """Regress the measurements' spectra on the targets', with the sensor's edges faded out."""
    shape = size_of(targets)
    grid = 2 * shape[0], 2 * shape[1]
    down, across = (torch.hann_window(side, False, device=targets.device).sqrt() for side in shape)
    cross, power = torch.zeros(()), torch.zeros(())
    for seen, shown in zip(
        measurements - measurements.mean(0), targets - targets.mean(0), strict=True
    ):
        scene = torch.fft.rfft2(shown, grid)
        cross = cross + torch.fft.rfft2(seen * down[:, None] * across, grid) * scene.conj()
        power = power + scene.abs().square()
    kernel = torch.fft.irfft2(cross.sum(0) / (power.sum(0) + 1e-9), grid)
    psf = kernel.roll((shape[0] // 2, shape[1] // 2), (0, 1))
    psf = reframe(psf, Box.frame(grid), Box.frame(shape)).clamp(min=0) + 1e-12
    return (psf / psf.sum()).expand(3, -1, -1).clone()
