"""How long a piece of training may run."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import TypeVar

from unlens.progress import Progress

T = TypeVar("T")


@dataclass(frozen=True)
class Budget:
    """Whichever runs out first. Schedules follow the share used, so they always finish."""

    max_steps: float = inf
    max_seconds: float = inf

    def share(self, steps: int, seconds: float) -> float:
        """Never above 1, where a schedule's learning rate would be negative."""
        return min(max(steps / self.max_steps, seconds / self.max_seconds), 1)

    def steps(self) -> Iterator[tuple[int, float]]:
        """Each step's number, and the share of the budget used before it. There is always one."""
        started = time.monotonic()
        for step in count():
            done = self.share(step, time.monotonic() - started)
            if done >= 1 and step:
                return
            yield step, done

    def take(self, items: Iterable[T], progress: Progress, total: float = inf) -> Iterator[T]:
        """As many of the `total` items as it allows, making each a step."""
        for (step, done), item in zip(self.steps(), items, strict=False):
            progress(max(done, step / total), 1)
            yield item


UNLIMITED = Budget()
