"""Batches read from a dataset as they are needed, so that it may be of any size."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from math import prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unlens.arrays import Shape
from unlens.datasets import Pairs
from unlens_models import processes
from unlens_models.data import read_pair

MAX_CACHED_BYTES = 2 << 30
_BATCHES_AHEAD, _THREADS = 3, 8


class PairStream:
    """Each epoch has every pair once, in an order that only the seed decides."""

    def __init__(
        self, pairs: Pairs, indices: Sequence[int], shape: Shape, batch: int, seed: int
    ) -> None:
        def read(place: int) -> Tensor:
            return read_pair(pairs, indices[place], shape)

        fits = len(indices) * 6 * prod(shape) * 4 <= MAX_CACHED_BYTES
        self._read = lru_cache(None if fits else 0)(read)
        self._count, self._batch, self._seed = len(indices), batch, seed
        self._threads = ThreadPoolExecutor(_THREADS)
        self._coming: dict[int, list[Future[Tensor]]] = {}

    @property
    def steps_per_epoch(self) -> float:
        return self._count / (self._batch * processes.count())

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """This process's measurements and targets for that step."""
        self._coming = {
            each: self._coming.get(each) or self._order_batch(each)
            for each in range(step, step + _BATCHES_AHEAD)
        }
        both = torch.stack([future.result() for future in self._coming[step]])
        return both[:, 0], both[:, 1]

    def _order_batch(self, step: int) -> list[Future[Tensor]]:
        first = (step * processes.count() + processes.rank()) * self._batch
        places = (divmod(n, self._count) for n in range(first, first + self._batch))
        return [
            self._threads.submit(self._read, int(_shuffled(self._count, self._seed, epoch)[place]))
            for epoch, place in places
        ]


@lru_cache(4)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)
