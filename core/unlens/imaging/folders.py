"""Finding the pictures in folders."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from unlens.errors import InputError

CAPTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".npy", ".dng"})
PHOTO_SUFFIXES = CAPTURE_SUFFIXES - {".dng"} | {".webp", ".gif"}
_MARKS_OF_OUR_OWN = ".unlens", "calibration.json"
"""A dataset or a rig's calibration, kept among photos, holds none."""


def list_images(
    paths: Iterable[Path], suffixes: frozenset[str] = CAPTURE_SUFFIXES, *, recursive: bool = False
) -> list[Path]:
    """Files as given, and each folder's pictures in natural order: im2 before im10."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        elif pictures := images_in(path, suffixes, recursive=recursive):
            found += pictures
        else:
            raise InputError(f"{path}: The folder has no pictures ({', '.join(sorted(suffixes))}).")
    return found


def list_photos(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    return list_images([folder], PHOTO_SUFFIXES, recursive=True)


def images_in(
    folder: Path, suffixes: frozenset[str] = CAPTURE_SUFFIXES, *, recursive: bool = False
) -> list[Path]:
    names = (n for n in _visible(folder, recursive) if n[n.rfind(".") :].lower() in suffixes)
    return [Path(name) for name in sorted(names, key=natural_order)]


def plain_name(name: str) -> str:
    """macOS spells an accent as a character of its own, and other systems do not."""
    return unicodedata.normalize("NFC", name)


def natural_order(name: str) -> tuple[int | str, ...]:
    parts = re.split(r"([0-9]{1,30})", plain_name(name))
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))


def _visible(folder: Path | str, recursive: bool) -> Iterator[str]:
    """Systems hide their own files among pictures: `._` twins, thumbnails, the trash."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "@eaDir", "$RECYCLE.BIN")):
                continue
            if not entry.is_dir():
                yield entry.path
            elif recursive and not entry.is_symlink():
                with suppress(PermissionError):
                    if not any(Path(entry, mark).exists() for mark in _MARKS_OF_OUR_OWN):
                        yield from _visible(entry.path, recursive)
