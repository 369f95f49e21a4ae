"""Keeps any number of viewers from slowing the camera or locking out other requests."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

MOST_WAITING = {"audience": 120, "staff": 144}
"""A lane closes when this many wait in all lanes, since each holds one of the server's threads."""

PROCESSOR_SHARE = 0.15
"""Of one core, for each lane. Python runs one thread at a time, so this comes off the pipeline."""


class Crowd:
    """Viewers take turns, spaced by what a request costs on this machine.

    A few viewers get every frame, and a hundred get several a second each. Staff have a lane of
    their own, so the booth's screen stays smooth however many phones join.
    """

    def __init__(self) -> None:
        self._waiting = 0
        self._next_turn_s = dict.fromkeys(MOST_WAITING, 0.0)
        self._costs_s = deque([0.0005], maxlen=31)
        self._thread = threading.local()
        self._lock = threading.Lock()

    @contextmanager
    def turn(self, lane: str) -> Iterator[bool]:
        """Wait for a turn. Gives False at once if the lane is full."""
        with self._lock:
            admitted = self._waiting < MOST_WAITING[lane]
            self._waiting += admitted
        try:
            if admitted:
                time.sleep(self._book(lane))
            yield admitted
        finally:
            with self._lock:
                self._waiting -= admitted

    def _book(self, lane: str) -> float:
        # Between two turns a thread has done all the work of a request, parsing and TLS included.
        spent_s, now_s = time.thread_time(), time.monotonic()
        with self._lock:
            if hasattr(self._thread, "spent_s"):
                self._costs_s.append(spent_s - self._thread.spent_s)
            self._thread.spent_s = spent_s
            turn_s = max(self._next_turn_s[lane], now_s)
            cost_s = statistics.median_low(self._costs_s)
            self._next_turn_s[lane] = turn_s + cost_s / PROCESSOR_SHARE
        return turn_s - now_s
