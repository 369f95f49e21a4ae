"""Running a job in a terminal: a bar, its messages, and Ctrl-C as an orderly stop."""

import signal
import threading
from collections.abc import Callable
from typing import TypeVar

import click

from unlens.progress import progress_bar
from unlens_device.jobs import Cancelled, Job

T = TypeVar("T")


def run_in_terminal(label: str, work: Callable[[Job], T], stopped: str) -> T:
    with progress_bar(label) as bar:

        class TerminalJob(Job):
            def progress(self, done: float, total: float) -> None:
                bar(done, total)
                super().progress(done, total)

            def say(self, message: str) -> None:
                click.echo(message, err=True)

        job = TerminalJob(label)

        def stop(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one ends the program at once
            threading.Thread(target=job.cancel).start()  # its locks may be held where we stand

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            return work(job)
        except Cancelled:
            raise click.ClickException(stopped) from None
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
