"""How long work reports its progress, and is stopped."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Progress = Callable[[float, float], None]
"""Called with the amount done and the total. It stops the work by raising."""

_BAR_AFTER_S = 0.5


def ignore_progress(done: float, total: float) -> None:
    pass


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar with an ETA on standard error. Quick work, and work in a pipe, print nothing."""
    latest: dict[str, Any] = {}
    finished = threading.Event()
    drawing = threading.Thread(target=_draw, args=(label, latest, finished), daemon=True)
    drawing.start()
    try:
        yield lambda done, total: latest.update(completed=done, total=total)
    finally:
        finished.set()
        drawing.join()


def _draw(label: str, latest: dict[str, Any], finished: threading.Event) -> None:
    if finished.wait(_BAR_AFTER_S) or not sys.stderr.isatty():
        return
    import rich.console  # a tenth of a cold start, which is why quick work has no bar
    import rich.progress

    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
        console=rich.console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    with bars:
        task = bars.add_task(label, total=None)
        while not finished.wait(0.1):
            bars.update(task, refresh=True, **latest)
