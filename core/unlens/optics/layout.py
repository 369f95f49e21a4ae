"""Where to put lenslets so that no shifted copy of the PSF looks like the PSF."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unlens.arrays import Floats
from unlens.optics.mask import Doubles, cell_centres
from unlens.optics.propagate import GREEN_NM

MIN_SPACING = 0.6
"""Of the mean pitch. Closer lenslets merge into one."""
MAX_REACH = 1.1
"""Of the mean pitch. It spreads the lenslets over the aperture and keeps the relief shallow."""
MIN_SHARE, MAX_SHARE = 0.5, 2.0
"""Of an equal share of the aperture. Unbounded, the best layout is one lens and some crumbs."""
_LOBES_TRIED = 120


@dataclass(frozen=True)
class LayoutProblem:
    """A quick model of the PSF as Gaussian spots. A layout is an (x, y) in mm for each lenslet."""

    width_mm: float
    height_mm: float
    focal_mm: Doubles
    distance_mm: float
    source_mm: float
    pixel_mm: float

    @property
    def count(self) -> int:
        return len(self.focal_mm)

    @cached_property
    def pitch_mm(self) -> float:
        return math.sqrt(self.width_mm * self.height_mm / self.count)

    def random_layout(self, rng: np.random.Generator) -> Doubles:
        """Uniform positions, but no two closer than the least spacing."""
        layout = np.empty((0, 2))
        spacing = MIN_SPACING * self.pitch_mm
        while len(layout) < self.count:
            point = rng.uniform(-self._limits, self._limits)
            if np.all(np.hypot(*(layout - point).T) >= spacing):
                layout = np.vstack([layout, point])
            else:
                spacing *= 0.9999  # so that a narrow aperture cannot jam
        return rng.permutation(layout)

    def optimise(self, rng: np.random.Generator, steps: int) -> Doubles:
        """Simulated annealing: move one lenslet, or swap two."""
        layout = best = self.random_layout(rng)
        cost = lowest = self._cost(layout)
        for step in range(steps):
            heat = 0.01 ** (step / steps)
            trial = layout.copy()
            one, other = rng.integers(self.count, size=2)
            if rng.random() < 0.1:
                trial[[one, other]] = layout[[other, one]]
            else:
                jump = rng.normal(0, 0.4 * self.pitch_mm * math.sqrt(heat), 2)
                trial[one] = np.clip(layout[one] + jump, -self._limits, self._limits)
            trial_cost = self._cost(trial)
            if trial_cost < cost + 0.05 * heat * rng.exponential():
                layout, cost = trial, trial_cost
                if cost < lowest:
                    best, lowest = layout, cost
        return best

    def cover(self, layout: Doubles) -> tuple[Doubles, float]:
        """Each lenslet's share of the aperture, and how far in mm the furthest one reaches."""
        x, y = self._probes
        scale, centres = self._curvatures, layout.astype(np.float32)
        across, down = (x - centres[:, :1]) ** 2 * scale, (y - centres[:, 1:]) ** 2 * scale
        depths = down[:, :, None] + across[:, None]
        highest = depths.min(axis=0)
        owned = np.array([np.count_nonzero(mine) for mine in depths == highest])
        return owned / highest.size, math.sqrt(highest.max())

    def side_lobe(self, layout: Doubles, shares: Doubles) -> float:
        """The highest peak of the autocorrelation away from its centre, which is 1."""
        area = np.maximum(shares, 1e-4) * (self.width_mm * self.height_mm)
        diffraction = (0.45 * GREEN_NM / 1e6 * self.distance_mm) ** 2 / area
        variance = diffraction + self._defocus * area + self.pixel_mm**2 / 12
        first, second = self._pairs
        shifts = self._between(layout * (self.distance_mm / self.focal_mm[:, None]))
        widths = variance[first] + variance[second]
        peaks = shares[first] * shares[second] / widths
        # A pair's lobe lies at its shift and at the opposite one.
        lengths, likeliest = np.square(shifts) @ (0.5, 0.5), peaks.argsort()[-_LOBES_TRIED:]
        closeness = np.abs(shifts[likeliest] @ shifts.T) - lengths - lengths[likeliest, None]
        lobes = np.exp(np.maximum(closeness / widths, -30)) @ peaks
        return float(2 * lobes.max() / (shares @ (shares / variance)))

    def _cost(self, layout: Doubles) -> float:
        shares, reach_mm = self.cover(layout)
        spacing = np.hypot(*self._between(layout).T) / self.pitch_mm
        crowding = np.maximum(MIN_SPACING - spacing, 0).sum()
        relative = shares * self.count
        unfairness = np.maximum(np.maximum(MIN_SHARE - relative, relative - MAX_SHARE), 0).sum()
        overreach = max(reach_mm / self.pitch_mm - MAX_REACH, 0)
        faults = float(crowding + unfairness + overreach)
        return math.log(self.side_lobe(layout, shares)) + 3 * faults

    def _between(self, points: Doubles) -> Doubles:
        first, second = self._pairs
        return points.take(first, axis=0) - points.take(second, axis=0)

    @cached_property
    def _curvatures(self) -> Floats:
        return np.asarray(self.focal_mm.mean() / self.focal_mm[:, None], np.float32)

    @cached_property
    def _defocus(self) -> Doubles:
        """The variance that it adds to each spot, for each mm² of lenslet."""
        blur = 1 + self.distance_mm / self.source_mm - self.distance_mm / self.focal_mm
        return (0.29 * blur) ** 2

    @cached_property
    def _limits(self) -> Doubles:
        """Centres keep away from the aperture's edge, which would cut their lenslets in half."""
        half = np.array([self.width_mm, self.height_mm]) / 2
        limits: Doubles = np.maximum(half - 0.2 * self.pitch_mm, half / 2)
        return limits

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.count, 1)

    @cached_property
    def _probes(self) -> tuple[Floats, Floats]:
        count = round(14 * math.sqrt(self.count))
        unit = cell_centres(count, 1 / count).astype(np.float32)
        return unit * self.width_mm, unit * self.height_mm
