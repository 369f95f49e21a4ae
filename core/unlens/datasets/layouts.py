"""Datasets that are two folders of pictures, as DLMD, PLD and LenslessPiCam publish them."""

import re
from pathlib import Path

from unlens.arrays import describe, shape_of
from unlens.datasets.pairs import Pair, Pairs
from unlens.errors import InputError
from unlens.imaging.folders import images_in, natural_order
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.read import read_measurement
from unlens.imaging.resize import resize, same_frame

FOLDER_PAIRS = (
    ("diffuser", "lensed"),
    ("lensless", "lensed"),
    ("diffuser_images", "ground_truth_lensed"),
    ("diffuser_images_npy", "ground_truth_lensed_npy"),
    ("4x_rml", "4x_undistorted_GT2RML"),
    ("4x_diffuser", "4x_undistorted_GT2DC"),
    ("rml", "undistorted_GT2RML"),
    ("diffuser", "undistorted_GT2DC"),
)
"""The folder of measurements and the folder of targets, in each published layout."""

_PLD_NAME = re.compile(r".*img_(\d+)_cam_\d")


def open_pairs(
    folder: Path,
    pixels: PixelSettings = AS_STORED,
    remembered: PixelSettings = AS_STORED,
    split: str = "test",
) -> Pairs:
    """Open a dataset. One that is divided into splits gives the one named, never the others."""
    if not folder.is_dir():
        raise InputError(f"{folder}: There is no such folder.")
    for root in (folder, folder / split):
        for measurements, targets in FOLDER_PAIRS:
            if (root / measurements).is_dir() and (root / targets).is_dir():
                return PairedFolders(root / measurements, root / targets, pixels, remembered)
    raise InputError(
        f"{folder}: This is not a dataset.",
        hint="It needs a folder of measurements and one of targets, such as diffuser/ and lensed/.",
    )


class PairedFolders(Pairs):
    """Files are paired by id, so a missing one never shifts the rest."""

    def __init__(
        self, measurements: Path, targets: Path, pixels: PixelSettings, remembered: PixelSettings
    ) -> None:
        self._measurements, self._targets = _by_id(measurements), _by_id(targets)
        self._pixels, self._remembered = pixels, remembered
        self._ids = sorted(self._measurements.keys() & self._targets, key=natural_order)
        self.unpaired = tuple(sorted(self._measurements.keys() ^ self._targets, key=natural_order))
        if not self._ids:
            raise InputError(f"{measurements}: No file here has a partner in {targets}.")

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> Pair:
        name = self._ids[index]
        measurement = read_measurement(self._measurements[name], self._pixels, self._remembered)
        # Depth, black level and mosaic describe the lensless camera, not the target's.
        target = read_measurement(
            self._targets[name], PixelSettings(channels=self._pixels.channels)
        )
        if not same_frame(shape_of(measurement), shape_of(target)):
            raise InputError(
                f"{self._targets[name]}: The target is {describe(shape_of(target))} and its "
                f"measurement is {describe(shape_of(measurement))}.",
                hint="Align the targets to the lensless camera's frame first.",
            )
        return Pair(name, measurement, resize(target, shape_of(measurement)))

    def pixel_settings(self) -> PixelSettings:
        return self._pixels


def _by_id(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in images_in(folder):
        pld_name = _PLD_NAME.fullmatch(path.stem)
        name = pld_name[1] if pld_name else path.stem
        if files.setdefault(name, path) != path:
            raise InputError(f"{path}: It has the same id as {files[name].name}. Remove one.")
    return files
