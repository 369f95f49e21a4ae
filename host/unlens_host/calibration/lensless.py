"""A lensless camera's PSF, and where each point of the monitor lies in its reconstructions.

A dot that moves on the monitor moves the PSF on the sensor, and moves in a reconstruction by just
as much. So alignment needs no reconstruction, and is as good for a diffuser as for lenslets.
"""

import cv2
import numpy as np

from unlens.arrays import Image
from unlens.datasets.geometry import Points, project
from unlens_host.calibration.bench import Bench
from unlens_host.calibration.locate import CalibrationError, Pattern, grey
from unlens_host.calibration.patterns import Box
from unlens_host.calibration.placement import Aim

_DOT_SIDES = 1, 3, 5, 7, 11, 15, 21
_PSF_FRAMES = 8
_CLEAR_PEAK, _FAINT_PEAK = 40, 8
"""A PSF's peak over the noise of one frame."""
_LEAST_LIKENESS = 0.1
_FITTED = [(x, y) for y in (0.06, 0.5, 0.94) for x in (0.06, 0.5, 0.94)]
_HELD_OUT = [(0.25, 0.15), (0.85, 0.25), (0.75, 0.85), (0.15, 0.75)]


class DotSurvey:
    """Of one camera, with the smallest dot that it sees clearly."""

    def __init__(self, bench: Bench, centre: Points) -> None:
        self._bench, (self._name,) = bench, bench.names
        self._station = bench.rig.stations[self._name]
        for self.side in _DOT_SIDES:
            dot = self._dot(centre)
            bench.expose_for([dot.filled()], 0.75, quantile=1)
            bench.take_darks()
            noise = float(grey(self._light(None)).std())
            clarity = float(grey(self._light(dot)).max()) / max(noise, 1e-6)
            if clarity >= _CLEAR_PEAK:
                break
        if clarity < _FAINT_PEAK:
            raise CalibrationError(
                f"Camera {self._name} cannot see a dot on the monitor.",
                hint="Turn the monitor's brightness up, and keep other light out.",
            )
        self.dot, self.centre = dot, dot.centre
        bench.take_darks(_PSF_FRAMES)
        self.psf: Image = self._light(dot, _PSF_FRAMES)
        self._pattern, self._exposure = Pattern(self.psf), self._station.exposure

    def aim(self) -> Aim:
        step = self._bench.monitor[0] // 16
        inwards = np.where(self.centre < np.array(self._bench.monitor[::-1]) / 2, step, -step)
        dots, seen = self._visit(self.centre + np.diag(inwards))
        if np.isnan(seen).any():
            raise self._not_a_psf()
        origin = self._origin()
        return Aim(self.centre, origin, np.linalg.solve(dots - self.centre, seen - origin).T)

    def fit(self, box: Box) -> tuple[Points, float]:
        """The homography from the picture to the view, and its error on dots that it never saw."""
        dots, seen = self._visit(project(box.from_unit, _FITTED + _HELD_OUT))
        units, found = project(np.linalg.inv(box.from_unit), dots), ~np.isnan(seen[:, 0])
        held_out = np.arange(len(dots)) >= len(_FITTED)
        if (found & ~held_out).sum() < 6 or not (found & held_out).any():
            raise self._not_a_psf()
        trial = fit_homography(units[found & ~held_out], seen[found & ~held_out])
        misses = project(trial, units[found & held_out]) - seen[found & held_out]
        return fit_homography(units[found], seen[found]), rms_length(misses)

    def _visit(self, places: Points) -> tuple[Points, Points]:
        self._station.configure(self._exposure)
        dots = [self._dot(place) for place in places]
        matches = [self._pattern.find(self._light(dot)) for dot in dots]
        shifts = [m.shift if m.likeness > _LEAST_LIKENESS else [np.nan] * 2 for m in matches]
        return np.array([dot.centre for dot in dots]), self._origin() + np.array(shifts)

    def _origin(self) -> Points:
        """Where a reconstruction puts the point whose picture is the PSF."""
        return np.array([side // 2 for side in self.psf.shape[1::-1]], float)

    def _dot(self, centre: Points) -> Box:
        return Box.around(centre, (self.side, self.side), self._bench.monitor)

    def _light(self, dot: Box | None, frames: int = 1) -> Image:
        return self._bench.light([dot.filled()] if dot else [], frames)[self._name]

    def _not_a_psf(self) -> CalibrationError:
        return CalibrationError(
            f"The pattern of a dot does not move with the dot on camera {self._name}.",
            hint="Check that it sees its copy of the picture, and that its mask is in focus.",
        )


def fit_homography(sources: Points, targets: Points) -> Points:
    homography = cv2.findHomography(sources, targets)[0]
    if homography is None or np.linalg.matrix_rank(homography) < 3:
        raise CalibrationError("The patterns that the cameras saw fit no view of a flat monitor.")
    return np.asarray(homography)


def rms_length(vectors: Points) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=-1))))
