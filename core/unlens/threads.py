"""Working through many items on every core: codecs, FFTs and file reads release Python's lock."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

import cv2

from unlens.progress import Progress, ignore_progress

T = TypeVar("T")
R = TypeVar("R")

_FEWEST_PIXELS = 10_000
"""To read or write smaller frames, one thread is twice as quick as several that take turns."""
_PIXELS_AT_ONCE = 64_000_000
"""Fewer threads work on very large frames, so that memory does not grow with the cores."""


def in_threads(
    work: Callable[[T], R],
    items: Sequence[T],
    progress: Progress = ignore_progress,
    pixels: int = _FEWEST_PIXELS,
) -> Iterator[R]:
    """Results in order, only a few ahead of their reader, so that memory stays flat.

    `pixels` is the size of an item's frames, if it is known.
    """
    if pixels >= _FEWEST_PIXELS:
        yield from in_threads_reporting(lambda item, _: work(item), items, progress, pixels)
        return
    for done, item in enumerate(items):
        progress(done, len(items))
        yield work(item)


def in_threads_reporting(
    work: Callable[[T, Progress], R], items: Sequence[T], progress: Progress, pixels: int = 1
) -> Iterator[R]:
    """The same for long work, which reports, and stops, in the middle of an item."""
    parts: dict[int, float] = {}
    stopping = False

    def run(number: int) -> R:
        def report(done: float, total: float) -> None:
            if stopping:
                raise CancelledError
            parts[number] = done / total

        return work(items[number], report)

    threads = min(cv2.getNumberOfCPUs(), max(_PIXELS_AT_ONCE // pixels, 1))
    pool, lead = ThreadPoolExecutor(threads), 2 * threads
    try:
        ahead = deque(pool.submit(run, number) for number in range(min(lead, len(items))))
        for number in range(len(items)):
            if number + lead < len(items):
                ahead.append(pool.submit(run, number + lead))
            while True:
                progress(number + sum(parts.copy().values()), len(items))
                if ahead[0].done() or wait([ahead[0]], timeout=0.2).done:
                    break
            parts.pop(number, None)
            yield ahead.popleft().result()
    finally:
        stopping = True
        pool.shutdown(cancel_futures=True)
