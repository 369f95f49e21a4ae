"""Reading a dataset in unlens's own format."""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from unlens.datasets.index import INDEX, Entry, Index
from unlens.datasets.manifest import CALIBRATION, MANIFEST, Manifest
from unlens.errors import InputError, naming
from unlens.formats import read_record
from unlens.frame import Frame
from unlens.imaging.decode import read_bytes
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.read import decode_frame

EVENTS = "events.jsonl"


def is_dataset(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def psf_stem(camera: str) -> str:
    return f"{camera}-psf"


def shard_of(sample: int) -> str:
    """A thousand files a folder keeps every file system quick."""
    return f"{sample // 1000:03d}"


class Dataset:
    def __init__(self, folder: Path) -> None:
        if not is_dataset(folder):
            raise InputError(
                f"{folder}: This is not an unlens dataset: it has no {MANIFEST}.",
                hint="`unlens dataset import` converts other layouts.",
            )
        self.folder = folder
        self.manifest = read_record(Manifest, folder / MANIFEST)
        self.index = Index(folder / INDEX)

    def path(self, sample: int, name: str) -> Path:
        """`name` is a camera's, perhaps followed by `.ambient`."""
        camera, dot, kind = name.partition(".")
        if camera not in self.manifest.streams or kind not in ("", "ambient"):
            raise InputError(f"The dataset has no camera {name!r}.")
        suffix = self.manifest.streams[camera].suffix
        return self.folder / f"{camera}/{shard_of(sample)}/{sample:06d}{dot}{kind}{suffix}"

    def read_bytes(self, entry: Entry, name: str) -> bytes:
        """A frame's file, proven by its checksum to be the one taken for this sample."""
        path = self.path(entry.id, name)
        with naming(path):
            if name not in entry.frames:
                raise InputError(f"Sample {entry.id} has no frame from {name}.")
            data, stored = read_bytes(path), entry.frames[name]
            if (len(data), zlib.crc32(data)) != (stored.bytes, stored.crc32):
                raise InputError(
                    f"This is not the file stored for sample {entry.id}: it is damaged or replaced."
                )
        return data

    def frame(
        self,
        entry: Entry,
        name: str,
        pixels: PixelSettings = AS_STORED,
        remembered: PixelSettings = AS_STORED,
    ) -> Frame:
        with naming(self.path(entry.id, name)):
            return decode_frame(self.read_bytes(entry, name), pixels, remembered)

    def psf_file(self, camera: str) -> Path | None:
        return next((self.folder / CALIBRATION).glob(f"{psf_stem(camera)}.*"), None)

    def damaged_lines(self) -> list[int]:
        """Those of the index that no repair has given up."""
        lines = set(self.index.damaged_lines)
        for event in self.events() if lines else ():
            lines.difference_update(event.get("lines_given_up", ()))
        return sorted(lines)

    def refuse_damaged(self) -> Self:
        """Such a line took a sample with it, or brings back one that was withdrawn."""
        if lines := self.damaged_lines():
            raise InputError(
                f"{self.index.path}: Line {lines[0]} is damaged, or not UTF-8.",
                hint="Restore the file, or give the line up with `unlens dataset verify --repair`.",
            )
        return self

    def confirmed_length(self) -> int:
        """How long the index was when the reference picture last passed."""
        return max((event.get("confirmed", 0) for event in self.events()), default=0)

    def events(self) -> Iterator[dict[str, Any]]:
        """The diary of its collection: starts, stops, reference checks and alarms."""
        with suppress(FileNotFoundError), (self.folder / EVENTS).open("rb") as file:
            for line in file:
                with suppress(ValueError):  # torn by a crash
                    if isinstance(event := json.loads(line), dict):
                        yield event
