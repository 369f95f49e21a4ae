"""Where a pixel of a lensless view lies in the ground truth.

Points are (x, y), with pixel centres on whole numbers.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import AfterValidator, PositiveInt

from unlens.arrays import Shape, describe
from unlens.errors import InputError
from unlens.formats import Record
from unlens.imaging.decode import check_size
from unlens.imaging.resize import same_frame
from unlens.imaging.view import Crop, View

Points = NDArray[np.floating[Any]]
Row = tuple[float, float, float]


def _within_limit(shape: Shape) -> Shape:
    check_size(shape)
    return shape


def _invertible(matrix: tuple[Row, Row, Row]) -> tuple[Row, Row, Row]:
    if np.linalg.matrix_rank(matrix) < 3:
        raise ValueError("the matrix has no inverse")
    return matrix


Matrix = Annotated[tuple[Row, Row, Row], AfterValidator(_invertible)]
Size = Annotated[tuple[PositiveInt, PositiveInt], AfterValidator(_within_limit)]


def as_matrix(array: ArrayLike) -> Any:
    return tuple(map(tuple, np.asarray(array, float).reshape(3, 3).tolist()))


def project(homography: ArrayLike, points: ArrayLike) -> Points:
    matrix = np.asarray(homography, float)
    mapped = np.asarray(points, float) @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])


def rescaling(old: Shape, new: Shape) -> Points:
    """From a frame's pixels at one size to the same frame's at another."""
    y, x = np.divide(new, old)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def mirroring(shape: Shape) -> Points:
    return np.array([[-1.0, 0, shape[1] - 1], [0, 1, 0], [0, 0, 1]])


def pixel_grid(shape: Shape) -> Points:
    return np.stack(np.meshgrid(np.arange(float(shape[1])), np.arange(float(shape[0]))), axis=-1)


def corners(shape: Shape) -> Points:
    """The outer corners of a frame, clockwise from the top left."""
    height, width = shape
    right, bottom = width - 0.5, height - 0.5
    return np.array([[-0.5, -0.5], [right, -0.5], [right, bottom], [-0.5, bottom]])


def magnification(homography: ArrayLike, at: ArrayLike) -> float:
    origin, *moved = project(homography, np.asarray(at) + np.array([[0, 0], [1, 0], [0, 1]]))
    return float(np.sqrt(abs(np.linalg.det(moved - origin))))


def inner_box(quadrilateral: Points, shape: Shape) -> Crop:
    """The upright box inside a slightly turned quadrilateral, cut to the frame."""
    (left, top), (right, bottom) = np.round(np.sort(quadrilateral, axis=0)[1:3] + 0.5, 6)
    rows = np.clip([np.ceil(top), np.floor(bottom)], 0, shape[0]).astype(int).tolist()
    columns = np.clip([np.ceil(left), np.floor(right)], 0, shape[1]).astype(int).tolist()
    return rows[0], rows[1], columns[0], columns[1]


def rescaled_view(view: View, old: Shape, new: Shape) -> View:
    if view.crop is None:
        return view
    crop = np.rint(np.multiply(view.crop, np.repeat(np.divide(new, old), 2))).astype(int)
    return view.model_copy(update={"crop": tuple(crop.tolist())})


class Lens(Record):
    """OpenCV's distortion model, for frames of `shape`."""

    shape: Size
    camera_matrix: Matrix
    coefficients: tuple[float, float, float, float, float]
    """k1, k2, p1, p2, k3."""
    undistorted_matrix: Matrix
    """The camera matrix of the corrected picture."""

    def distort(self, points: Points) -> Points:
        rays = project(np.linalg.inv(self.undistorted_matrix), points)
        return project(self.camera_matrix, bend(rays, self.coefficients))


def bend(rays: Points, coefficients: ArrayLike) -> Points:
    k1, k2, p1, p2, k3 = np.asarray(coefficients)
    x, y = rays[..., 0], rays[..., 1]
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    bent_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.stack([bent_x, bent_y], axis=-1)


class Alignment(Record):
    """Maps a lensless view of `shape` to the undistorted, mirrored truth of `truth_shape`."""

    shape: Size
    truth_shape: Size
    homography: Matrix
    lens: Lens | None = None
    mirror: bool = False

    def to_truth(self, points: Points, view: Shape, stored: Shape) -> Points:
        """From pixels of a view of any size to pixels of the truth as stored, at any size."""
        made_for = self.lens.shape if self.lens else self.truth_shape
        for calibrated, given in (self.shape, view), (made_for, stored):
            if not same_frame(calibrated, given):
                raise InputError(
                    f"The alignment was made for frames of {describe(calibrated)}, "
                    f"and no scaling turns those into {describe(given)}.",
                    hint="Use the calibration of the sensor mode that took the frames.",
                )
        matrix = np.array(self.homography) @ rescaling(view, self.shape)
        if self.mirror:
            matrix = mirroring(self.truth_shape) @ matrix
        points = project(rescaling(self.truth_shape, made_for) @ matrix, points)
        if self.lens:
            points = self.lens.distort(points)
        return project(rescaling(made_for, stored), points)
