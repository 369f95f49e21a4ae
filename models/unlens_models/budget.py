"""How long a piece of training may run."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import inf


@dataclass(frozen=True)
class Budget:
    """Whichever runs out first. Schedules follow the share used, so they always finish."""

    max_steps: float = inf
    max_seconds: float = inf

    def share(self, steps: int, seconds: float) -> float:
        return max(steps / self.max_steps, seconds / self.max_seconds)

    def steps(self) -> Iterator[tuple[int, float]]:
        """Each step's number, and the share of the budget used before it. There is always one."""
        started = time.monotonic()
        for step in count():
            done = self.share(step, time.monotonic() - started)
            if done >= 1 and step:
                return
            yield step, done
