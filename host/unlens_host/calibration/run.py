"""The steps of a calibration, in order."""

import time
from dataclasses import dataclass, field

import numpy as np

from unlens.arrays import Image, Picture8, describe
from unlens.datasets.geometry import (
    Alignment,
    Points,
    as_matrix,
    corners,
    inner_box,
    magnification,
    mirroring,
    project,
)
from unlens.datasets.manifest import DISPLAYED, Stream
from unlens.datasets.store import psf_stem
from unlens.datasets.targets import TargetMaker
from unlens.datasets.writer import encode, now
from unlens.frame import Frame
from unlens.imaging.sheet import contact_sheet
from unlens.imaging.view import View
from unlens.imaging.write import encode_npy, encode_png
from unlens_device.exposure import saturated_share
from unlens_device.jobs import Job
from unlens_host.calibration import expectation, monitor, placement
from unlens_host.calibration.bench import Bench
from unlens_host.calibration.lens import LensFit, calibrate_lens
from unlens_host.calibration.lensless import DotSurvey
from unlens_host.calibration.locate import CalibrationError
from unlens_host.calibration.overlay import CAPTIONS, alignment_card, overlay_row
from unlens_host.calibration.patterns import Box, copies_of, reference_picture
from unlens_host.calibration.result import (
    ARRAYS,
    OVERLAY,
    Calibration,
    CameraCalibration,
    Findings,
    pack_checks,
)
from unlens_host.rig import Rig
from unlens_host.sources import drawn_picture

_WHITE_LEVEL = 0.85
_AVERAGED = 4
_SMALLEST_VIEW = 64
_TRIAL_SEEDS = range(10**8, 10**8 + 11)  # beyond every sample's id
_MIDDLE = np.array([0.5, 0.5])


def calibrate(rig: Rig, job: Job) -> Calibration:
    with rig.working_for(job):
        for name, station in rig.stations.items():
            if min(station.view_shape) < _SMALLEST_VIEW:
                raise CalibrationError(
                    f"Downsampled, camera {name} has only {describe(station.view_shape)} pixels.",
                    hint=f"Lower the plan's downsample to leave {_SMALLEST_VIEW} each way.",
                )
        return _Calibrator(Bench(rig, job)).run()


@dataclass
class _Calibrator:
    bench: Bench
    surveys: dict[str, DotSurvey] = field(default_factory=dict)
    views: dict[str, Points] = field(default_factory=dict)
    """The homography from the picture to each lensless view."""
    errors: dict[str, float] = field(default_factory=dict)
    lens: LensFit | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rig, self.plan = self.bench.rig, self.bench.plan

    def run(self) -> Calibration:
        steps = {
            "Timing the monitor": self._time_monitor,
            "Placing the picture and capturing PSFs": self._place,
            "Aligning the lensless cameras": self._align_lensless,
            "Measuring the tone curve and the lens": self._measure_truth,
            "Setting exposures and taking dark frames": self._expose,
            "Learning what a sound frame looks like": self._learn_checks,
            "Drawing the overlay": self._draw_overlay,
        }
        for done, (words, step) in enumerate(steps.items()):
            self.bench.job.say(words)
            self.bench.job.progress(done, len(steps))
            step()
        return Calibration(self._findings(), self.files)

    def _time_monitor(self) -> None:
        given_ms = self.plan.monitor.settle_ms
        self.rig.settle_s = max(self.rig.display.slowest_settle_s, (given_ms or 0) / 1000)
        monitor.check_sight(self.bench)
        if given_ms is None:
            self.rig.settle_s = monitor.measure_settle(self.bench)
        else:
            self.rig.settle_s = given_ms / 1000

    def _place(self) -> None:
        plan, bench, aspect = self.plan, self.bench, self.plan.photos.aspect
        rough = placement.scan(bench) if None in plan.copies.values() else {}
        wanted: dict[str, Box | tuple[Points, float]] = {}
        for copy, given in plan.copies.items():
            names, aims = plan.watching(copy), {}
            if given:
                box = wanted[copy] = Box(**given.model_dump(), width=round(given.height * aspect))
                placement.check_fits(copy, box, bench.monitor)
                centre = box.centre
            else:
                aims = placement.take_aim(bench.only(*names), rough[names[0]])
                centre = aims[names[0]].centre
            for name in names:
                if name != plan.lens:
                    self.surveys[name] = DotSurvey(bench.only(name), centre)
                    if not given:  # a centroid lags behind a PSF that leaves the sensor
                        aims[name] = self.surveys[name].aim()
            if not given:
                views = {name: self.rig.stations[name].view_shape for name in names}
                heights = (
                    placement.tallest_in_view(aims[name], views[name], aspect, name == plan.lens)
                    for name in names
                )
                wanted[copy] = centre, min(heights)
        self.copies = placement.arrange(wanted, aspect, bench.monitor)
        self.picture_shape = max(box.shape for box in self.copies.values())
        self.white = [box.filled() for box in self.copies.values()]

    def _align_lensless(self) -> None:
        for name, survey in self.surveys.items():
            self.views[name], self.errors[name] = survey.fit(self._box(name))
            self.files[f"{psf_stem(name)}.npy"] = encode_npy(survey.psf)
            dot_px = survey.side / self._box(name).height * magnification(self.views[name], _MIDDLE)
            if dot_px > 3:
                self.warnings.append(
                    f"The PSF of {name} needed a dot {dot_px:.0f} pixels wide, which blurs it. "
                    "Turn the monitor up, or darken the room."
                )

    def _measure_truth(self) -> None:
        self.bench.expose_for(self.white, _WHITE_LEVEL)
        meter = self.bench.only(self.plan.lens or self.plan.lensless[0])
        self.tone_curve = monitor.measure_tone_curve(meter, list(self.copies.values()))
        if self.plan.lens:
            self.lens = calibrate_lens(meter, self._box(self.plan.lens))
            for name, view in self.views.items():
                scale = magnification(view, _MIDDLE) / magnification(self.lens.homography, _MIDDLE)
                self.errors[name] = float(np.hypot(self.errors[name], scale * self.lens.error_px))
        for name, error in self.errors.items():
            if not error <= self.plan.checks.alignment_px:
                raise CalibrationError(
                    f"Camera {name} and the truth stay {error:.2f} pixels apart, "
                    f"and checks.alignment_px allows {self.plan.checks.alignment_px:g}.",
                    hint="Check that nothing shakes, that the lens is in focus and that the "
                    "monitor is flat, or make the picture smaller.",
                )

    def _expose(self) -> None:
        for name, camera in self.plan.cameras.items():
            if camera.exposure:
                self.rig.stations[name].configure(camera.exposure)
        self.bench.take_darks(2 * _AVERAGED)
        for name, dark in self.bench.dark.items():
            self.files[f"{name}-dark.npy"] = encode_npy(dark)
        self.white_light = self.bench.light(self.white)
        frames = self.rig.shoot()
        for name, frame in frames.items():
            if (clipped := saturated_share(frame)) > self.plan.checks.saturated:
                self.warnings.append(
                    f"A white picture saturates {clipped:.0%} of {name}, so bright photos will be "
                    "skipped. Shorten its exposure."
                )
            elif self.white_light[name].max() < 0.1:
                self.warnings.append(f"Even a white picture leaves {name} dim, and so noisy.")
        self.streams = {name: self._stream(name, frame) for name, frame in frames.items()}
        if not self.plan.lens:
            self.streams[DISPLAYED] = Stream(
                role="truth", shape=self.picture_shape, bit_depth=8, tone_curve=self.tone_curve
            )

    def _learn_checks(self) -> None:
        curve = np.array(self.tone_curve, np.float32)
        pictures = [drawn_picture(seed, self.picture_shape) for seed in _TRIAL_SEEDS]
        views = [self.white_light, *(self._light(picture) for picture in pictures)]
        self.typical = self.rig.shoot() | {DISPLAYED: Frame(pictures[-1], 8)}
        pictures.insert(0, np.full_like(pictures[0], 255))
        lights = [expectation.light_of(picture, curve) for picture in pictures]
        models = {}
        for name, station in self.rig.stations.items():
            psf = self.surveys[name].psf if name in self.surveys else None
            places = self._to_view(name, expectation.cell_centres())
            spreading = expectation.spread(psf, station.view_shape, places)
            seen = [view[name] for view in views]
            dark = self.bench.dark[name]
            models[name], worst = expectation.fit_expectation(spreading, dark, lights, seen)
            if worst > 0.12:
                self.warnings.append(
                    f"Frames of {name} differ from their prediction by up to {worst:.0%}, which "
                    "weakens the check for a wrong picture. Does stray light reach it?"
                )
        references = self._light(reference_picture(self.picture_shape), _AVERAGED)
        self.files[ARRAYS] = pack_checks(models, references, self.bench.dark)

    def _draw_overlay(self) -> None:
        card = alignment_card(self.picture_shape)
        lights = self._light(card, _AVERAGED)
        start = time.monotonic()
        frames = self.rig.shoot() | {DISPLAYED: Frame(card, 8)}
        self.capture_s = time.monotonic() - start
        truth = self.plan.lens or DISPLAYED
        rows, titles = [], []
        for name in self.plan.lensless:
            stream = self.streams[name]
            target = TargetMaker(stream, self.streams[truth], stream.view_shape)(frames[truth])
            rows.append(overlay_row(lights[name], self.surveys[name].psf, target, stream.view))
            titles.append([f"{name}: {caption}" for caption in CAPTIONS])
        self.files[OVERLAY] = encode_png(contact_sheet(rows, titles))

    def _findings(self) -> Findings:
        cameras = {
            name: CameraCalibration(
                mode=station.mode,
                exposure=station.exposure,
                locked_settings=dict(station.open().settings),
                frame_bytes=len(encode(self.typical[name])),
                error_px=self.errors.get(name),
                psf_dot=self.surveys[name].dot if name in self.surveys else None,
            )
            for name, station in self.rig.stations.items()
        }
        return Findings(
            time=now(),
            rig=self.plan.rig_settings(),
            monitor=self.bench.monitor,
            settle_ms=round(1000 * self.rig.settle_s, 1),
            tone_curve=tuple(round(light, 6) for light in self.tone_curve),
            copies=self.copies,
            cameras=cameras,
            streams=self.streams,
            capture_s=self.capture_s,
            warnings=self.warnings,
        )

    def _stream(self, name: str, frame: Frame) -> Stream:
        station = self.rig.stations[name]
        stream = Stream(
            role="truth" if name == self.plan.lens else "lensless",
            shape=station.mode.shape,
            bit_depth=station.mode.bit_depth,
            black_level=frame.black_level,
            bayer=station.mode.bayer,
            source=self.plan.cameras[name].source,
            exposure_us=station.exposure.exposure_us,
            gain=station.exposure.gain,
            downsample=self.plan.downsample,
        )
        if name == self.plan.lens:
            # The brightest of the white picture, so that no target exceeds 1.
            white = np.quantile(self.white_light[name] + self.bench.dark[name], 0.995, axis=(0, 1))
            return stream.model_copy(update={"white": tuple(np.maximum(white, 1e-3).tolist())})
        outline = project(self.views[name], corners((1, 1)) + 0.5)
        view = View(
            crop=inner_box(outline, station.view_shape),
            flip_horizontal=bool(outline[0, 0] > outline[2, 0]),
            flip_vertical=bool(outline[0, 1] > outline[2, 1]),
            gamma=2.2,
        )
        return stream.model_copy(update={"view": view, "alignment": self._alignment(name)})

    def _alignment(self, name: str) -> Alignment:
        if self.lens:
            truth_shape, to_truth = self.lens.lens.shape, self.lens.homography
        else:
            height, width = truth_shape = self.picture_shape
            to_truth = Box(x=0, y=0, height=height, width=width).from_unit
        homography = to_truth @ np.linalg.inv(self.views[name])
        homography /= homography[2, 2]
        mirror = bool(np.linalg.det(homography) < 0)
        return Alignment(
            shape=self.rig.stations[name].view_shape,
            truth_shape=truth_shape,
            homography=as_matrix(mirroring(truth_shape) @ homography if mirror else homography),
            lens=self.lens.lens if self.lens else None,
            mirror=mirror,
        )

    def _to_view(self, name: str, units: Points) -> Points:
        if self.lens and name == self.plan.lens:
            return self.lens.lens.distort(project(self.lens.homography, units))
        return project(self.views[name], units)

    def _box(self, name: str) -> Box:
        return self.copies[self.plan.cameras[name].sees]

    def _light(self, picture: Picture8, frames: int = 1) -> dict[str, Image]:
        return self.bench.light(copies_of(picture, self.copies.values()), frames)
