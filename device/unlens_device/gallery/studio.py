"""Taking shots, and reconstructing saved ones again. The live view goes on throughout."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from unlens.arrays import Picture8, shape_of
from unlens.formats import Record
from unlens.progress import ignore_progress
from unlens_device.calibration.store import full_shape
from unlens_device.errors import BusyError
from unlens_device.gallery.export import encode_movie
from unlens_device.gallery.shot import MOST_FRAMES, Kind, Name, Shot
from unlens_device.gallery.store import Gallery
from unlens_device.jobs import Cancelled, Job, Jobs
from unlens_device.live.developer import Developer, Recipe, build_reconstructor
from unlens_device.live.pipeline import LivePicture, LivePipeline
from unlens_device.models.fit import SAME_MASK_ABOVE, psf_likeness
from unlens_device.settings import Method, Strength

CLIP_FPS = 15
TIME_LAPSE_FPS = 12


class Snapshot(Record):
    name: Name = ""


class Clip(Snapshot):
    seconds: float = Field(default=5, gt=0, le=30)


class TimeLapse(Snapshot):
    interval_s: float = Field(ge=0.1, le=86_400)
    frames: int = Field(ge=2, le=MOST_FRAMES)


class Reconstruction(Record):
    method: Method = "refined"
    strength: Strength = 1.0
    iterations: int | None = Field(default=None, ge=1, le=5000)
    look: Literal["saved", "current"] = "saved"


class Studio:
    """`check_saving` raises while nothing may be saved."""

    def __init__(
        self, gallery: Gallery, live: LivePipeline, jobs: Jobs, check_saving: Callable[[], None]
    ) -> None:
        self._gallery, self._live, self._jobs = gallery, live, jobs
        self._check_saving = check_saving

    def snapshot(self, wanted: Snapshot) -> Shot:
        return self._keep("snapshot", self._picture(), wanted.name)

    def still(self, wanted: Snapshot) -> Job:
        """The raw frame is saved first, so it is safe even if the slow part is cut short."""
        unsaved = [self._picture()]  # popped, or its frame would stay in memory throughout
        method: Method = "learned" if unsaved[0].developer.optics.still_model else "refined"

        def work(job: Job) -> dict[str, Any]:
            shot = self._keep("still", unsaved.pop(), wanted.name)
            return self._reconstruct(
                job, shot, Reconstruction(method=method, strength=shot.recipe.strength)
            )

        return self._jobs.start("reconstruction", work)

    def clip(self, wanted: Clip) -> Job:
        return self._start_recording("clip", wanted.name, 1 / CLIP_FPS, wanted.seconds)

    def time_lapse(self, wanted: TimeLapse) -> Job:
        seconds = wanted.interval_s * (wanted.frames - 1)
        return self._start_recording("time-lapse", wanted.name, wanted.interval_s, seconds)

    def reconstruct(self, shot_id: str, wanted: Reconstruction) -> Job:
        shot = self._gallery.get(shot_id)
        return self._jobs.start("reconstruction", lambda job: self._reconstruct(job, shot, wanted))

    def _picture(self) -> LivePicture:
        self._check_saving()
        if (live := self._live.current()) is None:
            raise BusyError("There is no live picture to save.")
        return live

    def _live_developer(self) -> Developer | None:
        live = self._live.current()
        return live.developer if live else None

    def _keep(self, kind: Kind, live: LivePicture, name: str) -> Shot:
        return self._gallery.add(kind, live.raw.frame, live.developer, live.picture, name)

    def _start_recording(self, kind: Kind, name: str, interval_s: float, seconds: float) -> Job:
        first = self._picture()

        def work(job: Job) -> dict[str, Any]:
            job.say(f"Recording a {kind}")
            shot = self._keep(kind, first, name)
            with suppress(Cancelled):  # Stop ends the recording early, and keeps it
                self._record(job, shot, first, interval_s, seconds)
            job.carry_on()
            return self._develop(job, self._gallery.get(shot.id), first.developer)

        return self._jobs.start(kind, work)

    def _record(
        self, job: Job, shot: Shot, first: LivePicture, interval_s: float, seconds: float
    ) -> None:
        began_s, last = time.monotonic(), first
        steps = max(round(seconds / interval_s), 1)
        for step in range(1, steps + 1):
            job.progress(step - 1, steps)
            job.sleep(began_s + step * interval_s - time.monotonic())
            if shot.kind == "clip" and time.monotonic() - began_s > seconds + interval_s:
                return  # a slow disk gets fewer frames, not a longer clip
            self._check_saving()
            # A camera that is away for a while leaves a gap, and does not end the recording.
            live = self._live.current()
            if (
                live
                and live is not last
                and live.developer.optics.mode == first.developer.optics.mode
            ):
                at_s = (live.raw.frame.monotonic_ns - first.raw.frame.monotonic_ns) / 1e9
                self._gallery.add_frame(shot.id, live.raw.frame, at_s)
                last = live

    def _reconstruct(self, job: Job, shot: Shot, wanted: Reconstruction) -> dict[str, Any]:
        job.say("Reconstructing")
        optics, live = self._gallery.optics(shot), self._live_developer()
        shape, look = min(shape_of(optics.psf), full_shape(optics.mode)), shot.look
        method = wanted.method
        if live and (now := live.optics).mode == optics.mode:
            optics = replace(optics, any_psf=now.any_psf)
            # A model of today's mask would make nonsense of a shot through an earlier one.
            if psf_likeness(optics.psf, now.psf) > SAME_MASK_ABOVE:
                optics = replace(optics, model=now.still_model or now.model)
        if method == "learned":
            method, shape = (method, optics.model.shape) if optics.model else ("any-psf", shape)
        if wanted.look == "current" and live:
            look = live.look
        recipe = Recipe(
            method=method,
            shape=shape,
            strength=wanted.strength,
            iterations=wanted.iterations,
        )
        progress = job.progress if len(shot.frames) == 1 else ignore_progress
        reconstruct = build_reconstructor(optics, recipe, progress)
        return self._develop(job, shot, Developer(optics, recipe, look, reconstruct))

    def _develop(self, job: Job, shot: Shot, developer: Developer) -> dict[str, Any]:
        count, movie = len(shot.frames), None
        cover = developer(self._gallery.frame(shot, 0))

        def pictures() -> Iterator[Picture8]:
            yield cover
            for index in range(1, count):
                job.progress(index, count)
                yield developer(self._gallery.frame(shot, index))

        if count > 1:
            job.say("Making the movie")
            real_fps = (count - 1) / max(shot.frames[-1].at_s, 0.01)
            fps = max(round(real_fps), 1) if shot.kind == "clip" else TIME_LAPSE_FPS
            movie = encode_movie(pictures(), fps)
        self._gallery.set_result(shot.id, developer, cover, movie)
        return {"shot": shot.id}
