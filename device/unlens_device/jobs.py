"""Long work that runs in the background, shows its progress and can be stopped."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any, Literal

from unlens.errors import UnlensError
from unlens_device.errors import BusyError, NotFoundError

log = logging.getLogger(__name__)

KEPT_FINISHED_JOBS = 20

Work = Callable[["Job"], dict[str, Any] | None]
State = Literal["running", "paused", "done", "failed", "cancelled"]


class Cancelled(Exception):
    """Raised inside a job's work once someone has cancelled it."""


class Job:
    def __init__(self, kind: str) -> None:
        self.id, self.kind = secrets.token_hex(6), kind
        self.state: State = "running"
        self.done, self.total = 0.0, 0.0
        self.message = self.error = ""
        self.result: dict[str, Any] | None = None
        self._cancelled, self._finished = threading.Event(), threading.Event()
        self._unpaused = threading.Event()
        self._unpaused.set()
        self._rate_since: tuple[float, float] | None = None

    @property
    def active(self) -> bool:
        return not self._finished.is_set()

    def progress(self, done: float, total: float) -> None:
        """Report progress. This is also where the work is paused, or stopped by `Cancelled`."""
        if self._rate_since is None or done < self.done:
            self._rate_since = time.monotonic(), done
        self.done, self.total = done, total
        if not self._unpaused.is_set():
            self.state = "paused"
            self._unpaused.wait()
            self.state, self._rate_since = "running", None
        self.sleep(0)

    def sleep(self, seconds: float) -> None:
        if self._cancelled.wait(max(seconds, 0)):
            raise Cancelled

    def say(self, message: str) -> None:
        self.message = message

    def cancel(self) -> None:
        self._cancelled.set()
        self.resume()

    def carry_on(self) -> None:
        """For work that still has something to finish once it has been stopped."""
        self._cancelled.clear()

    def pause(self) -> None:
        if not self._cancelled.is_set():
            self._unpaused.clear()

    def resume(self) -> None:
        self._unpaused.set()

    def wait(self, timeout_s: float | None = None) -> bool:
        return self._finished.wait(timeout_s)

    def run(self, work: Work) -> None:
        outcome: State = "failed"
        try:
            self.result = work(self)
            outcome = "done"
        except Cancelled:
            outcome = "cancelled"
        except (UnlensError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            log.exception("The %s job failed", self.kind)
            self.error = f"Something went wrong inside unlens ({error!r}). The log has the details."
        # In this order, so that whoever sees the job end can start another of its kind.
        self.state = outcome
        self._finished.set()

    def describe(self) -> dict[str, Any]:
        fields = "id", "kind", "state", "done", "total", "message", "error", "result"
        return {name: getattr(self, name) for name in fields} | {"eta_s": self._eta_s()}

    def _eta_s(self) -> float | None:
        since = self._rate_since
        if self.state != "running" or since is None or self.done <= since[1]:
            return None
        each_s = (time.monotonic() - since[0]) / (self.done - since[1])
        return round((self.total - self.done) * each_s, 1)


class Jobs:
    """Runs each job on its own thread, and one job of a kind at a time."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._lock = threading.Lock()

    def start(self, kind: str, work: Work) -> Job:
        with self._lock:
            if any(job.kind == kind and job.state in ("running", "paused") for job in self._jobs):
                raise BusyError(f"A {kind} is already under way.", "Wait for it, or stop it.")
            forgotten = [job for job in self._jobs if not job.active][:-KEPT_FINISHED_JOBS]
            job = Job(kind)
            self._jobs = [kept for kept in self._jobs if kept not in forgotten] + [job]
        threading.Thread(target=job.run, args=[work], name=kind, daemon=True).start()
        return job

    def all(self) -> list[Job]:
        return self._jobs

    def active(self) -> list[Job]:
        return [job for job in self._jobs if job.active]

    def get(self, job_id: str) -> Job:
        for job in self._jobs:
            if job.id == job_id:
                return job
        raise NotFoundError("There is no such job.", "The device may have restarted.")

    def stop(self, timeout_s: float = 5) -> None:
        deadline_s = time.monotonic() + timeout_s
        while (active := self.active()) and time.monotonic() < deadline_s:
            for job in active:
                job.cancel()
            active[0].wait(0.05)
