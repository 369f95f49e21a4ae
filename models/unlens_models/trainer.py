"""The one training loop."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import inf, isfinite, isnan

import torch
from torch import Tensor, nn

from unlens.errors import InputError, UnlensError
from unlens.progress import Progress
from unlens_models import processes
from unlens_models.board import Board, Curve
from unlens_models.budget import Budget
from unlens_models.checkpoints import Checkpoints
from unlens_models.pipeline import Pipeline
from unlens_models.recipe import Training
from unlens_models.tensors import Dice
from unlens_models.weights import learned, running_statistics, start_from

CHECKPOINT_SECONDS = 30
MAX_BAD_STEPS_IN_A_ROW = 20
_MAX_CHECKPOINT_SHARE = 0.05
_SHOWN_PAIRS = 3
_VALIDATIONS, _MIN_STEPS_BETWEEN_VALIDATIONS = 35, 25


class Task(ABC):
    """A model, and what it is to learn."""

    model: Pipeline
    device: torch.device
    validation: tuple[Tensor, Tensor]
    """Measurements and targets that are never trained on."""
    step = 0
    """The step whose loss is wanted next."""

    @abstractmethod
    def optimizers(self) -> list[torch.optim.Optimizer]: ...

    @abstractmethod
    def loss(self, dice: Dice) -> Tensor:
        """Of a batch chosen by the dice and the step alone, so that a resumed run repeats it."""

    @abstractmethod
    def validate(self) -> float:
        """PSNR on the validation pairs."""

    def pace(self, step: int, done: float) -> float:
        """The learning rate, as a share of its peak."""
        return min(1, (step + 1) / 30, (1 - done) / 0.7)


def mixed_precision(training: Training, device: torch.device) -> torch.autocast:
    """bfloat16 has float32's range, so gradients need no scaling."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    wanted = native if training.precision == "auto" else training.precision == "bfloat16"
    return torch.autocast(device.type, torch.bfloat16, wanted)


@dataclass
class Tally:
    steps: int = 0
    seconds: float = 0
    bad_steps: int = 0
    best_psnr: float = -inf
    curve: Curve = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        task: Task,
        checkpoints: Checkpoints,
        seed: int,
        training: Training | None = None,
        board: Board | None = None,
    ) -> None:
        """Of `training`, this takes `init` and `frozen`."""
        self._task, self._checkpoints, self._seed = task, checkpoints, seed
        training, self._board = training or Training(), board or Board()
        if training.init:
            start_from(task.model, training.init)
        self._frozen = _freeze(task.model, training.frozen)
        self._statistics = list(running_statistics(task.model).values())
        self._optimizers, self.tally = task.optimizers(), Tally()
        self._resume()
        processes.follow_leader(learned(task.model).values())

    def _resume(self) -> None:
        if saved := self._checkpoints.load("last"):
            self._task.model.load_state_dict(saved["model"])
            for optimizer, state in zip(self._optimizers, saved["optimizers"], strict=True):
                optimizer.load_state_dict(state)
            self.tally = Tally(**saved["tally"])
        if best := self._checkpoints.load("best"):  # a kill may have come between the two files
            self.tally.best_psnr = best["psnr"]
        if processes.leaders(self.tally.steps) != [self.tally.steps]:
            raise UnlensError(
                "The processes found different checkpoints.",
                hint="On several machines, write the output to a folder that they share.",
            )

    def run(self, budget: Budget, progress: Progress) -> Tally:
        """Train until the budget is spent, and leave the model at its best."""
        with self._board.recording(self.tally.steps, self.tally.curve):
            if self._task.model.parameter_count():
                self._train(budget, progress)
            if not self.tally.curve or self.tally.curve[-1][0] < self.tally.steps:
                self._checkpoint(validate=True)
        if processes.is_leader():
            if not (best := self._checkpoints.load("best")):
                raise _not_finite("the model's pictures are")
            self._task.model.load_state_dict(best["model"])
        return self.tally

    def _train(self, budget: Budget, progress: Progress) -> None:
        tally, bad_in_a_row = self.tally, 0
        started = time.monotonic() - tally.seconds
        pause = min(CHECKPOINT_SECONDS, budget.max_seconds / _VALIDATIONS)
        save_at = time.monotonic() + pause
        # With a number of steps, the clock must not choose the best model, or no run would repeat.
        interval = None
        if isfinite(budget.max_steps):
            interval = max(budget.max_steps // _VALIDATIONS, _MIN_STEPS_BETWEEN_VALIDATIONS)
        while True:
            (done,) = processes.leaders(budget.share(tally.steps, time.monotonic() - started))
            if done >= 1 and tally.steps:
                return
            progress(done, 1)
            bad_in_a_row = 0 if self._step(tally.steps, done) else bad_in_a_row + 1
            tally.steps, tally.seconds = tally.steps + 1, time.monotonic() - started
            tally.bad_steps += bad_in_a_row > 0
            if bad_in_a_row >= MAX_BAD_STEPS_IN_A_ROW:
                raise _not_finite(f"{bad_in_a_row} losses in a row were")
            now = time.monotonic()
            validate = tally.steps % interval == 0 if interval else now > save_at
            if (validate or now > save_at) and not bad_in_a_row:
                self._checkpoint(validate=validate)
                took = time.monotonic() - now
                save_at = now + max(pause, took / _MAX_CHECKPOINT_SHARE)

    def _step(self, step: int, done: float) -> bool:
        """False, with nothing changed, if the gradient is not finite."""
        task, model = self._task, self._task.model.train()
        for part in self._frozen:
            part.eval()
        seed = (self._seed + 1) * 1_000_003 + step * processes.count() + processes.rank()
        torch.manual_seed(~seed)  # for dropout, apart from the dice
        task.step, statistics = step, [each.clone() for each in self._statistics]
        loss = task.loss(Dice(seed, task.device))
        loss.backward()
        processes.average_gradients(model)
        finite = bool(nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite())
        if finite:
            pace = task.pace(step, done)
            for optimizer in self._optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = optimizer.defaults["lr"] * pace
                optimizer.step()
            self._board.numbers(step, loss=loss.detach(), pace=pace)
        else:
            for spoilt, before in zip(self._statistics, statistics, strict=True):
                spoilt.copy_(before)
        model.zero_grad()
        return finite

    @torch.no_grad()
    def _checkpoint(self, *, validate: bool) -> None:
        """A model that is no longer finite never replaces one that was."""
        task, model, tally = self._task, self._task.model.eval(), self.tally
        if not processes.is_leader():
            return
        measurements, targets = (
            each[: _SHOWN_PAIRS if validate else 1] for each in task.validation
        )
        values = model(measurements)
        if not values["picture"].isfinite().all():
            return
        if validate:
            if isnan(psnr := task.validate()):
                return
            tally.curve.append((tally.steps, psnr))
            self._board.numbers(tally.steps, validation_psnr=psnr)
            self._board.pictures(tally.steps, values | {"target": targets})
            if psnr > tally.best_psnr:
                tally.best_psnr = psnr
                self._checkpoints.save("best", {"model": model.state_dict(), "psnr": psnr})
        optimizers = [optimizer.state_dict() for optimizer in self._optimizers]
        state = {"model": model.state_dict(), "optimizers": optimizers, "tally": vars(tally)}
        self._checkpoints.save("last", state)


def _freeze(model: Pipeline, names: tuple[str, ...]) -> list[nn.Module]:
    parts = model.parts()
    if unknown := [name for name in names if name not in parts]:
        raise InputError(
            f"This model has no part called {unknown[0]!r} to freeze.",
            hint=f"Its parts are {', '.join(parts)}.",
        )
    return [part.requires_grad_(False) for name in names for part in parts[name]]


def _not_finite(what: str) -> UnlensError:
    return UnlensError(
        f"Training stopped: {what} NaN or infinite.",
        hint="The last good checkpoint is kept. Try a lower learning_rate.",
    )
