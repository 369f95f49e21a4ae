"""Opening a dataset, whichever layout it has."""

from os import PathLike
from pathlib import Path
from typing import Any

from unlens.datasets.folders import list_folders
from unlens.datasets.huggingface import list_tables
from unlens.datasets.listing import ListedPairs, Listing
from unlens.datasets.manifest import SPLITS
from unlens.datasets.pairs import Pairs
from unlens.datasets.processed import ProcessedPairs
from unlens.datasets.store import Dataset, is_dataset
from unlens.errors import InputError
from unlens.formats import parse
from unlens.imaging.pixels import AS_STORED, PixelSettings


def open_pairs(
    folder: str | PathLike[str],
    pixels: PixelSettings = AS_STORED,
    remembered: PixelSettings = AS_STORED,
    split: str = "test",
    **settings: Any,
) -> Pairs:
    """Open a dataset. One that is divided into splits gives the one named, never the others.

    Of several lensless cameras it gives the first, unless `folder` names the subfolder of another.
    The `settings` are the keywords of `read_image`.
    """
    if split not in SPLITS:
        raise InputError(f"{split!r} is not one of the splits: {', '.join(SPLITS)}.")
    folder, pixels = Path(folder), parse(PixelSettings, settings).over(pixels)
    for home, camera in (folder, None), (folder.parent, folder.name):
        if is_dataset(home):
            return ProcessedPairs(Dataset(home).refuse_damaged(), camera, split, pixels, remembered)
    return ListedPairs(list_published(folder), split, pixels, remembered)


def list_published(folder: Path) -> Listing:
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    if is_dataset(folder.parent):
        raise InputError(f"{folder}: This is a part of a dataset.", f"Name {folder.parent}.")
    if listing := list_folders(folder) or list_tables(folder):
        return listing
    raise InputError(
        f"{folder}: This is not a dataset.",
        hint="It needs a folder of measurements and one of targets, such as diffuser/ and lensed/. "
        "A PLD capture run needs `unlens dataset import` first.",
    )
