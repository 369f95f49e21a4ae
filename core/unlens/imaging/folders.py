"""Finding the pictures in folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from unlens.errors import InputError

CAPTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".npy", ".dng"})
PHOTO_SUFFIXES = CAPTURE_SUFFIXES - {".dng"} | {".webp", ".bmp", ".gif"}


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
    """Hidden files are passed over: macOS leaves a `._` twin beside each picture that it copies."""
    pictures = (
        path
        for path in (folder.rglob("*") if recursive else folder.iterdir())
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    )
    return sorted(pictures, key=lambda path: natural_order(str(path)))


def natural_order(name: str) -> list[int | str]:
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
