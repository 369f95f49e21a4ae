"""The data of an experiment: a dataset's two splits, or pairs simulated from a PSF."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unlens.arrays import Image, shape_of
from unlens.datasets import Pair, Pairs, open_pairs
from unlens.datasets.listing import checksum_of
from unlens.errors import InputError
from unlens.imaging.folders import list_photos
from unlens.imaging.forward import Convolution, add_shot_noise
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.psf import psf_at, read_psf
from unlens.imaging.read import read_photo
from unlens.imaging.resize import cover, fit_within
from unlens.imaging.view import View, cropped

SIMULATED_SNR_DB = 30
_MAX_SIMULATED_PIXELS, _MAX_TEST_PHOTOS = 150_000, 1000


class Camera(NamedTuple):
    train: Pairs
    test: Pairs
    psf: Image | None


def real_camera(dataset: Path, psf: Path | None, pixels: PixelSettings) -> Camera:
    train, test = (open_pairs(dataset, pixels, split=split) for split in ("train", "test"))
    if len(train) == len(test) and np.array_equal(train[0].measurement, test[0].measurement):
        raise InputError(
            f"{dataset}: It has no test split, so a model would be scored on what it has learned.",
            hint="Give the folder that holds both train/ and test/.",
        )
    psf = psf or train.psf_file
    return Camera(train, test, read_psf(psf, **pixels.model_dump()) if psf else None)


def simulated_camera(psf_file: Path, photos: Path | None, pixels: PixelSettings) -> Camera:
    """The first twentieth of the photos is the test split."""
    if photos is None or len(paths := list_photos(photos)) < 3:
        raise InputError(f"{psf_file}: To simulate this camera, give a folder of --photos.")
    psf = read_psf(psf_file, **pixels.model_dump())
    psf = psf_at(psf, fit_within(shape_of(psf), _MAX_SIMULATED_PIXELS))
    tested = min(max(len(paths) // 20, 1), _MAX_TEST_PHOTOS)
    return Camera(SimulatedPairs(psf, paths[tested:]), SimulatedPairs(psf, paths[:tested]), psf)


class SimulatedPairs(Pairs):
    """As in PLD, a square picture fills four fifths of the frame's height."""

    def __init__(self, psf: Image, photos: list[Path]) -> None:
        self._camera, self._photos = Convolution(psf), photos
        height, width = self._camera.shape
        side = 4 * min(height, width) // 5
        top, left = (height - side) // 2, (width - side) // 2
        self.view = View(crop=(top, top + side, left, left + side))

    def __len__(self) -> int:
        return len(self._photos)

    def __getitem__(self, index: int) -> Pair:
        scene = np.zeros((*self._camera.shape, 3), np.float32)
        screen, photo = cropped(scene, self.view.crop), self._photos[index]
        screen[:] = cover(read_photo(photo).astype(np.float32), shape_of(screen)) / 255
        rng = np.random.default_rng([index, len(self)])
        return Pair(photo.stem, add_shot_noise(self._camera(scene), SIMULATED_SNR_DB, rng), scene)

    def pixel_settings(self) -> PixelSettings:
        return AS_STORED

    @cached_property
    def checksum(self) -> int:
        return checksum_of(self._photos)
