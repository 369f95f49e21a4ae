"""The record that describes a shot."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, StringConstraints

from unlens.formats import Record, Versioned
from unlens.imaging.view import View
from unlens_device.cameras.base import SensorMode
from unlens_device.live.developer import Look, Recipe

MOST_FRAMES = 2000

Kind = Literal["snapshot", "still", "clip", "time-lapse"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]
Note = Annotated[str, StringConstraints(max_length=2000)]


class SavedFrame(Record):
    exposure_us: int
    gain: float
    at_s: float
    """Since the shot's first frame."""


class Shot(Versioned):
    format: Literal["unlens.shot"] = "unlens.shot"
    id: str
    kind: Kind
    taken: AwareDatetime = Field(default_factory=lambda: datetime.now().astimezone())
    name: Name = ""
    note: Note = ""
    frames: tuple[SavedFrame, ...]
    optics: str = Field(pattern=r"^[0-9a-f]+$")
    """The name of the file that holds its PSF, dark frame and ambient light."""
    recipe: Recipe
    look: Look
    has_movie: bool = False


class OpticsRecord(Versioned):
    format: Literal["unlens.optics"] = "unlens.optics"
    mode: SensorMode
    framing: View
