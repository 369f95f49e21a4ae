"""The pictures to show. A picture's id is its place in a list that the dataset keeps."""

import json
from pathlib import Path
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np

from unlens.arrays import Picture8, Shape, shape_of
from unlens.errors import InputError, naming
from unlens.formats import Versioned, parse
from unlens.imaging.decode import read_bytes
from unlens.imaging.folders import list_photos
from unlens.imaging.read import read_photo
from unlens.imaging.scenes import draw_scene
from unlens.imaging.view import Crop, cropped

PHOTO_LIST = "photos.json"
_DRAWN_BY_DEFAULT = 1000


class Picture(NamedTuple):
    pixels: Picture8
    box: Crop | None
    """The part of the photo that it shows."""


def drawn_picture(seed: int, shape: Shape) -> Picture8:
    scene = draw_scene(shape, np.random.default_rng(seed))
    return np.asarray(cv2.convertScaleAbs(scene, alpha=255))


def scaled(pixels: Picture8, shape: Shape) -> Picture8:
    if shape_of(pixels) == shape:
        return pixels
    method = cv2.INTER_AREA if shape[0] < len(pixels) else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, shape[::-1], interpolation=method))


def fit(photo: Picture8, shape: Shape, rule: Literal["crop", "pad"]) -> Picture:
    """Centred, in its own proportions, and never turned or mirrored."""
    size, wanted = np.array(shape_of(photo)), np.array(shape)
    if rule == "crop":
        kept = np.maximum(np.rint(wanted * min(size / wanted)), 1).astype(int)
        (top, left), (rows, columns) = ((size - kept) // 2).tolist(), kept.tolist()
        box = top, top + rows, left, left + columns
        return Picture(scaled(cropped(photo, box), shape), box)
    rows, columns = np.maximum(np.rint(size / max(size / wanted)), 1).astype(int).tolist()
    top, left = (shape[0] - rows) // 2, (shape[1] - columns) // 2
    pixels = np.zeros((*shape, 3), np.uint8)
    pixels[top : top + rows, left : left + columns] = scaled(photo, (rows, columns))
    return Picture(pixels, (0, photo.shape[0], 0, photo.shape[1]))


class PhotoList(Versioned):
    """With no folder, scenes are drawn instead."""

    format: Literal["unlens.photos"] = "unlens.photos"
    folder: str | None = None
    names: list[str] = []  # noqa: RUF012 - pydantic copies it

    @classmethod
    def of(cls, folder: Path | None) -> Self:
        if folder is None:
            return cls()
        if not folder.is_dir():
            raise InputError(f"{folder}: There is no such folder of photos.")
        start = len(str(folder / "x")) - 1
        names = [path.as_posix()[start:] for path in list_photos(folder)]
        return cls(folder=str(folder), names=names)

    @classmethod
    def read(cls, path: Path) -> Self:
        # The standard library, unlike pydantic, round-trips file names that are not UTF-8.
        with naming(path):
            try:
                return parse(cls, json.loads(path.read_bytes()))
            except json.JSONDecodeError as error:
                raise InputError(f"The file is damaged ({error}).") from error

    def encode(self) -> bytes:
        return json.dumps(dict(self), indent=0).encode()

    def continued(self, folder: Path | None, count: int | None) -> Self:
        """For a resumed run. New photos join the end, so that no id ever changes its picture."""
        moved = self.folder != (folder and str(folder))
        if folder is None or (not moved and count and count <= len(self.names) and folder.is_dir()):
            return self
        found, known = self.of(folder), set(self.names)
        if moved and not known.issubset(found.names):
            raise InputError(
                f"{folder}: The dataset began with other photos, those of {self.folder}.",
                hint="Give the same photos, or collect into a new folder.",
            )
        added = [name for name in found.names if name not in known]
        return found.model_copy(update={"names": self.names + added})

    def available(self, count: int | None) -> int:
        if self.folder is None:
            return count or _DRAWN_BY_DEFAULT
        return min(count or len(self.names), len(self.names))

    def name(self, sample: int) -> str:
        if self.folder is None:
            return f"drawn scene {sample}"
        return self.names[sample].encode(errors="replace").decode()

    def load(self, sample: int, shape: Shape, rule: Literal["crop", "pad"]) -> Picture:
        if self.folder is None:
            return Picture(drawn_picture(sample, shape), None)
        with naming(self.name(sample)):
            return fit(read_photo(read_bytes(Path(self.folder, self.names[sample]))), shape, rule)

    def have_vanished(self) -> bool:
        """As when their drive is unplugged, which leaves an empty folder or none."""
        return self.folder is not None and not any(Path(self.folder).glob("*"))
