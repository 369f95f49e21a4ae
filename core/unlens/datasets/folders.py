"""Datasets that are folders of pictures, as DLMD, PLD and LenslessPiCam publish them."""

import re
from collections.abc import Mapping
from pathlib import Path

from unlens.datasets.index import AMBIENT
from unlens.datasets.listing import LENSED, LENSLESS, File, Item, Listing
from unlens.datasets.manifest import SPLITS
from unlens.datasets.splits import listed_splits, published_splits, split_named
from unlens.errors import InputError
from unlens.imaging.folders import PHOTO_SUFFIXES, images_in, natural_order, plain_name

PLD_PAIRS = {
    "rml": ("4x_rml", "4x_undistorted_GT2RML"),
    "diffuser": ("4x_diffuser", "4x_undistorted_GT2DC"),
}
PLD_NUMBERS = {"diffuser": 0, "rml": 1, "lens": 2}
FOLDER_PAIRS = (
    ("diffuser", "lensed"),
    ("lensless", "lensed"),
    ("diffuser_images", "ground_truth_lensed"),
    ("diffuser_images_npy", "ground_truth_lensed_npy"),
    *PLD_PAIRS.values(),
    ("rml", "undistorted_GT2RML"),
    ("diffuser", "undistorted_GT2DC"),
)
"""The folder of measurements and the folder of targets, in each published layout."""

_PLD_NAME = re.compile(r".*img_(\d+)_cam_\d")
_DLMD_NAME = re.compile(r"im\d+")
_AMBIENT_PREFIX = "black_background"


def list_folders(folder: Path) -> Listing | None:
    """Where there are two cameras, `folder` may name the measurements of one."""
    if listing := _list_pair(folder):
        return listing
    homes = sorted(home for home in folder.iterdir() if split_named(home.name))
    parts = [
        (split, part)
        for split in SPLITS
        for home in homes
        if split_named(home.name) == split and (part := _list_pair(home))
    ]
    if not parts:
        return _list_pair(folder.parent, only=folder.name)
    items = [item._replace(split=split) for split, part in parts for item in part.items]
    first = parts[0][1]
    unpaired = sum((part.unpaired for _, part in parts), start=())
    return Listing(first.origin, items, unpaired, first.psfs)


def _list_pair(root: Path, only: str | None = None) -> Listing | None:
    for measurements, targets in FOLDER_PAIRS:
        folders = {LENSLESS: root / measurements, LENSED: root / targets}
        if only in (None, measurements) and all(path.is_dir() for path in folders.values()):
            listing = pair_by_id(folders, root)
            listing.camera = measurements.removeprefix("4x_") if "GT2" in targets else None
            if psf := find_psf(root, listing.camera or "diffuser"):
                listing.psfs[LENSLESS] = psf
            return listing
    return None


def pair_by_id(folders: Mapping[str, Path], root: Path) -> Listing:
    """Never by position, so a missing file shifts nothing."""
    found = {name: _by_id(folder) for name, folder in folders.items()}
    leader, files = next(iter(found.items()))
    ambient = {
        name.removeprefix(_AMBIENT_PREFIX): files.pop(name)
        for name in list(files)
        if name.startswith(_AMBIENT_PREFIX)
    }
    everywhere = set(files).intersection(*found.values())
    if not everywhere:
        first, *others = folders.values()
        raise InputError(f"{first}: No file here has a partner in {others[-1]}.")
    names = sorted(everywhere, key=natural_order)
    origin = "paired folders"
    if _PLD_NAME.fullmatch(files[names[0]].stem):
        origin = "PLD"
    elif folders[leader].name.startswith("diffuser") and all(map(_DLMD_NAME.fullmatch, names)):
        origin = "DLMD"
    splits = listed_splits(root, names, _id_of) or published_splits(origin, names)
    items = []
    for name in names:
        paired: dict[str, File] = {stream: paths[name] for stream, paths in found.items()}
        if name in ambient:
            paired[leader + AMBIENT] = ambient[name]
        items.append(Item(name, paired, splits.get(name, "train") if splits else None))
    unpaired = set().union(*found.values()) - everywhere
    return Listing(origin, items, tuple(sorted(unpaired, key=natural_order)))


def find_psf(root: Path, pld_camera: str = "diffuser") -> Path | None:
    """In the dataset's folder, or in the one above a split or a PLD run."""
    pld_name = f"cam_{PLD_NUMBERS[pld_camera]}"
    places = [root / "psf", root / "psfs", root.parent / "psf", root.parent / "psfs"]
    for place in filter(Path.is_dir, places):
        for path in images_in(place):
            if "psf" in path.name and pld_name in path.name:
                return path
    homes = [root, root.parent] if split_named(root.name) else [root]
    found = [{path.name.lower(): path for path in home.glob("[pP][sS][fF].*")} for home in homes]
    plain = (files.get(f"psf.{kind}") for files in found for kind in ("tiff", "tif", "png", "npy"))
    return next(filter(None, plain), None)


def _by_id(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in images_in(folder, PHOTO_SUFFIXES | {".dng"}):
        name = _id_of(path.stem)
        if files.setdefault(name, path) != path:
            raise InputError(f"{path}: It has the same id as {files[name].name}. Remove one.")
    return files


def _id_of(stem: str) -> str:
    """PLD names a sample differently in each folder."""
    return pld_name[1] if (pld_name := _PLD_NAME.fullmatch(stem)) else plain_name(stem)
