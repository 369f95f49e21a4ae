"""A dataset as training sees it: shrunk, with each target aligned to a lensless camera's view."""

import hashlib
import shutil
import zlib
from contextlib import suppress
from functools import cached_property

import numpy as np

from unlens.arrays import Floats
from unlens.datasets.geometry import rescaled_view
from unlens.datasets.index import AMBIENT, Entry
from unlens.datasets.manifest import SPLITS, VIEW_CACHE
from unlens.datasets.pairs import Pair, Pairs
from unlens.datasets.store import Dataset, shard_of
from unlens.datasets.targets import TargetMaker
from unlens.errors import InputError
from unlens.files import write_atomically
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.raw import develop
from unlens.imaging.resize import downsampled
from unlens.imaging.write import encode_npy

_PROCESSING = 1
"""Part of the cache's name: raise it when the result of processing changes."""
_SPARED_BYTES = 10_000_000_000


class ProcessedPairs(Pairs):
    """With `cached`, each pair is kept in half precision once made, while the disk has room."""

    camera: str

    def __init__(
        self,
        dataset: Dataset,
        camera: str | None = None,
        split: str | None = None,
        pixels: PixelSettings = AS_STORED,
        remembered: PixelSettings = AS_STORED,
        *,
        cached: bool = True,
    ) -> None:
        manifest = dataset.manifest
        self.dataset, self.camera, self._pixels = dataset, manifest.choose(camera), pixels
        self._stream = stream = manifest.streams[self.camera]
        truth = manifest.streams[manifest.truth]
        self.shape = downsampled(stream.shape, pixels.downsample or stream.downsample)
        self.view = rescaled_view(stream.view, stream.view_shape, self.shape)
        self.psf_file = dataset.psf_file(self.camera)
        chosen = next((name for name in SPLITS if name == split and manifest.has_splits), None)
        self.ids = dataset.index.ids(chosen)
        if chosen and not self.ids:
            raise InputError(f"{dataset.folder}: The dataset has no {chosen} samples.")
        self._target_of = TargetMaker(stream, truth, self.shape)
        if remembered != AS_STORED and self.ids:
            self._pixels = pixels.over(self._of_use(remembered))
        recipe = f"{_PROCESSING} {stream!r} {truth!r} {self._pixels!r}".encode()
        name = f"{self.camera}-{hashlib.sha256(recipe).hexdigest()[:12]}"
        is_work = stream.alignment or self.shape != stream.shape
        self._cache = dataset.folder / VIEW_CACHE / name if cached and is_work else None

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Pair:
        return self.pair(self.dataset.index[self.ids[index]])

    def pair(self, entry: Entry) -> Pair:
        both = self._cached(entry) if self._cache else self._process(entry)
        return Pair(str(entry.id), both[0], both[1])

    def pixel_settings(self) -> PixelSettings:
        stream = self._stream
        own = PixelSettings(downsample=stream.downsample)
        if stream.bit_depth > 1:
            counts = stream.model_dump(include={"bit_depth", "black_level", "bayer"})
            own = own.model_copy(update=counts)
        return self._pixels.over(own)

    @cached_property
    def checksum(self) -> int:
        """The index holds every frame's own."""
        manifest = repr(self.dataset.manifest.streams).encode()
        return zlib.crc32(self.dataset.index.path.read_bytes(), zlib.crc32(manifest))

    def _of_use(self, remembered: PixelSettings) -> PixelSettings:
        """A model knows its camera's scale better than files that were imported with none."""
        first = self.dataset.index[self.ids[0]]
        if not self.dataset.frame(first, self.camera).is_guessed:
            return AS_STORED
        frame = self.dataset.frame(first, self.camera, self._pixels, remembered)
        if frame.is_guessed:
            return AS_STORED
        return remembered.model_copy(update={"channels": None, "downsample": None})

    def _process(self, entry: Entry) -> Floats:
        dataset, camera, truth = self.dataset, self.camera, self.dataset.manifest.truth
        measurement = develop(dataset.frame(entry, camera, self._pixels), self.shape)
        if camera + AMBIENT in entry.frames:
            measurement -= develop(dataset.frame(entry, camera + AMBIENT, self._pixels), self.shape)
        ambient = dataset.frame(entry, truth + AMBIENT) if truth + AMBIENT in entry.frames else None
        return np.stack([measurement, self._target_of(dataset.frame(entry, truth), ambient)])

    def _cached(self, entry: Entry) -> Floats:
        assert self._cache
        taken = sum(frame.crc32 for frame in entry.frames.values())  # a retake is another file
        path = self._cache / shard_of(entry.id) / f"{entry.id:06d}-{taken:x}.npy"
        try:
            halves = np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError):
            halves = self._process(entry).astype(np.float16)
            with suppress(OSError):  # a read-only dataset is just slower
                if shutil.disk_usage(self.dataset.folder).free > _SPARED_BYTES:
                    write_atomically(path, encode_npy(halves), durable=False)
        return np.asarray(halves, np.float32)
