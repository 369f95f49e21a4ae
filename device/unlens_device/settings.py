"""What the operator has chosen. It is kept in `STATE/settings.yaml`."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import Field, field_validator

from unlens.files import write_atomically
from unlens.formats import Versioned, parse
from unlens.yaml_file import read_yaml
from unlens_device.cameras import split_spec
from unlens_device.cameras.base import Exposure

LONGEST_EXPOSURE_US = 4_000_000

Method = Literal["learned", "any-psf", "wiener", "refined", "admm", "fista", "nesterov", "gd"]
Strength = Annotated[float, Field(ge=0.01, le=100)]
Gain = Annotated[float, Field(ge=0.1, le=10)]


class Settings(Versioned):
    format: Literal["unlens.settings"] = "unlens.settings"

    camera: str | None = None
    """None takes the first real camera found."""
    exposure: Exposure | None = None
    """None is automatic."""

    method: Method | None = None
    """None takes the best that is fast enough."""
    strength: Strength = 1.0
    subtract_ambient: bool = False
    focus: float = Field(default=0.5, ge=0, le=1)
    """From the first PSF of a depth stack to the last."""

    zoom: float = Field(default=1.0, ge=1, le=6)
    quarter_turns: int = Field(default=0, ge=0, le=3)
    mirror: bool = False
    white_balance: tuple[Gain, Gain, Gain] = (1.0, 1.0, 1.0)
    gamma: float = Field(default=1.0, ge=0.5, le=3)

    kiosk: bool = False
    booth_title: str = Field(default="A camera with no lens", max_length=80)
    booth_saving: bool = False

    @field_validator("camera")
    @classmethod
    def _known_camera(cls, spec: str | None) -> str | None:
        if spec is not None:
            split_spec(spec)
        return spec

    @field_validator("exposure")
    @classmethod
    def _short_enough(cls, exposure: Exposure | None) -> Exposure | None:
        if exposure and exposure.exposure_us > LONGEST_EXPOSURE_US:
            raise ValueError(f"An exposure may last at most {LONGEST_EXPOSURE_US // 10**6} s")
        return exposure


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self.current = read_yaml(Settings, path) if path.exists() else Settings()

    def update(self, changes: Mapping[str, object]) -> Settings:
        """A change takes effect only once it is on disk."""
        with self._lock:
            changed = parse(Settings, {**self.current.model_dump(), **changes})
            if changed != self.current:
                fields = changed.model_dump(mode="json")
                text = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)
                write_atomically(self._path, text.encode())
                self.current = changed
            return changed
