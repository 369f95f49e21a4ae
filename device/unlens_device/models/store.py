"""The models on disk: a file for each, and one record that says which is active.

A file is written before the record names it and removed after, and the record is replaced in one
step. So a crash or a full disk leaves the old model or the new one, and nothing in between.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, StringConstraints

from unlens.files import write_atomically
from unlens.formats import Record, Versioned, read_record
from unlens_device.errors import NotFoundError

KEPT_MODELS = 8
ID_LENGTH = 12

ModelId = Annotated[str, StringConstraints(pattern=rf"^[0-9a-f]{{{ID_LENGTH}}}$")]
"""The start of the bundle's SHA-256."""


class Entry(Record):
    id: ModelId
    name: str
    added: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    frame_ms: float
    scores: dict[str, float] = Field(default_factory=dict)
    forced: bool = False
    """It runs even if it does not match the calibration."""
    failure: str = ""
    """Why the device gave it up."""


class Stock(Versioned):
    format: Literal["unlens.models"] = "unlens.models"
    models: tuple[Entry, ...] = ()
    """The last to go live comes first."""
    history: tuple[ModelId, ...] = ()
    """The active model, and then those that one rollback after another would bring back."""

    @property
    def active(self) -> Entry | None:
        return self.find(self.history[0]) if self.history else None

    def find(self, model_id: str) -> Entry:
        for entry in self.models:
            if entry.id == model_id:
                return entry
        raise NotFoundError(f"The device has no model {model_id!r}.")

    def with_active(self, entry: Entry) -> Self:
        others = [other for other in self.models if other.id != entry.id]
        others.sort(key=lambda other: other.id not in self.history)  # so these are the last to go
        kept = others[: KEPT_MODELS - 1]
        earlier = [old for old in self.history if any(other.id == old for other in kept)]
        models = entry.model_copy(update={"failure": ""}), *kept
        return self.model_copy(update={"models": models, "history": (entry.id, *earlier)})

    def rolled_back(self, failure: str = "") -> Self:
        if not self.history:
            raise NotFoundError("There is nothing to roll back: no installed model is active.")
        models = tuple(
            entry.model_copy(update={"failure": failure}) if entry == self.active else entry
            for entry in self.models
        )
        return self.model_copy(update={"models": models, "history": self.history[1:]})

    def listing(self) -> list[dict[str, Any]]:
        return [e.model_dump(mode="json") | {"active": e == self.active} for e in self.models]


class ModelStore:
    def __init__(self, state: Path) -> None:
        self.folder = state / "models"
        self._record = self.folder / "active.json"

    def read(self) -> Stock:
        return read_record(Stock, self._record) if self._record.exists() else Stock()

    def write(self, stock: Stock) -> None:
        write_atomically(self._record, stock.model_dump_json(indent=1).encode())

    def path(self, model_id: str) -> Path:
        return self.folder / f"{model_id}.unlens"

    def active_file(self) -> str | None:
        entry = self.read().active
        return str(self.path(entry.id)) if entry else None

    def sweep(self) -> None:
        """Remove what the record does not name. Only for whoever holds the turn to install."""
        named = {self.path(entry.id) for entry in self.read().models}
        for path in *self.folder.glob("*.unlens"), *self.folder.glob(".*.partial"):
            if path not in named:
                path.unlink(missing_ok=True)
