"""Checked records: settings that users type, and manifests that unlens stores."""

from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from unlens.errors import InputError, naming
from unlens.files import as_text, read_at_most

MAX_RECORD_BYTES = 1 << 20


class Record(BaseModel):
    """Frozen data in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Versioned(Record):
    """A stored record. A subclass gives `format` its name, as a `Literal` with a default."""

    NEWEST_VERSION: ClassVar[int] = 1

    format: str
    format_version: int = 1

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer(cls, data: object) -> object:
        version = data.get("format_version") if isinstance(data, dict) else None
        if isinstance(version, int) and version > cls.NEWEST_VERSION:
            raise ValueError(
                f"format version {version} is newer than this unlens can read; upgrade unlens"
            )
        return data


RecordT = TypeVar("RecordT", bound=BaseModel)


def parse(kind: type[RecordT], data: object) -> RecordT:
    """Check parsed data, or JSON bytes, and name each field that is wrong."""
    try:
        if isinstance(data, bytes):
            return kind.model_validate_json(as_text(data))
        return kind.model_validate(data)
    except ValidationError as error:
        problems = [
            ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
            for problem in error.errors()[:5]
        ]
        raise InputError("; ".join(problems).replace("Value error, ", "") + ".") from None


def read_record(kind: type[RecordT], path: Path) -> RecordT:
    with naming(path):
        return parse(kind, read_at_most(path, MAX_RECORD_BYTES))
