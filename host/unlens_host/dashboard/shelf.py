"""The datasets that the dashboard can see: the subfolders of one folder."""

import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from unlens.arrays import Picture8, shape_of
from unlens.datasets.index import AMBIENT, Entry, Status
from unlens.datasets.manifest import MANIFEST, Split
from unlens.datasets.processed import ProcessedPairs
from unlens.datasets.store import Dataset, is_dataset
from unlens.errors import InputError
from unlens.frame import Frame
from unlens.imaging.raw import develop
from unlens.imaging.resize import fit_within
from unlens.imaging.view import View
from unlens_device.errors import NotFoundError

_NAME = re.compile(r"\w([\w .-]{0,78}\w)?")
_PREVIEW_PIXELS = 300 * 480


def preview(frame: Frame, view: View = View(gamma=2.2)) -> Picture8:  # noqa: B008 - it is frozen
    return view.render(develop(frame, fit_within(shape_of(frame.pixels), _PREVIEW_PIXELS)))


@lru_cache(maxsize=4)
def _open(folder: Path, created_ns: int) -> Dataset:
    return Dataset(folder)


class Shelf:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._reading = threading.Lock()

    def names(self) -> list[str]:
        found = (path.parent.name for path in self.home.glob(f"*/{MANIFEST}"))
        return sorted(filter(_NAME.fullmatch, found))

    def folder(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            raise InputError("Name the dataset with letters, digits, spaces, - and _.")
        return self.home / name

    def open(self, name: str) -> Dataset:
        if not is_dataset(folder := self.folder(name)):
            raise NotFoundError(f"There is no dataset named {name}.")
        with self._reading:
            dataset = _open(folder, (folder / MANIFEST).stat().st_mtime_ns)
            dataset.index.refresh()
        return dataset

    def ids(self, dataset: Dataset, split: Split | None = None, status: Status = "ok") -> list[int]:
        with self._reading:
            return dataset.index.ids(split, status)

    def sample(self, dataset: Dataset, sample: int) -> dict[str, Any]:
        entry = dataset.index[sample]
        return entry.model_dump(include={"id", "split", "source", "time", "attempts"})

    def raw_picture(self, dataset: Dataset, entry: Entry, camera: str) -> Picture8:
        frame = dataset.frame(entry, camera)
        stream = dataset.manifest.streams[camera.removesuffix(AMBIENT)]
        gamma = max(stream.view.gamma for stream in dataset.manifest.streams.values())
        red, green, blue = (1 / level for level in stream.white)
        return preview(
            frame, View(gamma=1 if stream.tone_curve else gamma, gains=(red, green, blue))
        )

    def target_picture(self, dataset: Dataset, entry: Entry, camera: str) -> Picture8:
        pairs = _processed(dataset, camera)
        return pairs.view.render(pairs.pair(entry).target)


@lru_cache(maxsize=4)
def _processed(dataset: Dataset, camera: str) -> ProcessedPairs:
    return ProcessedPairs(dataset, camera, cached=False)
