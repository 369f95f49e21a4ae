"""The steps of the set-up wizard. Nothing is saved until its PSF is accepted."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unlens.arrays import Image
from unlens.errors import InputError
from unlens.imaging.psf import remove_background
from unlens.imaging.raw import develop
from unlens.imaging.resize import fit_within
from unlens_device.calibration.capture import PSF_PEAK, average, capture_psf
from unlens_device.calibration.store import (
    Calibration,
    CalibrationRecord,
    decode_camera_psf,
    fit_psf,
    full_shape,
)
from unlens_device.calibration.verdict import Finding, is_blank, is_usable, judge_psf, measure_psf
from unlens_device.cameras.base import Exposure, SensorMode
from unlens_device.errors import BusyError
from unlens_device.exposure import brightness, find_exposure, histogram
from unlens_device.jobs import Job
from unlens_device.worker import CameraWorker

DARK_FRAMES = 12
BRIGHTEST_DARK = 0.05
_AIMING_PIXELS = 300 * 480


@dataclass(frozen=True)
class Draft:
    mode: SensorMode
    exposure: Exposure | None = None
    dark: Image | None = None
    capture: Image | None = None
    findings: list[Finding] = field(default_factory=list)
    uploaded: bool = False

    @property
    def usable(self) -> bool:
        return self.capture is not None and is_usable(self.capture, self.findings)

    def verdict(self) -> dict[str, Any]:
        return {"usable": self.usable, "findings": [found._asdict() for found in self.findings]}


class Wizard:
    def __init__(self, worker: CameraWorker) -> None:
        self._worker = worker
        self._draft: Draft | None = None

    @property
    def draft(self) -> Draft:
        """What has been measured so far, if it was with the present sensor mode."""
        mode = self._worker.opened().mode
        return self._draft if self._draft and self._draft.mode == mode else Draft(mode)

    def aim(self) -> dict[str, Any]:
        self._worker.meter_peaks(for_s=2)
        frame = self._worker.newest_frame()
        pattern = develop(frame, fit_within(full_shape(self.draft.mode), _AIMING_PIXELS))
        return {
            "histogram": histogram(frame, every_pixel=True),
            "peak": brightness(frame, 1),
            "sharpness": 0 if is_blank(pattern) else measure_psf(pattern).sharpness,
            "findings": [finding._asdict() for finding in judge_psf(pattern)],
        }

    def find_exposure(self, job: Job) -> dict[str, Any]:
        job.say("Finding the exposure")
        with self._worker.borrow() as camera:
            exposure = find_exposure(camera, PSF_PEAK, quantile=1, start=self._worker.exposure)
            peak = brightness(self._worker.capture(), 1)
        job.progress(1, 1)
        self._draft = Draft(camera.mode, exposure)
        return exposure.model_dump() | {"peak": peak}

    def capture_dark(self, job: Job) -> None:
        job.say("Capturing the dark frame")
        draft = self.draft
        if draft.exposure is None:
            raise BusyError("Find the exposure first: the dark frame is taken with it.")
        with self._worker.borrow() as camera:
            camera.configure(draft.exposure)
            dark = average(camera, DARK_FRAMES, full_shape(camera.mode), job.progress)
        # Hot pixels belong in a dark frame. A thousandth of the sensor is more than hot pixels.
        if np.quantile(dark, 0.999) > BRIGHTEST_DARK:
            raise InputError(
                "Light is reaching the sensor.", hint="Cover the mask fully, then try again."
            )
        self._draft = Draft(draft.mode, draft.exposure, dark)

    def capture_psf(self, job: Job) -> dict[str, Any]:
        job.say("Capturing the PSF")
        draft = self.draft
        with self._worker.borrow() as camera:
            psf, exposure, clipped = capture_psf(
                camera, full_shape(camera.mode), draft.dark, job.progress
            )
        findings = judge_psf(psf, clipped)
        self._draft = replace(
            draft, exposure=exposure, capture=psf, findings=findings, uploaded=False
        )
        return self._draft.verdict()

    def upload_psf(self, file: bytes) -> dict[str, Any]:
        mode = self.draft.mode
        psf = fit_psf(decode_camera_psf(file, mode=mode), mode)
        psf = psf / psf.max()
        self._draft = Draft(mode, capture=psf, findings=judge_psf(psf), uploaded=True)
        return self._draft.verdict()

    def result(self) -> Calibration:
        draft = self.draft
        if draft.capture is None or not draft.usable:
            raise BusyError("There is no usable PSF to keep.", "Capture or upload one first.")
        record = CalibrationRecord(
            mode=draft.mode,
            origin="uploaded" if draft.uploaded else "captured",
            exposure=draft.exposure,
            camera_settings=dict(self._worker.opened().settings),
            findings=tuple(finding.code for finding in draft.findings),
        )
        return Calibration(record, remove_background(draft.capture), draft.dark)
