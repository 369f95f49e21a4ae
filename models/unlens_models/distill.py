"""Distillation: a live model learns from a large one's pictures, beside its usual pairs."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unlens.arrays import Image, Shape, shape_of
from unlens.bundle import Model, load_model
from unlens.bundle.archive import find_bundle
from unlens.datasets import Pair, Pairs, open_pairs
from unlens.datasets.geometry import rescaled_view
from unlens.datasets.listing import checksum_of
from unlens.errors import InputError, naming
from unlens.imaging.folders import list_images
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import read_psf
from unlens.imaging.read import read_measurement
from unlens.imaging.resize import resize
from unlens.imaging.view import View, cropped
from unlens_models import job
from unlens_models.camera.simulator import Exposures, Simulator
from unlens_models.data import split_for_validation
from unlens_models.live.run import LiveRun
from unlens_models.tensors import Box, Dice, from_image, reframe, to_image

_LABELLING_SHARE, _MAX_LESSONS = 0.15, 4000
_LESSONS_WORTH_A_TWIN, _MAX_TAUGHT_SHARE = 400, 0.5
_BRIGHTNESS_SAMPLES, _SIMULATED_EVERY = 8, 4


def distill(
    teacher_name: str, captures: Path | None, request: job.Request, started: float
) -> job.Report | None:
    """`request.dataset` holds pairs, or captures alone. With none, captures are simulated."""
    if request.recipe.network.kind != "wiener-unet":
        raise InputError("The student must be a live model, such as the recipe `live`.")
    dataset = request.dataset
    teacher = load_model(teacher_name, read_psf(request.psf) if request.psf else None)
    manifest, pairs = teacher.manifest, None
    # The teacher's other settings are for those files only that they could describe.
    given = request.pixels.over(PixelSettings(downsample=manifest.pixels.downsample))
    request = request._replace(
        pixels=request.pixels.over(manifest.pixels),
        also_read=(*request.also_read, find_bundle(teacher_name)),
    )
    files = list_images([captures]) if captures else []
    if dataset and _has_only_captures(dataset):
        files += list_images([dataset])
    elif dataset:
        pairs = open_pairs(dataset, given, manifest.pixels, split="train")
    psf = job.read_camera_psf(request, pairs)
    psf = teacher.psf if psf is None else psf
    if psf is None and not (pairs or files):
        raise InputError(f"{teacher_name} holds no PSF.", hint="Give a DATASET or a --psf.")
    lessons = Lessons(teacher, files, given, pairs)
    if not pairs or pairs.view == View():
        request = request._replace(view=lessons.view.model_dump() | request.view)
    make_run = partial(DistillRun, lessons=lessons)
    report = job.train(make_run, request, pairs or lessons or None, psf, started)
    if report and files and not pairs:
        return report._replace(validation=report.validation.replace("real", "teacher-labelled"))
    return report


def _has_only_captures(folder: Path) -> bool:
    with naming(folder):
        inside = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return not any(path.is_dir() or path.suffix in (".parquet", ".arrow") for path in inside)


class Lessons(Pairs):
    """Real captures, each paired with the teacher's picture of it."""

    def __init__(
        self, teacher: Model, files: Sequence[Path], pixels: PixelSettings, known: Pairs | None
    ) -> None:
        self.teacher, self.files, self.known, self._pixels = teacher, files, known, pixels
        shape = teacher.shape
        if known or files:
            teacher.check_fits(
                shape := shape_of(known[0].measurement if known else self.capture(0))
            )
        plain = teacher.view.model_copy(update={"auto_brightness": False})
        self.view = rescaled_view(plain, teacher.shape, shape)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> Pair:
        measurement = self.capture(index)
        return Pair(self.files[index].stem, measurement, self.label(measurement).clip(0, 1))

    def pixel_settings(self) -> PixelSettings:
        return self._pixels

    @cached_property
    def checksum(self) -> int:
        return checksum_of(self.files)

    def label(self, measurement: Image) -> Image:
        """A teacher that scales each picture to its maximum is given its brightness back."""
        picture = self._trusted_part(measurement)
        if self.teacher.view.auto_brightness:
            picture *= self._usual_gain * measurement.mean() / max(float(picture.mean()), 1e-9)
        return picture

    def _trusted_part(self, measurement: Image) -> Image:
        """Outside its crop, a network was never told what to draw."""
        picture, teacher = self.teacher(measurement).clip(0), self.teacher
        crop = rescaled_view(teacher.view, teacher.shape, shape_of(picture)).crop
        trusted = np.zeros_like(picture)
        cropped(trusted, crop)[:] = cropped(picture, crop)
        return trusted

    @cached_property
    def _usual_gain(self) -> float:
        """From the light in a measurement to the light in its picture."""
        if known := self.known:
            seen = [known[i][1:] for i in split_for_validation(len(known))[0][:_BRIGHTNESS_SAMPLES]]
        elif not self.files:
            return 1  # simulated scenes and their measurements are in the same units
        else:
            captures = map(self.capture, range(min(len(self), _BRIGHTNESS_SAMPLES)))
            seen = [(capture, self._trusted_part(capture)) for capture in captures]
        return median(
            float(picture.mean() / max(capture.mean(), 1e-9)) for capture, picture in seen
        )

    def capture(self, index: int) -> Image:
        capture = read_measurement(self.files[index], self._pixels, self.teacher.manifest.pixels)
        with naming(self.files[index]):
            self.teacher.check_fits(shape_of(capture))
        return capture

    def real_captures(self, most_pairs: int) -> Iterator[Image]:
        """Those with no target lead: only the teacher can say what they show. None is held out."""
        if known := self.known:
            yield from map(self.capture, range(len(self)))
            yield from (
                known[i].measurement for i in split_for_validation(len(known))[0][:most_pairs]
            )
        elif self.files:
            yield from map(self.capture, split_for_validation(len(self))[0][:most_pairs])


class DistillRun(LiveRun):
    def __init__(self, *inputs: Any, lessons: Lessons) -> None:
        self._lessons = lessons
        super().__init__(*inputs)

    def own_shape(self) -> Shape:
        return self._lessons.teacher.shape

    def identity(self) -> object:
        lessons = self._lessons
        return super().identity(), lessons.teacher.manifest.sha256, len(lessons), lessons.checksum

    def taught(self, simulator: Simulator) -> Simulator:
        """The teacher is slow, so it labels what it can beforehand, and a resumed run has that."""
        if not (saved := self.checkpoints.load("lessons")):
            budget = self.allow(_MAX_LESSONS, _LABELLING_SHARE)
            with self.phase("Asking the teacher") as progress:
                labelled = list(budget.take(self._ask(simulator), progress))
            measurements, pictures = map(torch.stack, zip(*labelled, strict=True))
            saved = {"measurements": measurements, "pictures": pictures.half()}
            self.checkpoints.save("lessons", saved)
        return TaughtSimulator(simulator, saved["measurements"], saved["pictures"])

    def _ask(self, simulator: Simulator) -> Iterator[tuple[Tensor, Tensor]]:
        """Real captures first, and then blends of them, which the camera could have taken too.

        Simulated captures teach least: their truth is known, and the teacher may not suit the twin.
        """
        dice, real = Dice(3, self.device), []
        most_pairs = min(self.recipe.training.max_pairs or _MAX_LESSONS, _MAX_LESSONS // 4)
        captures = self._lessons.real_captures(most_pairs)
        for number in count():
            if (capture := next(captures, None)) is not None:
                real.append(from_image(resize(capture, self.working_shape)))
                if self._lessons.known:  # or else they are the pairs, and are labelled already
                    yield real[-1], self._label(capture)
                    continue
            if real and number % _SIMULATED_EVERY:
                one, other = (real[index] for index in dice.choose(len(real), 2).tolist())
                made_up = one.lerp(other, float(dice.uniform(low=0.1, high=0.5)))
                made_up = made_up * float(dice.uniform(low=0.7, high=1.15))
            else:
                made_up = simulator.sample(1, dice).measurement[0].cpu()
            yield made_up, self._label(to_image(made_up))

    def _label(self, measurement: Image) -> Tensor:
        return from_image(resize(self._lessons.label(measurement), self.working_shape))


class TaughtSimulator(Simulator):
    """Blends the teacher's pairs into another simulator's, the more often the more there are."""

    def __init__(self, simulator: Simulator, measurements: Tensor, pictures: Tensor) -> None:
        self.twin, self.visible, self._simulator = simulator.twin, simulator.visible, simulator
        self._measurements, self._pictures = measurements, pictures
        self.taught_share = (
            _MAX_TAUGHT_SHARE * len(pictures) / (len(pictures) + _LESSONS_WORTH_A_TWIN)
        )

    def sample(self, count: int, dice: Dice) -> Exposures:
        usual, twin = self._simulator.sample(count, dice), self.twin
        index = dice.choose(len(self._pictures), count).cpu()
        measurements, pictures = (
            each[index].to(dice.device).float() for each in (self._measurements, self._pictures)
        )
        beyond = (
            "replicate" if twin.saturates else "constant"
        )  # a real screen may overrun the frame
        scenes = twin.light_of(reframe(pictures, Box.frame(twin.shape), twin.field, beyond))
        share = dice.uniform(count, 1, 1, 1, low=0.5, high=1.5).clamp(max=1)
        share = share * dice.chance(self.taught_share, count, 1, 1, 1)
        return Exposures(
            usual.measurement.lerp(measurements, share), usual.scene.lerp(scenes, share)
        )
