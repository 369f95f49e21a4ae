"""Working through a dataset on every core: codecs and file reads release Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from unlens.progress import Progress, ignore_progress

T = TypeVar("T")
R = TypeVar("R")


def in_threads(
    work: Callable[[T], R], items: Sequence[T], progress: Progress = ignore_progress
) -> Iterator[R]:
    """Results in order, only a few ahead of their reader, so that memory stays flat."""
    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        ahead = deque(pool.submit(work, item) for item in items[: 2 * threads])
        for done in range(len(items)):
            progress(done, len(items))
            if done + 2 * threads < len(items):
                ahead.append(pool.submit(work, items[done + 2 * threads]))
            yield ahead.popleft().result()
