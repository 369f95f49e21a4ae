"""How long work reports its progress, and is stopped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[float, float], None]
"""Called with the amount done and the total. It stops the work by raising."""


def ignore_progress(done: float, total: float) -> None:
    pass


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar with an ETA on standard error. In a pipe it prints nothing."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    bars = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
    with bars:
        task = bars.add_task(label, total=None)
        yield lambda done, total: bars.update(task, completed=done, total=total)
