"""`metadata.jsonl`: a line for each sample. It only grows, and an id's last line counts."""

import json
import re
from array import array
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from unlens.datasets.manifest import SPLITS, Split
from unlens.errors import InputError, blaming_the_file, naming
from unlens.formats import Record, parse

INDEX = "metadata.jsonl"
MAX_ID = 9_999_999
MAX_LINE_BYTES = 1 << 20
AMBIENT = ".ambient"
"""After a camera's name: its frame of the dark monitor."""

Status = Literal["ok", "skipped", "withdrawn"]
_STATUSES: tuple[Status, ...] = ("ok", "skipped", "withdrawn")
_STATUS_CODES = {status.encode(): code for code, status in enumerate(_STATUSES, 1)}
_SPLIT_CODES = {split.encode(): code for code, split in enumerate(SPLITS)}
# Only the start of each line is read on opening, which is several times quicker than parsing it.
_START = re.compile(
    rb'\{"id": ?(\d{1,7}), ?"status": ?"(ok|skipped|withdrawn)", ?'
    rb'"split": ?"(train|validation|test)"'
)


class StoredFrame(Record):
    bytes: int
    crc32: int
    after_ms: float | None = None
    """From the picture's appearance to the start of the exposure."""


class Entry(Record):
    id: int = Field(ge=0, le=MAX_ID)
    status: Status = "ok"
    split: Split = "train"
    source: str = ""
    box: tuple[int, int, int, int] | None = None
    """The part of the source that was shown: top, bottom, left and right."""
    time: str | None = None
    attempts: int | None = None
    reason: str | None = None
    frames: dict[str, StoredFrame] = {}  # noqa: RUF012 - pydantic copies it


def json_line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _entry_in(line: bytes) -> Entry:
    with blaming_the_file("The line is damaged"):
        return parse(Entry, json.loads(line.decode("utf-8-sig")))


def _start_of(line: bytes) -> re.Match[bytes] | None:
    """A line that an editor or a script saved in its own way is read whole, and written anew."""
    if line.endswith(b"\n") and (start := _START.match(line)):
        return start
    try:
        return _START.match(json_line(_entry_in(line).model_dump()))
    except InputError:
        return None


class Index:
    """Where each id's line is: ten bytes of memory a sample."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.length = 0
        self.lacks_line_break = False
        self.damaged_lines: list[int] = []
        self._lines = 0
        self._offsets, self._statuses, self._splits = array("q"), bytearray(), bytearray()
        self.refresh()

    def refresh(self) -> None:
        """Take in new lines. A last one that a crash tore does not count."""
        if not self.path.exists():
            return
        with naming(self.path), self.path.open("rb") as file:
            file.seek(self.length)
            for line in iter(partial(file.readline, MAX_LINE_BYTES), b""):
                if len(line) == MAX_LINE_BYTES:
                    raise InputError(f"A line is past the limit of {MAX_LINE_BYTES >> 20} MiB.")
                if not (line.endswith(b"\n") or _start_of(line)):
                    break
                self.take(line)

    def take(self, line: bytes) -> None:
        self.lacks_line_break = not line.endswith(b"\n")
        self._lines += not self.lacks_line_break
        if start := _start_of(line):
            sample = int(start[1])
            if (gap := sample + 1 - len(self._statuses)) > 0:
                room = bytes(max(gap, 1024))
                self._offsets.frombytes(room * 8)
                self._statuses += room
                self._splits += room
            self._offsets[sample] = self.length
            self._statuses[sample] = _STATUS_CODES[start[2]]
            self._splits[sample] = _SPLIT_CODES[start[3]]
        elif line.strip():
            self.damaged_lines.append(self._lines)
        self.length += len(line)

    def __contains__(self, sample: int) -> bool:
        return 0 <= sample < len(self._statuses) and self._statuses[sample] == 1

    def ids(self, split: Split | None = None, status: Status = "ok", since: int = 0) -> list[int]:
        """In order. `since` is an earlier `length`, and leaves out what was there by then."""
        chosen = np.array(self._statuses) == _STATUSES.index(status) + 1
        if split:
            chosen &= np.array(self._splits) == SPLITS.index(split)
        if since:
            chosen &= np.array(self._offsets) >= since
        found: list[int] = np.flatnonzero(chosen).tolist()
        return found

    def __getitem__(self, sample: int) -> Entry:
        if not (0 <= sample < len(self._statuses) and self._statuses[sample]):
            raise InputError(f"The dataset has no sample {sample}.")
        with naming(f"{self.path}, sample {sample}"), self.path.open("rb") as file:
            file.seek(self._offsets[sample])
            return _entry_in(file.readline(MAX_LINE_BYTES))
