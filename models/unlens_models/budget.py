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

    def steps(self, first: int = 0, seconds_used: float = 0) -> Iterator[tuple[int, float]]:
        """Each step's number, and the share of the budget used before it. There is always one."""
        started = time.monotonic() - seconds_used
        for step in count(first):
            done = max(step / self.max_steps, (time.monotonic() - started) / self.max_seconds)
            if done >= 1 and step:
                return
            yield step, done
