"""What other programs can see of a run: TensorBoard's logs, and a folder of its progress."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor

from unlens.arrays import Picture8
from unlens.files import write_atomically
from unlens.imaging.sheet import contact_sheet
from unlens.imaging.view import View
from unlens.imaging.write import encode_png
from unlens.progress import Progress
from unlens_models import processes
from unlens_models.pipeline import Values
from unlens_models.tensors import to_image

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

Phase = Callable[[str], AbstractContextManager[Progress]]
"""Starts a named part of the work, and gives it somewhere to report."""
Curve = list[tuple[int, float]]
"""The step and the PSNR of each validation."""

TRAINING, SAMPLE = "Training", "sample.png"
_SECONDS_BETWEEN_REPORTS = 1
_SAMPLED = "measurement", "picture", "target"


class Board:
    """With no folders it records nothing. `deadline` is when the run should end, if it is timed."""

    def __init__(
        self,
        progress: Path | None = None,
        tensorboard: Path | None = None,
        deadline: float | None = None,
        view: View | None = None,
    ) -> None:
        self._folder, self._logs = (
            (progress, tensorboard) if processes.is_leader() else (None, None)
        )
        self._deadline, self._view = deadline, view or View()
        self._writer: SummaryWriter | None = None
        self._curve: Curve = []

    @contextmanager
    def phase(self, show: Phase, name: str) -> Iterator[Progress]:
        first: tuple[float, float] | None = None  # a resumed phase does not start from nothing
        written = time.monotonic()

        def report(done: float, total: float) -> None:
            nonlocal first, written
            progress(done, total)
            now, share = time.monotonic(), done / total
            began, start = first = first or (now, share)
            if now - written > _SECONDS_BETWEEN_REPORTS and share > start:
                left = (now - began) * (1 - share) / (share - start)
                self._publish(name, share, left if name == TRAINING else None)
                written = now

        with show(name) as progress:
            self._publish(name, None, None)
            yield report

    def _publish(self, phase: str, done: float | None, seconds_left: float | None) -> None:
        if self._folder:
            if seconds_left is None and self._deadline:
                seconds_left = max(self._deadline - time.monotonic(), 0)
            state = {"phase": phase, "done": done, "eta_s": seconds_left, "curve": self._curve}
            write_atomically(
                self._folder / "progress.json", json.dumps(state).encode(), durable=False
            )

    @contextmanager
    def recording(self, first_step: int, curve: Curve) -> Iterator[None]:
        """Anything logged from `first_step` on was lost in an interruption, and is dropped."""
        self._curve = curve
        if not self._logs:
            yield
            return
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(self._logs, purge_step=first_step or None) as self._writer:
            yield

    def numbers(self, step: int, **numbers: float | Tensor) -> None:
        if self._writer:
            for name, number in numbers.items():
                self._writer.add_scalar(name, number, step)

    def pictures(self, step: int, values: Values) -> None:
        """`values` are every stage's outputs, and the `target`."""
        if self._folder:
            count = len(values["target"])
            rows = [[self._shown(values, name, n) for name in _SAMPLED] for n in range(count)]
            sheet = encode_png(contact_sheet(rows, [["capture", f"step {step}", "target"]]))
            write_atomically(self._folder / SAMPLE, sheet, durable=False)
        for name, value in values.items():
            if self._writer and value.shape[1] == 3 and min(value.shape[2:]) > 1:
                self._writer.add_image(name, self._shown(values, name, 0), step, dataformats="HWC")

    def _shown(self, values: Values, name: str, index: int) -> Picture8:
        whole = {"crop": None, "auto_brightness": name not in ("picture", "target")}
        return self._view.model_copy(update=whole).render(to_image(values[name][index]))
