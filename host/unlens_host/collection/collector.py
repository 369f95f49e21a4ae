"""The capture loop. While a picture settles, the last is checked and stored and the next read."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any, NamedTuple

from unlens.datasets.index import AMBIENT, Entry
from unlens.datasets.manifest import DISPLAYED
from unlens.datasets.writer import DatasetWriter, now
from unlens.errors import InputError, UnlensError
from unlens.frame import Frame
from unlens_device.errors import is_disk_full
from unlens_device.jobs import Cancelled, Job
from unlens_device.storage import RESERVE_BYTES, free_bytes
from unlens_host.calibration.expectation import light_of
from unlens_host.calibration.patterns import copies_of
from unlens_host.calibration.result import Calibration
from unlens_host.collection.checks import FrameChecker, Predictions, discards
from unlens_host.collection.drift import Reference
from unlens_host.displays.base import Screen
from unlens_host.rig import Rig
from unlens_host.sources import PhotoList, Picture

_READ_AHEAD, _WRITERS = 4, 2
_MOST_SKIPPED_IN_A_ROW = 10


class Paused(UnlensError):
    """The run has stopped for something that a person must put right. Nothing is lost."""


class Step(NamedTuple):
    sample: int
    picture: Picture
    screen: Screen
    predicted: Predictions


class Shot(NamedTuple):
    step: Step
    frames: dict[str, Frame]
    ambient: dict[str, Frame]
    shown_ns: int
    earlier: Sequence[Predictions]
    duplicate: str
    attempt: int


@dataclass
class Tally:
    """Of this run, for whoever watches it."""

    counting: bool = False
    """Whether the job's progress is in samples yet: a calibration may come first."""
    kept: int = 0
    retakes: int = 0
    skipped: int = 0
    newest: int | None = None
    alarms: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=50))
    kept_at: deque[float] = field(default_factory=lambda: deque(maxlen=200))

    @property
    def seconds_each(self) -> float | None:
        times = list(self.kept_at)
        return (times[-1] - times[0]) / (len(times) - 1) if len(times) > 2 else None


class Collector:
    def __init__(
        self,
        rig: Rig,
        calibration: Calibration,
        photos: PhotoList,
        dataset: DatasetWriter,
        job: Job,
        tally: Tally,
    ) -> None:
        self._rig, self._plan, self._calibration = rig, rig.plan, calibration
        self._photos, self._dataset, self._job, self._tally = photos, dataset, job, tally
        self._checker = FrameChecker(calibration, rig.plan.checks)
        self._reference = Reference(rig, calibration)
        self._shown: deque[Predictions] = deque(maxlen=4)
        self._writing: deque[tuple[Step, Future[str]]] = deque()
        self._skipped_in_a_row = 0
        self._skipped_before = set(dataset.index.ids(status="skipped"))
        for station in rig.stations.values():
            station.alarm = self._alarm

    def run(self, samples: Sequence[int], total: int) -> None:
        self._done, self._total = total - len(samples), total
        self._job.progress(self._done, total)
        self._tally.counting = True
        self._check_room()
        self._check_drift()
        every = self._plan.checks.reference_every
        with (
            ThreadPoolExecutor(2, "photos") as self._readers,
            ThreadPoolExecutor(_WRITERS, "writer") as self._writers,
        ):
            try:
                for start in range(0, len(samples), every):
                    self._stream(samples[start : start + every])
                    self._check_drift()
            except Cancelled:
                last_kept = sum(not outcome.result() for _, outcome in self._writing)
                self._tally.kept += last_kept
                self._job.done = self._done + last_kept
                # Vouch for the last samples now, before anyone touches the rig.
                with suppress(Cancelled):
                    self._check_drift()
                raise
            except OSError as error:
                if is_disk_full(error):
                    raise _disk_full() from error
                raise

    def _stream(self, samples: Sequence[int]) -> None:
        for step, following in pairwise(chain(self._steps(samples), [None])):
            assert step
            shot = self._shoot(step, following)
            self._writing.append((step, self._writers.submit(self._keep, shot)))
            while self._writing and (len(self._writing) > _WRITERS or self._writing[0][1].done()):
                self._finish_oldest()
        while self._writing:
            self._finish_oldest()

    def _steps(self, samples: Sequence[int]) -> Iterator[Step]:
        ahead = deque(self._readers.submit(self._read, s) for s in samples[:_READ_AHEAD])
        for position, sample in enumerate(samples, _READ_AHEAD):
            if position < len(samples):
                ahead.append(self._readers.submit(self._read, samples[position]))
            try:
                step = ahead.popleft().result()
            except InputError as error:
                if self._photos.have_vanished():
                    raise Paused(
                        f"The photos in {self._photos.folder} are gone.",
                        hint="Connect their drive again, and resume.",
                    ) from error
                self._skip(sample, error.message)
            else:
                yield step

    def _read(self, sample: int) -> Step:
        findings = self._calibration.findings
        picture = self._photos.load(sample, findings.picture_shape, self._plan.photos.fit)
        screen = copies_of(picture.pixels, findings.copies.values())
        light = light_of(picture.pixels, self._calibration.tone_curve)
        return Step(sample, picture, screen, self._checker.predict(light))

    def _shoot(self, step: Step, following: Step | None = None, attempt: int = 1) -> Shot:
        rig, then = self._rig, following.screen if following else None
        frames, ambient = rig.sample(step.screen, discards(attempt), then)
        # A retake has let the old frames out, so a likeness to an earlier picture is chance.
        earlier = list(self._shown) if attempt == 1 else []
        self._shown.append(step.predicted)
        duplicate = self._checker.repeats(frames)
        return Shot(step, frames, ambient, rig.shown_ns, earlier, duplicate, attempt)

    def _keep(self, shot: Shot) -> str:
        """Store a sample, or say what is wrong with it."""
        sample, picture, _, predicted = shot.step
        problem = self._checker.problem(shot.frames, predicted, shot.earlier, shot.ambient)
        if problem := shot.duplicate or problem:
            return problem
        frames = shot.frames | {name + AMBIENT: frame for name, frame in shot.ambient.items()}
        if not self._plan.lens:
            frames[DISPLAYED] = Frame(picture.pixels, 8)
        stored = {name: self._dataset.store(sample, name, frame) for name, frame in frames.items()}
        for name, frame in shot.frames.items():
            after_ms = round((frame.monotonic_ns - shot.shown_ns) / 1e6, 1)
            stored[name] = stored[name].model_copy(update={"after_ms": after_ms})
        self._dataset.commit(
            self._entry(sample, box=picture.box, attempts=shot.attempt, frames=stored)
        )
        return ""

    def _finish_oldest(self) -> None:
        step, outcome = self._writing.popleft()
        problem = outcome.result()
        if problem:
            self._alarm(f"Taking sample {step.sample} again: {problem}.")
            problem = self._retake(step)
        if problem:
            # Either the rig has changed, which pauses the run, or this one picture is the trouble.
            self._check_drift()
            problem = self._retake(step)
        if problem:
            self._skip(step.sample, f"{problem}.")
            self._skipped_in_a_row += step.sample not in self._skipped_before
            if self._skipped_in_a_row >= _MOST_SKIPPED_IN_A_ROW:
                raise Paused(
                    f"{_MOST_SKIPPED_IN_A_ROW} samples in a row have failed: {problem}.",
                    hint="If the frames look right, loosen the plan's checks, and resume.",
                )
            return
        self._skipped_in_a_row, self._tally.newest = 0, step.sample
        self._tally.kept += 1
        self._tally.kept_at.append(time.monotonic())
        self._check_room()
        self._advance()

    def _retake(self, step: Step) -> str:
        for attempt in range(2, 2 + self._plan.checks.retakes):
            self._job.sleep(0)
            self._tally.retakes += 1
            if not (problem := self._keep(self._shoot(step, attempt=attempt))):
                break
        return problem

    def _skip(self, sample: int, reason: str) -> None:
        self._dataset.commit(self._entry(sample, status="skipped", reason=reason))
        self._tally.skipped += 1
        self._alarm(f"Skipped sample {sample}. {reason}")
        self._advance()

    def _advance(self) -> None:
        self._done += 1
        self._job.progress(self._done, self._total)

    def _entry(self, sample: int, **fields: Any) -> Entry:
        split, source = self._plan.splits.of(sample), self._photos.name(sample)
        return Entry(id=sample, split=split, source=source, time=now(), **fields)

    def _check_drift(self) -> None:
        """Samples count for good only once the reference picture has passed after them."""
        for _, outcome in self._writing:
            outcome.exception()  # waits for it
        complaint, drifts = self._reference.check()
        if not complaint:
            self._dataset.log("reference", confirmed=self._dataset.index.length, drift=drifts)
            return
        self._dataset.log("reference", drift=drifts)
        doubtful = self._dataset.index.ids(since=self._dataset.confirmed_length())
        self._dataset.withdraw(doubtful, complaint)
        again = f" The last {len(doubtful):,} samples will be taken again." * bool(doubtful)
        raise Paused(
            complaint + again,
            hint="Put the light and the rig back as they were, and resume. If that cannot be done, "
            "calibrate again and collect into a new folder.",
        )

    def _check_room(self) -> None:
        if free_bytes(self._dataset.folder) < RESERVE_BYTES:
            raise _disk_full()

    def _alarm(self, message: str) -> None:
        self._tally.alarms.append({"time": now(), "message": message})
        self._job.say(message)
        with suppress(OSError):
            self._dataset.log("alarm", message=message)


def _disk_full() -> Paused:
    return Paused("The disk is full.", hint="Free some space, and resume.")
