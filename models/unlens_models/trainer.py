"""The one training loop."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf

import torch
from torch import Tensor

from unlens.errors import UnlensError
from unlens.progress import Progress
from unlens_models.budget import Budget
from unlens_models.checkpoints import Checkpoints
from unlens_models.pipeline import Pipeline
from unlens_models.tensors import Dice

CHECKPOINT_SECONDS = 30
MAX_BAD_STEPS_IN_A_ROW = 20


class Task(ABC):
    """A model, and what it is to learn."""

    model: Pipeline
    device: torch.device

    @abstractmethod
    def optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def loss(self, dice: Dice) -> Tensor:
        """The loss of one batch, chosen by the dice alone so that a resumed run repeats it."""

    @abstractmethod
    def validate(self) -> float:
        """PSNR on pairs that are never trained on."""

    def pace(self, step: int, done: float) -> float:
        """The learning rate, as a share of its peak."""
        return min(1, (step + 1) / 30, (1 - done) / 0.7)


@dataclass
class Tally:
    steps: int = 0
    seconds: float = 0
    bad_steps: int = 0
    best_psnr: float = -inf


class Trainer:
    def __init__(self, task: Task, checkpoints: Checkpoints, seed: int) -> None:
        self._task, self._checkpoints, self._seed = task, checkpoints, seed
        self._optimizers, self.tally = task.optimizers(), Tally()
        if saved := checkpoints.load("last"):
            task.model.load_state_dict(saved["model"])
            for optimizer, state in zip(self._optimizers, saved["optimizers"], strict=True):
                optimizer.load_state_dict(state)
            self.tally = Tally(**saved["tally"])

    def run(self, budget: Budget, progress: Progress) -> Tally:
        """Train until the budget is spent, and leave the model at its best."""
        tally, bad_in_a_row = self.tally, 0
        saved_at = time.monotonic()
        started = saved_at - tally.seconds
        for step, done in budget.steps(tally.steps, tally.seconds):
            progress(done, 1)
            bad_in_a_row = 0 if self._step(step, done) else bad_in_a_row + 1
            tally.steps, tally.seconds = step + 1, time.monotonic() - started
            tally.bad_steps += bad_in_a_row > 0
            if bad_in_a_row >= MAX_BAD_STEPS_IN_A_ROW:
                raise UnlensError(
                    f"Training stopped: {bad_in_a_row} losses in a row were NaN or infinite.",
                    hint="The last good checkpoint is kept. Try a lower learning_rate.",
                )
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS and not bad_in_a_row:
                self._checkpoint()
                saved_at = time.monotonic()
        self._checkpoint()
        if best := self._checkpoints.load("best"):
            self._task.model.load_state_dict(best)
        return tally

    def _step(self, step: int, done: float) -> bool:
        """False, with nothing changed, if the gradient is not finite."""
        model = self._task.model.train()
        self._task.loss(Dice((self._seed + 1) * 1_000_003 + step, self._task.device)).backward()
        finite = bool(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite())
        for optimizer in self._optimizers if finite else ():
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * self._task.pace(step, done)
            optimizer.step()
        model.zero_grad()
        return finite

    def _checkpoint(self) -> None:
        model = self._task.model.eval()
        with torch.no_grad():
            psnr = self._task.validate()
        if psnr > self.tally.best_psnr:
            self.tally.best_psnr = psnr
            self._checkpoints.save("best", model.state_dict())
        optimizers = [optimizer.state_dict() for optimizer in self._optimizers]
        state = {"model": model.state_dict(), "optimizers": optimizers, "tally": vars(self.tally)}
        self._checkpoints.save("last", state)
