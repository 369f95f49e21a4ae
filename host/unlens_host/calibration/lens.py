"""The lens camera's distortion, and where the picture lies in its corrected view."""

from typing import NamedTuple

import numpy as np

from unlens.arrays import Shape
from unlens.datasets.geometry import Lens, Points, as_matrix, magnification, project
from unlens_host.calibration.bench import Bench
from unlens_host.calibration.lensless import fit_homography, rms_length
from unlens_host.calibration.locate import CalibrationError, centroid, spot_centres
from unlens_host.calibration.patterns import Box, circle_grid

_CORNERS = [(0.15, 0.15), (0.85, 0.15), (0.85, 0.85), (0.15, 0.85)]
_GRIDS = [(False, 0.0), (False, 1.0), (True, 0.0), (True, 1.0)]
_HELD_OUT_GRID = False, 0.5
# One flat target cannot tell the centre of distortion from a tilt, and does not need to. These
# weights pick the tamest of the equally good answers: centre x and y, k1, k2, p1, p2, k3.
_TAMENESS = np.array([1, 1, 0.01, 0.003, 1, 1, 0.003])


class LensFit(NamedTuple):
    lens: Lens
    homography: Points
    """From the picture to the undistorted view."""
    error_px: float


def calibrate_lens(bench: Bench, box: Box) -> LensFit:
    """The camera must be exposed for a white picture."""
    (name,) = bench.names
    bench.take_darks()
    side = box.height // 12
    marks = [Box.around(p, (side, side), bench.monitor) for p in project(box.from_unit, _CORNERS)]
    seen = [centroid(bench.light([mark.filled()])[name]) for mark in marks]
    # Known corners tell each circle from its neighbours, mirrored or not; the grid alone cannot.
    rough = fit_homography(np.array([mark.centre for mark in marks]), np.array(seen))

    def find_circles(upright: bool, slide: float) -> Points:
        screen, centres, clear_radius = circle_grid(box, upright, slide)
        radius = 0.9 * clear_radius * magnification(rough, box.centre)
        found = spot_centres(bench.light(screen)[name], project(rough, centres), radius)
        if np.isnan(found[:, 0]).mean() > 0.25:
            raise CalibrationError(
                f"Camera {name} does not see the whole grid of circles.",
                hint="Focus it, and check that its copy of the picture lies inside its view.",
            )
        pairs = np.hstack([project(np.linalg.inv(box.from_unit), centres), found])
        return np.asarray(pairs[~np.isnan(found[:, 0])])

    pairs = np.vstack([find_circles(*grid) for grid in _GRIDS])
    lens, homography = fit_lens(pairs[:, :2], pairs[:, 2:], bench.rig.stations[name].view_shape)
    unseen = find_circles(*_HELD_OUT_GRID)
    misses = lens.distort(project(homography, unseen[:, :2])) - unseen[:, 2:]
    return LensFit(lens, homography, rms_length(misses))


def fit_lens(units: Points, seen: Points, shape: Shape) -> tuple[Lens, Points]:
    from scipy.optimize import least_squares

    focal, middle = float(max(shape)), (np.array(shape[::-1]) - 1) / 2

    def unpack(values: Points) -> tuple[Lens, Points]:
        x, y = middle + focal * values[8:10]
        matrix = as_matrix(np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]))
        lens = Lens(
            shape=shape,
            camera_matrix=matrix,
            coefficients=tuple(values[10:]),
            undistorted_matrix=matrix,
        )
        return lens, np.append(values[:8], 1).reshape(3, 3)

    def misses(values: Points) -> Points:
        lens, homography = unpack(values)
        misses = lens.distort(project(homography, units)) - seen
        return np.concatenate([misses.ravel(), _TAMENESS * values[8:]])

    start = np.concatenate([fit_homography(units, seen).ravel()[:8], np.zeros(7)])
    return unpack(least_squares(misses, start, x_scale="jac", loss="soft_l1", f_scale=0.2).x)
