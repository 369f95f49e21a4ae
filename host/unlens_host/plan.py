"""A plan: the rig and what to collect with it, as a technician writes it down."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from unlens.datasets.index import MAX_ID
from unlens.datasets.manifest import DISPLAYED, Name, Split
from unlens.errors import naming
from unlens.files import write_atomically
from unlens.formats import Record, Versioned
from unlens.yaml_file import FieldError, parse_yaml, read_text
from unlens_device.cameras.base import Exposure

T = TypeVar("T")


def _or_word(word: str) -> BeforeValidator:
    """Reads `word` as None."""
    return BeforeValidator(lambda value: None if str(value).lower() == word else value)


OrAuto = Annotated[T | None, _or_word("auto")]
"""A setting that calibration finds unless it is given."""

_SOURCE = re.compile(r"basler:[\w-]+|pi(:\d)?|sim:(rml|diffuser|lens)|https?://[^\s@?#]+")
_GOLDEN_STEP = (5**0.5 - 1) / 2


def _percent(value: object) -> object:
    if isinstance(value, str) and value.endswith("%"):
        return float(value[:-1]) / 100
    return value


Share = Annotated[float, BeforeValidator(_percent), Field(gt=0, le=1)]


def _known_source(source: str) -> str:
    if not _SOURCE.fullmatch(source):
        raise ValueError(
            "write basler:SERIAL, pi, an https:// address, sim:rml, sim:diffuser or sim:lens"
        )
    if source.startswith("basler:SERIAL"):
        raise ValueError("put the camera's serial number here; `unlens doctor` lists them")
    return source


class CameraPlan(Record):
    source: Annotated[str, AfterValidator(_known_source)]
    role: Literal["lensless", "lens"] = "lensless"
    sees: str
    exposure_ms: OrAuto[Annotated[float, Field(ge=0.001, le=60_000)]] = None
    gain: float = Field(default=1.0, ge=1)
    token: str = Field(default="", repr=False, exclude=True, pattern=r"^[!-~]*$")
    fingerprint: str = Field(default="", exclude=True)

    @property
    def exposure(self) -> Exposure | None:
        if self.exposure_ms is None:
            return None
        return Exposure(exposure_us=round(self.exposure_ms * 1000), gain=self.gain)

    @model_validator(mode="after")
    def _gain_has_exposure(self) -> Self:
        if self.gain != 1 and self.exposure_ms is None:
            raise FieldError(["gain"], "a gain needs an exposure_ms to go with it")
        return self


class Place(Record):
    """A copy of the picture on the monitor, in its pixels from the top left."""

    x: NonNegativeInt
    y: NonNegativeInt
    height: int = Field(ge=32)


class Monitor(Record):
    number: Annotated[NonNegativeInt | None, _or_word("sim")] = 0
    """None for the simulated monitor."""
    settle_ms: OrAuto[Annotated[float, Field(ge=0, le=10_000)]] = None


class Photos(Record):
    folder: Path | None = None
    count: Annotated[Annotated[int, Field(ge=1, le=MAX_ID)] | None, _or_word("all")] = None
    fit: Literal["crop", "pad"] = "crop"
    aspect: float = Field(default=1.0, ge=0.5, le=2)


def _count_or_percent(value: object) -> object:
    if not (size := re.fullmatch(r"(\d[\d_]*)|(\d+\.?\d*) ?%", str(value))):
        raise ValueError("write a number of samples, such as 1000, or a share, such as 5%")
    return int(size[1]) if size[1] else f"{float(size[2]):g}%"


class Splits(Record):
    """A number takes the first ids. A share is spread evenly, so it holds if a run ends early."""

    test: Annotated[int | str, BeforeValidator(_count_or_percent)] = "5%"
    validation: Annotated[int | str, BeforeValidator(_count_or_percent)] = "5%"

    @model_validator(mode="after")
    def _leave_some_for_training(self) -> Self:
        if sum(float(size[:-1]) for _, size in self if isinstance(size, str)) > 100:
            raise ValueError("the shares add up to more than 100%")
        return self

    def of(self, sample: int) -> Split:
        rank, percentile = sample, 100 * (sample * _GOLDEN_STEP % 1)
        sizes: dict[Split, int | str] = {"test": self.test, "validation": self.validation}
        for split, size in sorted(sizes.items(), key=lambda each: isinstance(each[1], str)):
            if isinstance(size, int):
                rank -= size
            else:
                percentile -= float(size[:-1])
            if min(rank, percentile) < 0:
                return split
        return "train"


class Checks(Record):
    reference_every: PositiveInt = 250
    brightness_drift: Share = 0.05
    position_drift_px: float = Field(default=0.5, gt=0)
    saturated: Share = 0.02
    mismatch: OrAuto[Share] = None
    alignment_px: float = Field(default=1.0, gt=0)
    retakes: int = Field(default=4, ge=1, le=10)
    camera_retries: int = Field(default=12, ge=0, le=1000)


class Simulator(Record):
    seed: NonNegativeInt = 0
    sensor_height: int = Field(default=300, ge=80, le=1200, multiple_of=20)
    monitor_height: int = Field(default=540, ge=180, le=2160)


class Plan(Versioned):
    format: Literal["unlens.plan"] = "unlens.plan"
    monitor: Monitor = Monitor()
    copies: dict[str, OrAuto[Place]] = Field(min_length=1)
    cameras: dict[Name, CameraPlan] = Field(min_length=1, max_length=16)
    bit_depth: int = Field(default=12, ge=8, le=16)
    downsample: int = Field(default=4, ge=1, le=32)
    photos: Photos = Photos()
    splits: Splits = Splits()
    ambient: bool = False
    checks: Checks = Checks()
    simulator: Simulator = Simulator()
    calibration: Path | None = None
    _path: Path | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        owners: dict[str, str] = {}
        for name, camera in self.cameras.items():
            where = ["cameras", name]
            if name == DISPLAYED:
                raise FieldError(where, "this name is kept for the pictures that are shown")
            if camera.sees not in self.copies:
                raise FieldError([*where, "sees"], f"choose a copy: {', '.join(self.copies)}")
            if camera.source.startswith("sim:"):
                if (camera.source == "sim:lens") != (camera.role == "lens"):
                    raise FieldError([*where, "role"], "sim:lens, and only it, has the role lens")
            elif self.monitor.number is None:
                raise FieldError([*where, "source"], "a real camera cannot see a simulated monitor")
            elif owners.setdefault(camera.source, name) != name:
                raise FieldError([*where, "source"], f"this is already {owners[camera.source]}")
        if not self.lensless or len(self.cameras) > len(self.lensless) + 1:
            raise FieldError(["cameras"], "a rig has lensless cameras, and at most one lens")
        for copy in self.copies:
            if not self.watching(copy):
                raise FieldError(["copies", copy], "no camera sees this copy")
        return self

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def lensless(self) -> list[str]:
        return [name for name, camera in self.cameras.items() if camera.role == "lensless"]

    @property
    def lens(self) -> str | None:
        return next((name for name in self.cameras if name not in self.lensless), None)

    def watching(self, copy: str) -> list[str]:
        """The cameras that see a copy, the lensless ones first."""
        names = (name for name, camera in self.cameras.items() if camera.sees == copy)
        return sorted(names, key=lambda name: name == self.lens)

    def rig_settings(self) -> dict[str, Any]:
        """What a calibration depends on."""
        fields = {"monitor", "copies", "cameras", "bit_depth", "downsample", "simulator"}
        return _flat(self.model_dump(include=fields)) | {"photos.aspect": self.photos.aspect}

    def dataset_settings(self) -> dict[str, Any]:
        """What all samples of a dataset share. The count and the checks may change on the way."""
        photos = {"photos.fit": self.photos.fit, "photos.drawn": self.photos.folder is None}
        return self.rig_settings() | photos | _flat(self.model_dump(include={"splits", "ambient"}))

    def with_photos(self, folder: Path | None, count: int | None) -> Self:
        given = {"folder": folder and folder.absolute(), "count": count}
        photos = self.photos.model_copy(update={key: v for key, v in given.items() if v})
        return self.model_copy(update={"photos": photos})


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    def said(value: object) -> object:
        return "not set" if value is None else value

    return [
        f"{key} was {said(before.get(key))} and is now {said(after.get(key))}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def parse_plan(text: str, path: Path) -> Plan:
    """Its folders are relative to `path`, where it is or will be stored."""
    plan = parse_yaml(Plan, text)
    home = path.absolute().parent
    photos = plan.photos.folder and home / plan.photos.folder.expanduser()
    calibration = plan.calibration and home / plan.calibration
    plan = plan.with_photos(photos, None).model_copy(update={"calibration": calibration})
    plan._path = path
    return plan


def load_plan(path: Path) -> Plan:
    with naming(path):
        return parse_plan(read_text(path), path)


def write_plan(path: Path, text: str) -> None:
    """Checked first. Its permissions stay, but one that holds a token is for its owner alone."""
    has_token = any(camera.token for camera in parse_plan(text, path).cameras.values())
    mode = path.stat().st_mode & 0o777 if path.exists() and not has_token else 0o600
    write_atomically(path.resolve(), text.encode(), mode=mode)


def calibration_name(plan_path: Path) -> str:
    return f"{plan_path.stem}.calibration"
