"""Another project's dataset, as a list of files that are paired by id."""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from unlens.arrays import describe, shape_of
from unlens.datasets.geometry import rescaled_view
from unlens.datasets.index import AMBIENT
from unlens.datasets.manifest import Split
from unlens.datasets.pairs import Pair, Pairs
from unlens.errors import InputError, naming
from unlens.frame import Frame
from unlens.imaging.decode import read_bytes
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.raw import develop
from unlens.imaging.read import SAVE_AS_INTEGERS, decode_frame, of_known_scale
from unlens.imaging.resize import downsampled, resize, same_frame
from unlens.imaging.view import View

LENSLESS, LENSED = "lensless", "lensed"
DLMD_SHAPE, DLMD_VIEW = (270, 480), View(crop=(0, 210, 62, 442), flip_vertical=True)
_CHECKSUMMED_FILES = 800
"""More than training fits a camera to. A change in later ones spoils nothing that it keeps."""


class Packed(NamedTuple):
    """A picture inside a larger file."""

    label: str
    read: Callable[[], bytes]

    def __str__(self) -> str:
        return self.label


File = Path | Packed


def bytes_of(file: File) -> bytes:
    return read_bytes(file) if isinstance(file, Path) else file.read()


def checksum_of(files: Iterable[File]) -> int:
    checksum = 0
    for file in islice(files, _CHECKSUMMED_FILES):
        with naming(file):
            checksum = zlib.crc32(bytes_of(file), checksum)
    return checksum


def frame_of(
    file: File,
    pixels: PixelSettings,
    remembered: PixelSettings = AS_STORED,
    *,
    keep_curve: bool = False,
) -> Frame:
    with naming(file):
        path = file if isinstance(file, Path) else None
        return decode_frame(bytes_of(file), pixels, remembered, path, keep_curve=keep_curve)


def capture_in(file: File, pixels: PixelSettings, remembered: PixelSettings = AS_STORED) -> Frame:
    with naming(file):
        return of_known_scale(frame_of(file, pixels, remembered))


def target_in(file: File, pixels: PixelSettings, remembered: PixelSettings = AS_STORED) -> Frame:
    """As it is stored, in any format. The other `pixels` describe only the lensless camera."""
    with naming(file):
        given, usual = (PixelSettings(channels=each.channels) for each in (pixels, remembered))
        return of_known_scale(frame_of(file, given, usual, keep_curve=True), SAVE_AS_INTEGERS)


class Item(NamedTuple):
    name: str
    files: dict[str, File]
    split: Split | None = None
    mask: int | None = None


@dataclass
class Listing:
    origin: str
    items: list[Item]
    unpaired: tuple[str, ...] = ()
    psfs: dict[str, Path] = field(default_factory=dict)
    camera: str | None = None

    def with_mask(self, mask: int | None) -> list[Item]:
        masks = sorted({item.mask for item in self.items if item.mask is not None})
        if mask not in masks and (mask is not None or len(masks) > 1):
            raise InputError(
                f"The captures were taken through {max(len(masks), 1)} masks"
                + (f", labelled {masks[0]} to {masks[-1]}." if masks else ", with no labels."),
                hint="Choose one with `unlens dataset import --mask LABEL`.",
            )
        return [item for item in self.items if mask in (None, item.mask)]


class ListedPairs(Pairs):
    def __init__(
        self, listing: Listing, split: str, pixels: PixelSettings, remembered: PixelSettings
    ) -> None:
        self._items = [item for item in listing.with_mask(None) if item.split in (None, split)]
        self._pixels, self._remembered, self.camera = pixels, remembered, listing.camera
        self.unpaired, self.psf_file = listing.unpaired, listing.psfs.get(LENSLESS)
        if not self._items:
            raise InputError(f"The dataset has no {split} samples.")
        if listing.origin == "DLMD" and same_frame(shape := self[0].target.shape[:2], DLMD_SHAPE):
            self.view = rescaled_view(DLMD_VIEW, DLMD_SHAPE, shape)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Pair:
        name, files, *_ = self._items[index]
        frame = capture_in(files[LENSLESS], self._pixels, self._remembered)
        shape = downsampled(shape_of(frame.pixels), self._pixels.downsample or 1)
        measurement = develop(frame, shape)
        if ambient := files.get(LENSLESS + AMBIENT):
            measurement -= develop(capture_in(ambient, self._pixels, self._remembered), shape)
        target = develop(target_in(files[LENSED], self._pixels, self._remembered))
        if not same_frame(shape, shape_of(target)):
            raise InputError(
                f"{files[LENSED]}: The target is {describe(shape_of(target))} and its "
                f"measurement is {describe(shape)}.",
                hint="If the targets are the pictures that were displayed, say where they lie "
                "with `unlens dataset import --place`.",
            )
        return Pair(name, measurement, resize(target, shape))

    def pixel_settings(self) -> PixelSettings:
        if not self._pixels.black_level:
            return self._pixels
        # A black level means nothing in files of another depth.
        depth = capture_in(self._items[0].files[LENSLESS], self._pixels, self._remembered).bit_depth
        return self._pixels.over(PixelSettings(bit_depth=depth if depth > 1 else None))

    @cached_property
    def checksum(self) -> int:
        contents = checksum_of(file for item in self._items for file in item.files.values())
        return zlib.crc32(ascii([item.name for item in self._items]).encode(), contents)
