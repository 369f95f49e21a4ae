"""Saved calibrations. Each belongs to one sensor mode, and can be found only through it."""

import hashlib
import os
from dataclasses import replace
from datetime import UTC, datetime
from math import prod
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import AwareDatetime, Field

from unlens.arrays import Image, Shape, describe, shape_of
from unlens.errors import InputError
from unlens.formats import Versioned
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.psf import as_psf, develop_psf
from unlens.imaging.read import decode_frame
from unlens.imaging.resize import fit_within, resize, same_frame
from unlens_device.cameras.base import Exposure, SensorMode
from unlens_device.storage import load_arrays, save_arrays

MOST_PIXELS = 2_400_000
_STILL_BYTES_PER_PIXEL = 1200
"""What ADMM needs, with room for the rest of the system."""


class CalibrationRecord(Versioned):
    format: Literal["unlens.calibration"] = "unlens.calibration"
    mode: SensorMode
    origin: Literal["captured", "uploaded"] = "captured"
    made: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    exposure: Exposure | None = None
    camera_settings: dict[str, str | float | bool] = Field(default_factory=dict)
    findings: tuple[str, ...] = ()


class Calibration(NamedTuple):
    record: CalibrationRecord
    psf: Image
    dark: Image | None = None


def full_shape(mode: SensorMode) -> Shape:
    """The size of calibrations and stills: a pixel for each Bayer cell, if memory allows."""
    most_pixels = MOST_PIXELS
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        most_pixels = min(most_pixels, memory // _STILL_BYTES_PER_PIXEL)
    return fit_within(
        (mode.height // 2, mode.width // 2) if mode.bayer else mode.shape, most_pixels
    )


def decode_camera_psf(
    file: bytes, pixels: PixelSettings = AS_STORED, mode: SensorMode | None = None
) -> Image:
    """Halved until a camera can use it: as floats, 12 megapixels would fill a small Pi.

    A one-channel file of the sensor's own size is taken to be its mosaic.
    """
    frame = decode_frame(file, PixelSettings(bayer=pixels.bayer, channels=pixels.channels))
    if mode and frame.pixels.shape == mode.shape:
        frame = replace(frame, bayer=frame.bayer or mode.bayer)
    factor = 1
    while prod(shape_of(frame.pixels)) > MOST_PIXELS * factor**2:
        factor *= 2
    return develop_psf(frame, factor)


def fit_psf(psf: Image, mode: SensorMode) -> Image:
    """A PSF from a file, checked against the camera's frame and no larger than is of use."""
    if not same_frame(shape_of(psf), mode.shape):
        raise InputError(
            f"The camera's frames are {describe(mode.shape)} and the PSF is "
            f"{describe(shape_of(psf))}, which no scaling can match.",
            hint="Use a PSF from this camera, in this sensor mode.",
        )
    return as_psf(resize(psf, min(shape_of(psf), full_shape(mode))))


class CalibrationStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, calibration: Calibration) -> None:
        record, psf, dark = calibration
        save_arrays(self._path("psf", record.mode), record, psf=psf, dark=dark)

    def load(self, mode: SensorMode) -> Calibration | None:
        found = self._load("psf", mode)
        return found and Calibration(found[0], found[1]["psf"], found[1].get("dark"))

    def save_ambient(self, mode: SensorMode, light_per_us: Image) -> None:
        save_arrays(self._path("ambient", mode), CalibrationRecord(mode=mode), light=light_per_us)

    def load_ambient(self, mode: SensorMode) -> Image | None:
        found = self._load("ambient", mode)
        return found[1]["light"] if found else None

    def has_any(self) -> bool:
        return any(self._folder.glob("psf-*.npz"))

    def _load(
        self, kind: str, mode: SensorMode
    ) -> tuple[CalibrationRecord, dict[str, Image]] | None:
        if not (path := self._path(kind, mode)).exists():
            return None
        record, arrays = load_arrays(path, CalibrationRecord)
        if record.mode != mode:
            raise InputError(f"{path}: It was made for {record.mode}, not for {mode}.")
        return record, arrays

    def _path(self, kind: str, mode: SensorMode) -> Path:
        facts = mode.sensor, mode.height, mode.width, mode.bit_depth, mode.bayer
        return self._folder / f"{kind}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}.npz"
