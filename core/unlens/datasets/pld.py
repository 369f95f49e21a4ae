"""The Parallel Lensless Dataset before its targets are aligned, and its calibration files."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from unlens.arrays import Shape
from unlens.datasets.folders import find_psf, pair_by_id
from unlens.datasets.geometry import (
    Alignment,
    Lens,
    as_matrix,
    corners,
    inner_box,
    project,
    rescaling,
)
from unlens.datasets.listing import Listing
from unlens.datasets.torch_file import MAX_BYTES, read_matrix, unzipped
from unlens.errors import InputError, blaming_the_file, naming
from unlens.files import read_at_most
from unlens.formats import parse
from unlens.imaging.decode import decode_npy
from unlens.imaging.view import Crop, View

SENSOR, VIEW = (1200, 1920), (300, 480)
TRUTH = "lens"

_RAW = {"rml": "rml", "diffuser": "diffuser", TRUTH: "ground_truth"}
_SHRUNK = {"rml": "4x_rml", "diffuser": "4x_diffuser", TRUTH: "4x_undistorted_ground_truth"}
_TAGS = {"rml": "RML", "diffuser": "DC"}


class Release(NamedTuple):
    lens_file: str
    homography_files: dict[str, Shape]
    """The best first, each with the size that it was fitted at."""
    scored: Crop
    """In the ground truth's view."""


RELEASES = {
    "awb": Release(
        "datasetAWB_calibration.npz",
        {
            "{}2GT_homography_x4_color_detached.npy": VIEW,
            "{}2GT_homography_x8_color_detached.npy": (150, 240),
            "GT2{}_homography_x8_color_detached.npy": (150, 240),
        },
        (52, 253, 130, 331),
    ),
    "2026": Release(
        "dataset100k26_calibration.npz",
        {"GT2{}_homography_4x_2026_detached_numpy.npy": VIEW},
        (52, 266, 129, 343),
    ),
}


def list_unaligned(folder: Path) -> Listing | None:
    """A capture run, or the 4× files whose ground truth is undistorted but not yet warped."""
    for layout in _RAW, _SHRUNK:
        present = {name: folder / sub for name, sub in layout.items() if (folder / sub).is_dir()}
        if TRUTH in present and len(present) > 1:
            listing = pair_by_id(present, folder)
            found = {name: find_psf(folder, name) for name in _TAGS if name in present}
            listing.psfs = {name: path for name, path in found.items() if path}
            return listing
    return None


def is_raw_run(folder: Path) -> bool:
    return (folder / _RAW[TRUTH]).is_dir()


def read_alignment(
    camera: str, release: str, folders: list[Path], *, is_raw: bool
) -> tuple[Alignment, View]:
    """From the authors' files, in the first of `folders` that has them."""
    files = RELEASES[release]
    names = {name.format(_TAGS[camera]): size for name, size in files.homography_files.items()}
    path = _find(list(names), folders, release)
    matrix = read_matrix(path)
    if path.name.startswith("GT2"):
        matrix = np.linalg.inv(matrix)
    matrix = rescaling(names[path.name], VIEW) @ matrix @ rescaling(VIEW, names[path.name])
    lens = read_lens(_find([files.lens_file], folders, release)) if is_raw else None
    top, bottom, left, right = files.scored
    scored = corners((bottom - top, right - left)) + np.array([left, top])
    return (
        Alignment(
            shape=VIEW, truth_shape=VIEW, homography=as_matrix(matrix), lens=lens, mirror=is_raw
        ),
        View(crop=inner_box(project(np.linalg.inv(matrix), scored), VIEW)),
    )


def read_lens(path: Path) -> Lens:
    with naming(path):
        data = read_at_most(path, MAX_BYTES)
        with blaming_the_file("The file has no camera_matrix and dist_coeffs"):
            members, size = unzipped(data), SENSOR[::-1]
            matrix = decode_npy(members["camera_matrix.npy"])
            coefficients = decode_npy(members["dist_coeffs.npy"]).ravel()
            undistorted = cv2.getOptimalNewCameraMatrix(matrix, coefficients, size, 0, size)[0]
            matrices = {
                "camera_matrix": as_matrix(matrix),
                "undistorted_matrix": as_matrix(undistorted),
            }
        return parse(Lens, matrices | {"shape": SENSOR, "coefficients": coefficients.tolist()})


def _find(names: list[str], folders: list[Path], release: str) -> Path:
    paths = (folder / name for name in names for folder in folders)
    if path := next(filter(Path.is_file, paths), None):
        return path
    raise InputError(
        f"The {release} release of PLD needs {names[0]}, which is not in {folders[0]}.",
        hint="Name its folder with --calibration. The other release's files would misalign it.",
    )
