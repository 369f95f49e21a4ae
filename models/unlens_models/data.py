"""Real pairs as tensors."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from unlens.arrays import Shape, describe, shape_of
from unlens.datasets import Pairs
from unlens.errors import InputError
from unlens.imaging.resize import resize, same_frame
from unlens.progress import Progress
from unlens.threads import in_threads
from unlens_models.budget import UNLIMITED, Budget
from unlens_models.tensors import from_image

MAX_VALIDATION_PAIRS = 200


def split_for_validation(count: int) -> tuple[list[int], list[int]]:
    """Every tenth pair is held out, up to a limit, and always at least one."""
    if count < 2:
        raise InputError("Training needs at least 2 pairs.", hint="With none, give only --psf.")
    held_out = range(min(count - 1, 5), count, max(10, count // MAX_VALIDATION_PAIRS))
    return [index for index in range(count) if index not in held_out], list(held_out)


def read_pair(pairs: Pairs, index: int, shape: Shape) -> Tensor:
    """The measurement and the target, stacked."""
    name, measurement, target = pairs[index]
    if not same_frame(shape_of(measurement), shape):
        raise InputError(
            f"{name}: It is {describe(shape_of(measurement))}, unlike the dataset's first pair."
        )
    return torch.stack([from_image(resize(image, shape)) for image in (measurement, target)])


class PairStore:
    """Pairs at the working size, decoded once into a scratch file so that any number fit."""

    def __init__(
        self,
        pairs: Pairs,
        indices: Sequence[int],
        shape: Shape,
        scratch: Path,
        progress: Progress,
        budget: Budget = UNLIMITED,
    ) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=scratch) as file:
            read = in_threads(lambda i: read_pair(pairs, i, shape), indices)
            for both in budget.take(read, progress, len(indices)):
                file.write(both.numpy().tobytes())
            file.flush()
            self._array = np.memmap(file, np.float32, "r").reshape(-1, 2, 3, *shape)

    def __len__(self) -> int:
        return len(self._array)

    def take(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """Measurements and targets, on the device of `index`."""
        both = torch.from_numpy(np.array(self._array[index.cpu().numpy()])).to(index.device)
        return both[:, 0].contiguous(), both[:, 1].contiguous()

    def everything(self, device: torch.device) -> tuple[Tensor, Tensor]:
        return self.take(torch.arange(len(self), device=device))
