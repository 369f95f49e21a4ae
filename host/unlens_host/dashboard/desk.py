"""What the dashboard controls. It lives in the server, so closing a browser stops nothing."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from unlens.errors import InputError, UnlensError, naming
from unlens.yaml_file import read_text
from unlens_device.errors import BusyError
from unlens_device.jobs import Job, Jobs
from unlens_host.calibration.result import Calibration
from unlens_host.calibration.storing import calibrate_into, stored_calibration
from unlens_host.collection.collector import Tally
from unlens_host.collection.run import collect
from unlens_host.dashboard.shelf import Shelf
from unlens_host.dashboard.viewfinder import Viewfinder
from unlens_host.plan import Plan, load_plan, write_plan
from unlens_host.rig import Rig, assemble

_STOPPING_S = 30


@dataclass
class Task:
    """A calibration, or with a `dataset` a collection."""

    job: Job
    dataset: str | None = None
    tally: Tally = field(default_factory=Tally)
    dismissed: bool = False

    @property
    def state(self) -> str:
        if self.job.active:
            return "collecting" if self.dataset else "calibrating"
        if self.dismissed or not self.dataset:
            return "idle"
        return "finished" if self.job.state == "done" else "paused"


class Desk:
    def __init__(self, plan_file: Path, datasets: Path) -> None:
        if not plan_file.is_file():
            raise InputError(
                f"{plan_file}: There is no such file.", "`unlens rig init` writes one."
            )
        self.plan_file, self.shelf, self.jobs = plan_file, Shelf(datasets), Jobs()
        self.viewfinder: Viewfinder | None = None
        self.calibration: Calibration | None = None
        self.task: Task | None = None
        self.problem = ""
        """Why the plan cannot be used."""
        self._deciding = threading.RLock()

    def __enter__(self) -> Self:
        self._reload()
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.stop(_STOPPING_S)
        self._put_away()

    @property
    def rig(self) -> Rig:
        if not self.viewfinder:
            raise InputError(self.problem or "The plan is being loaded.")
        return self.viewfinder.rig

    def plan_text(self) -> str:
        with naming(self.plan_file):
            return read_text(self.plan_file)

    def save_plan(self, text: str) -> None:
        with self._deciding:
            self._refuse_if_busy()
            write_plan(self.plan_file, text)
            self._reload()

    def calibrate(self) -> None:
        def work(job: Job) -> None:
            with viewfinder.lend() as rig:
                self.calibration = viewfinder.calibration = calibrate_into(rig, job)

        with self._deciding:
            viewfinder = self._ready()
            self.task = Task(self.jobs.start("calibration", work))

    def start(self, name: str) -> None:
        """Or resume: a collection only ever takes the samples that its dataset lacks."""

        def work(job: Job) -> dict[str, Any]:
            with viewfinder.lend() as rig:
                try:
                    return collect(rig, folder, job, tally)
                finally:
                    self.calibration = viewfinder.calibration = _calibration_of(rig.plan)

        with self._deciding:
            folder, viewfinder, tally = self.shelf.folder(name), self._ready(), Tally()
            if self.task and self.task.dataset == name:
                tally.alarms = self.task.tally.alarms
            self.task = Task(self.jobs.start("collection", work), name, tally)

    def stop(self, *, dismiss: bool) -> None:
        """What was collected is kept either way."""
        if task := self.task:
            task.dismissed = dismiss
            task.job.cancel()
            task.job.wait(_STOPPING_S)

    def _ready(self) -> Viewfinder:
        self._refuse_if_busy()
        self._reload()  # the file may have been edited by other means
        if not self.viewfinder:
            raise InputError(self.problem)
        return self.viewfinder

    def _refuse_if_busy(self) -> None:
        if self.task and self.task.job.active:
            raise BusyError(f"The rig is {self.task.state}.", "Pause or cancel that first.")

    def _reload(self) -> None:
        try:
            plan = load_plan(self.plan_file)
        except UnlensError as error:
            self._put_away()
            self.problem, self.calibration = str(error), None
            return
        if not (self.viewfinder and self.rig.plan == plan):
            self._put_away()
            self.viewfinder = Viewfinder(assemble(plan))
        self.problem = ""
        self.calibration = self.viewfinder.calibration = _calibration_of(plan)

    def _put_away(self) -> None:
        viewfinder, self.viewfinder = self.viewfinder, None
        if viewfinder:
            viewfinder.close()


def _calibration_of(plan: Plan) -> Calibration | None:
    with suppress(UnlensError):  # a damaged one is as good as none: the page offers to calibrate
        return stored_calibration(plan)
    return None
