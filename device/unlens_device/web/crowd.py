"""Keeps any number of viewers from slowing the camera or locking out other requests."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

MOST_WAITING = {"audience": 240, "staff": 264}
"""A lane closes when this many wait in all lanes, since each holds one of the server's threads."""
PROCESSOR_SHARE = 0.15
"""Of one core, for each lane. Python runs one thread at a time, so this comes off the pipeline."""
_DEAREST_S = 0.02


class Crowd:
    """The viewers of a lane get equal parts of its processor time.

    A few get every frame, and in a crowd those whose pictures cost less get more of them. Staff
    have a lane of their own, so the booth's screen stays smooth however many phones join.
    """

    def __init__(self) -> None:
        self._seated = Counter[str]()
        self._costs_s = defaultdict[str, float](float)
        self._thread = threading.local()
        self._lock = threading.Lock()

    @contextmanager
    def seat(self, lane: str) -> Iterator[bool]:
        """Gives False at once if the lane is full."""
        with self._lock:
            admitted = self._seated.total() < MOST_WAITING[lane]
            self._seated[lane] += admitted
        try:
            yield admitted
        finally:
            with self._lock:
                self._seated[lane] -= admitted

    def pause_s(self, lane: str, delivery: str) -> float:
        """How long to wait before a picture, by what such a delivery has lately cost."""
        # Since its last picture a thread has done all the work of one, parsing and TLS included.
        before_s, self._thread.spent_s = getattr(self._thread, "spent_s", None), time.thread_time()
        if before_s is not None:
            cost_s = min(self._thread.spent_s - before_s, _DEAREST_S)
            self._costs_s[delivery] += (cost_s - self._costs_s[delivery]) / 100
        return self._costs_s[delivery] * self._seated[lane] / PROCESSOR_SHARE
