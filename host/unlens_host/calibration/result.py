"""A finished calibration: a folder beside the plan, of which every dataset keeps a copy."""

import io
import zipfile
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from unlens.arrays import Floats, Image, Shape
from unlens.datasets.manifest import Name, Stream
from unlens.errors import InputError
from unlens.files import write_atomically
from unlens.formats import Record, Versioned, read_record
from unlens_device.cameras.base import Exposure, SensorMode
from unlens_host.calibration.expectation import Expectation
from unlens_host.calibration.patterns import Box

RECORD, ARRAYS, OVERLAY = "calibration.json", "checks.npz", "overlay.png"


class CameraCalibration(Record):
    mode: SensorMode
    exposure: Exposure
    locked_settings: dict[str, Any]
    """As the driver read them back: gamma, white balance and the like."""
    frame_bytes: int
    error_px: float | None = None
    """Of a lensless camera: between its view and the truth, on patterns left out of the fit."""
    psf_dot: Box | None = None


class Findings(Versioned):
    format: Literal["unlens.rig-calibration"] = "unlens.rig-calibration"
    time: str
    rig: dict[str, Any]
    """The plan's settings that it holds for."""
    monitor: Shape
    settle_ms: float
    tone_curve: tuple[float, ...]
    copies: dict[str, Box]
    cameras: dict[Name, CameraCalibration]
    streams: dict[Name, Stream]
    capture_s: float
    warnings: list[str]

    @property
    def picture_shape(self) -> Shape:
        return max(box.shape for box in self.copies.values())


def read_findings(folder: Path) -> Findings:
    return read_record(Findings, folder / RECORD)


class Calibration:
    """`files` are PSFs, dark frames and the overlay. `arrays` are what the checks compare with."""

    def __init__(self, findings: Findings, files: dict[str, bytes]) -> None:
        self.findings = findings
        self.files = files | {RECORD: findings.model_dump_json(indent=1).encode()}

    @classmethod
    def load(cls, folder: Path) -> Self:
        findings = read_findings(folder)
        kept = (path for path in folder.glob("[!.]*") if path.suffix in (".npy", ".npz", ".png"))
        calibration = cls(findings, {path.name: path.read_bytes() for path in kept})
        try:
            for name in findings.cameras:
                calibration.expectation(name)
        except (KeyError, ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder / ARRAYS}: The file is missing or damaged.") from error
        return calibration

    def save(self, folder: Path) -> None:
        """The record goes first and comes back last, so old and new parts never pass as one."""
        (folder / RECORD).unlink(missing_ok=True)
        for name, data in sorted(self.files.items(), key=lambda file: file[0] == RECORD):
            write_atomically(folder / name, data)

    def expectation(self, camera: str) -> Expectation:
        return Expectation(*(self._arrays[f"{camera}.{part}"] for part in Expectation._fields))

    def reference(self, camera: str) -> tuple[Image, Image]:
        """The light of the reference picture, and the dark frame."""
        return self._arrays[f"{camera}.reference"], self._arrays[f"{camera}.dark_frame"]

    @cached_property
    def tone_curve(self) -> Floats:
        return np.array(self.findings.tone_curve, np.float32)

    @cached_property
    def _arrays(self) -> dict[str, Floats]:
        return dict(np.load(io.BytesIO(self.files[ARRAYS]), allow_pickle=False))


def pack_checks(
    expectations: dict[str, Expectation], references: dict[str, Image], darks: dict[str, Image]
) -> bytes:
    arrays: dict[str, Any] = {}
    for camera, expectation in expectations.items():
        parts = expectation._asdict() | {"reference": references[camera]}
        parts["dark_frame"] = darks[camera]
        arrays |= {f"{camera}.{part}": np.float32(array) for part, array in parts.items()}
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()
