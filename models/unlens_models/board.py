"""A run's curves and pictures, for TensorBoard."""

from pathlib import Path

from torch import Tensor

from unlens_models import processes
from unlens_models.pipeline import Values


class Board:
    """With no `folder` it records nothing. Steps after `first_step` were lost, and are dropped."""

    def __init__(self, folder: Path | None, first_step: int) -> None:
        self._writer = None
        if folder and processes.is_leader():
            from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(folder, purge_step=first_step + 1 if first_step else None)

    def numbers(self, step: int, **numbers: float | Tensor) -> None:
        if self._writer:
            for name, number in numbers.items():
                self._writer.add_scalar(name, number, step)

    def pictures(self, step: int, values: Values) -> None:
        """Every stage's colour output, each at its own brightness."""
        if self._writer:
            for name, value in values.items():
                if value.shape[1] == 3 and min(value.shape[2:]) > 1:
                    shown = value[0].clamp(min=0)
                    self._writer.add_image(name, shown / shown.max().clamp(min=1e-30), step)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
