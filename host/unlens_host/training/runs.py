"""The training runs of a dashboard: a folder for each, which holds all that is known of it."""

import json
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, Field

from unlens.errors import InputError, naming
from unlens.files import write_atomically
from unlens.formats import Record, Versioned, read_record
from unlens_device.errors import BusyError, NotFoundError
from unlens_host.dashboard.shelf import Shelf
from unlens_host.fleet import pulling
from unlens_host.fleet.link import Link
from unlens_host.fleet.roster import Roster
from unlens_host.training import runner

_RECIPE = re.compile(r"[^.].*\.recipe\.ya?ml", re.IGNORECASE)
_RECORD, _ID = "run.json", re.compile(r"\w[\w-]*")
_PULLED_SHOTS = 8


class Order(Record):
    """What to train on: one lensless `camera` of a `dataset`, or a paired `device`."""

    dataset: str | None = None
    camera: str | None = None
    device: str | None = None
    minutes: float | None = Field(default=None, gt=0, le=100_000)
    """None leaves it to the recipe."""
    small: bool = False
    recipe: str | None = None
    """A file beside the datasets, in place of the `live` recipe."""


class RunRecord(Versioned):
    format: Literal["unlens.training-run"] = "unlens.training-run"
    order: Order
    started: AwareDatetime = Field(default_factory=lambda: datetime.now().astimezone())


class Run:
    _looking = threading.Lock()
    """Two who try a run's lock at the same moment would each take the other for the run."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name
        self.bundle, self.pulled = folder / f"{self.id}.unlens", folder / "device"
        self.record = read_record(RunRecord, folder / _RECORD)

    @property
    def state(self) -> Literal["running", "done", "stopped", "failed"]:
        if self._text(runner.STATUS) == "0":  # most are, and trying a lock is slow
            return "done"
        try:
            with self._looking, FileLock(self.folder / runner.LOCK, timeout=0):
                status = self._text(runner.STATUS)
        except Timeout:
            return "running"
        if status == "0":
            return "done"
        return "failed" if status and not (self.folder / runner.STOP).exists() else "stopped"

    def describe(self) -> dict[str, Any]:
        state, sample = self.state, self.folder / "sample.png"
        last_words = self._text(runner.LOG).strip().rpartition("\n")[2].removeprefix("Error: ")
        return self.record.model_dump(mode="json", include={"order", "started"}) | {
            "id": self.id,
            "state": state,
            "progress": json.loads(self._text("progress.json") or "null"),
            "sample": str(sample.stat().st_mtime_ns) if sample.exists() else None,
            "report": json.loads(self._text(runner.REPORT)) if state == "done" else None,
            "error": (last_words or "The system ended it.") if state == "failed" else "",
        }

    def stop(self) -> None:
        (self.folder / runner.STOP).touch()

    def finished_bundle(self) -> Path:
        if self.state != "done":
            raise BusyError("This run has not made a model yet.")
        return self.bundle

    def _text(self, name: str) -> str:
        path = self.folder / name
        return path.read_text("utf-8", errors="replace") if path.exists() else ""


class Runs:
    def __init__(self, shelf: Shelf, roster: Roster) -> None:
        self.shelf, self.roster, self._home = shelf, roster, shelf.home / "trained-models"
        self._starting = threading.Lock()

    def all(self) -> list[Run]:
        runs = []
        for record in self._home.glob(f"*/{_RECORD}"):
            with suppress(InputError):  # one that is damaged, or just deleted, hides no other
                runs.append(Run(record.parent))
        return sorted(runs, key=lambda run: run.record.started, reverse=True)

    def get(self, run_id: str) -> Run:
        if not (_ID.fullmatch(run_id) and (self._home / run_id / _RECORD).exists()):
            raise NotFoundError("There is no such training run.")
        return Run(self._home / run_id)

    def recipes(self) -> list[str]:
        return sorted(filter(_RECIPE.fullmatch, (path.name for path in self.shelf.home.glob("*"))))

    def pairs_folder(self, order: Order) -> Path:
        dataset = self.shelf.open(order.dataset or "")
        return dataset.folder / dataset.manifest.choose(order.camera)

    def start(self, order: Order) -> Run:
        if (order.dataset is None) == (order.device is None):
            raise InputError("Choose a dataset or a device.")
        if order.recipe and order.recipe not in self.recipes():
            raise NotFoundError(f"There is no recipe {order.recipe!r} beside the datasets.")
        source = order.device or f"{order.dataset}-{self.pairs_folder(order).name}"
        with self._starting:
            self._refuse_if_busy()
            folder = self._new_folder(re.sub(r"\W+", "-", source).strip("-"))
            try:
                if order.device:
                    with naming(order.device), Link.to(order.device, self.roster) as link:
                        pulling.pull(link, order.device, folder / "device", _PULLED_SHOTS)
                record = RunRecord(order=order).model_dump_json(indent=1)
                write_atomically(folder / _RECORD, record.encode())
            except BaseException:
                shutil.rmtree(folder)
                raise
            return self._launch(Run(folder))

    def resume(self, run: Run) -> None:
        """`unlens train` goes on from its last checkpoint."""
        with self._starting:
            self._refuse_if_busy()
            if run.state != "done":
                self._launch(run)

    def delete(self, run: Run) -> None:
        if run.state == "running":
            raise BusyError("This run is still training.", "Stop it first.")
        (run.folder / _RECORD).unlink()
        shutil.rmtree(run.folder)

    def _refuse_if_busy(self) -> None:
        if any(run.state == "running" for run in self.all()):
            raise BusyError("A model is already being trained.", "Wait for it, or stop it.")

    def _new_folder(self, stem: str) -> Path:
        """Its name becomes the model's."""
        endings = (path.name.removeprefix(f"{stem}-") for path in self._home.glob(f"{stem}-*"))
        number = max(map(int, filter(str.isdecimal, endings)), default=0) + 1
        (folder := self._home / f"{stem}-{number}").mkdir(parents=True)
        return folder

    def _launch(self, run: Run) -> Run:
        order = run.record.order
        source = ["--psf", run.pulled / pulling.PSF] if order.device else [self.pairs_folder(order)]
        length = ["--minutes", str(order.minutes)] if order.minutes else []
        length += ["--small"] * order.small
        recipe = ["--recipe", self.shelf.home / order.recipe] if order.recipe else []
        words = [*source, *length, *recipe, "-o", run.bundle, "--progress", run.folder, "--json"]
        for name in runner.STOP, runner.STATUS:
            (run.folder / name).unlink(missing_ok=True)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", runner.__name__, run.folder, "train", *map(str, words)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # Ctrl-C on the dashboard must not reach it.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        while process.poll() is None and run.state != "running":
            time.sleep(0.02)
        threading.Thread(target=process.wait, daemon=True).start()
        return run
