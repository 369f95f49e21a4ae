"""Adding to a dataset. A sample exists once its line does, and its files are on disk by then."""

import os
import threading
import zlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from unlens.datasets.index import Entry, StoredFrame, json_line
from unlens.datasets.manifest import MANIFEST, Manifest
from unlens.datasets.store import EVENTS, Dataset, shard_of
from unlens.errors import InputError
from unlens.files import write_atomically
from unlens.frame import Frame
from unlens.imaging.write import encode_frame, encode_npy, encode_png

_CLAIM = ".unlens"
_SYSTEM_FILES = {
    "lost+found",
    "System Volume Information",
    "$RECYCLE.BIN",
    "Thumbs.db",
    "desktop.ini",
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def encode(frame: Frame) -> bytes:
    if frame.pixels.dtype.kind == "f":
        return encode_npy(frame.pixels)
    return encode_png(frame.pixels) if frame.is_guessed else encode_frame(frame, by_colour=True)


def refuse_occupied(folder: Path) -> None:
    """A fresh drive, or a folder that was only looked at, holds some files of the system's."""
    others = (path for path in folder.glob("[!.]*") if path.name not in _SYSTEM_FILES)
    if not (folder / _CLAIM).exists() and any(others):
        raise InputError(
            f"{folder}: The folder holds other files.", hint="Name a new or empty folder."
        )


def create_dataset(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The manifest comes last, so that a creation that is cut short can simply be repeated."""
    refuse_occupied(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _lock(folder):
        for name, data in files.items():
            write_atomically(folder / name, data)
        write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=1).encode())


def _lock(folder: Path) -> FileLock:
    (folder / _CLAIM).mkdir(exist_ok=True)
    return FileLock(folder / _CLAIM / "lock", timeout=0, thread_local=False)


class DatasetWriter(Dataset):
    """The only writer of its folder while it is open. Any thread may call it."""

    def __init__(self, folder: Path, *, durable: bool = True) -> None:
        super().__init__(folder)
        self._durable = durable
        self._appending = threading.Lock()
        self._only_writer = _lock(folder)
        try:
            self._only_writer.acquire()
        except Timeout:
            raise InputError(
                f"{folder}: Another unlens is writing to this dataset.",
                hint="Stop it first, or name another folder.",
            ) from None
        self.index.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._only_writer.release()

    def store(self, sample: int, name: str, frame: Frame) -> StoredFrame:
        data = encode(frame)
        write_atomically(self.path(sample, name), data, durable=self._durable)
        return StoredFrame(bytes=len(data), crc32=zlib.crc32(data))

    def append(self, entry: Entry, frames: Mapping[str, Frame]) -> None:
        stored = {name: self.store(entry.id, name, frame) for name, frame in frames.items()}
        self.commit(entry.model_copy(update={"frames": stored}))

    def commit(self, *entries: Entry) -> None:
        lines = [json_line(entry.model_dump(exclude_none=True)) for entry in entries]
        with self._appending, self.index.path.open("ab") as file:
            file.truncate(self.index.length)  # what a crash or a full disk tore
            lines = [b"\n"] * self.index.lacks_line_break + lines
            file.writelines(lines)
            file.flush()
            if self._durable:
                os.fsync(file.fileno())
            for line in lines:
                self.index.take(line)

    def withdraw(self, samples: Iterable[int], reason: str) -> None:
        """They no longer count, and a resumed collection takes them again."""
        self.commit(*(Entry(id=sample, status="withdrawn", reason=reason) for sample in samples))

    def give_up_damaged_lines(self) -> None:
        """They stay in the index, whose offsets the events count on."""
        if lines := self.damaged_lines():
            self.log("repair", lines_given_up=lines)

    def log(self, event: str, **details: Any) -> None:
        with self._appending, (self.folder / EVENTS).open("ab+") as file:
            file.seek(max(file.tell() - 1, 0))
            torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * torn + json_line({"time": now(), "event": event, **details}))

    def sweep(self, samples: Iterable[int]) -> None:
        """Remove the half-written files that a crash left while it was taking these samples."""
        for shard in {shard_of(sample) for sample in samples}:
            for camera in self.manifest.streams:
                for leftover in (self.folder / camera / shard).glob(".*.partial"):
                    leftover.unlink()
