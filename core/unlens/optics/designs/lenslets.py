"""Masks made of lenses: random and multi-focal, in a regular array, or just one."""

import math
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from unlens.optics.designs.base import Design, Distance, Surface
from unlens.optics.layout import LayoutProblem
from unlens.optics.mask import Doubles, Mask, cell_centres
from unlens.optics.propagate import GREEN_NM, light_on_sensor
from unlens.optics.quality import side_lobe
from unlens.optics.sensors import SENSORS
from unlens.progress import Progress, ignore_progress

PAPER_FOCAL_MM = (13.5, 15.5)
PAPER_IN_FOCUS_MM = 1 / (1 / 16 + 1 / 435)
OVERHANG_MM = 0.4
"""How far the lenslets run on behind the aperture, to allow for the play in a holder."""
RESTARTS, STEPS = 4, 8000

STOCK_LAYOUT = (
    (-0.0951, -0.4356),
    (0.4227, -0.4164),
    (-0.2546, -0.3672),
    (-0.4426, 0.3812),
    (0.4188, 0.2328),
    (0.1495, 0.3885),
    (0.1086, -0.1912),
    (0.4435, -0.2085),
    (-0.4378, -0.4028),
    (0.3273, 0.4256),
    (-0.271, -0.0133),
)
"""Eleven optimised lenslets, as fractions of the aperture, from the shortest focal length up.

The built-in `demo` model is trained on the PSF of this layout, so it must not change.
"""


class Lenses(Surface):
    SCALED: ClassVar[tuple[str, ...]] = (*Design.SCALED, "distance_mm")

    distance_mm: Distance = 16.0

    @property
    def in_focus_mm(self) -> float:
        """The focal length that images the scene on the sensor."""
        return 1 / (1 / self.distance_mm + 1 / self.source_mm)

    def _overlap(self, centres_mm: Doubles, focal_mm: Doubles) -> Mask:
        """Caps of equal height that cut each other, so that no flat gap is left between them."""
        y, x = (cell_centres(count, self.pitch_um / 1000) for count in self.map_shape)
        rows = np.abs(y) <= self.aperture_height_mm / 2 + OVERHANG_MM + self.pitch_um / 250
        columns = np.abs(x) <= self.aperture_width_mm / 2 + OVERHANG_MM + self.pitch_um / 250
        delay_mm = np.full((rows.sum(), columns.sum()), np.inf)
        for (centre_x, centre_y), focal in zip(centres_mm, focal_mm, strict=True):
            radius_squared = (x[columns] - centre_x) ** 2 + (y[rows, None] - centre_y) ** 2
            np.minimum(delay_mm, np.sqrt(radius_squared + focal**2) - focal, out=delay_mm)
        heights_um = np.zeros(self.map_shape)
        sag_um = 1000 * delay_mm / (self.refractive_index - 1)
        heights_um[np.ix_(rows, columns)] = sag_um.max() - sag_um
        return self._relief(heights_um)


class Lens(Lenses):
    """One ideal lens, as the reference for the others."""

    def build(self, progress: Progress = ignore_progress) -> Mask:
        return self._overlap(np.zeros((1, 2)), np.array([self.in_focus_mm]))


class LensletArray(Lenses):
    """A regular array of lenslets, all in focus."""

    lenslets: int = Field(default=12, ge=1, le=400)

    def build(self, progress: Progress = ignore_progress) -> Mask:
        width, height = self.aperture_width_mm, self.aperture_height_mm
        rows = min(max(1, round(math.sqrt(self.lenslets * height / width))), self.lenslets)
        columns = round(self.lenslets / rows)
        x, y = np.meshgrid(
            cell_centres(columns, width / columns), cell_centres(rows, height / rows)
        )
        centres = np.column_stack([x.ravel(), y.ravel()])
        return self._overlap(centres, np.full(len(centres), self.in_focus_mm))


class RandomLenslets(Lenses):
    """Random multi-focal lenslets (RML), after the ConvRML paper."""

    lenslets: int = Field(default=11, ge=2, le=400)
    focal_mm: tuple[Distance, Distance] | None = None
    """The shortest and the longest. By default the paper's, in proportion to the distances."""
    centres_mm: tuple[tuple[float, float], ...] | None = None
    """By default the stock layout for eleven lenslets and seed 0, or else a random one."""

    @model_validator(mode="after")
    def _check_centres(self) -> Self:
        if self.centres_mm is not None and len(self.centres_mm) != self.lenslets:
            raise ValueError(f"{self.lenslets} lenslets need as many centres")
        return self

    @property
    def focal_lengths_mm(self) -> Doubles:
        scaled = np.multiply(PAPER_FOCAL_MM, self.in_focus_mm / PAPER_IN_FOCUS_MM)
        shortest, longest = sorted(self.focal_mm or scaled)
        return np.linspace(shortest, longest, self.lenslets, dtype=np.float64)

    @property
    def problem(self) -> LayoutProblem:
        sensor = SENSORS[self.sensor]
        return LayoutProblem(
            self.aperture_width_mm,
            self.aperture_height_mm,
            self.focal_lengths_mm,
            self.distance_mm,
            self.source_mm,
            pixel_mm=sensor.width_mm / sensor.working_shape[1],
        )

    def build(self, progress: Progress = ignore_progress) -> Mask:
        if self.centres_mm is not None:
            centres = np.array(self.centres_mm)
        elif self.seed == 0 and self.lenslets == len(STOCK_LAYOUT):
            centres = np.array(STOCK_LAYOUT) * (self.aperture_width_mm, self.aperture_height_mm)
        else:
            centres = self.problem.random_layout(np.random.default_rng(self.seed))
        return self._overlap(centres, self.focal_lengths_mm)

    def placed(self, layout: Doubles) -> Self:
        return self.model_copy(update={"centres_mm": tuple(map(tuple, layout.round(4).tolist()))})

    def side_lobe(self) -> float:
        """Of the PSF that wave optics gives in green light."""
        mask = self.build()
        return side_lobe(light_on_sensor(mask, GREEN_NM, mask.sensor.working_shape))

    def optimised(self, progress: Progress = ignore_progress) -> Self:
        """Anneal a few layouts on a quick model of the PSF, and let wave optics pick the best."""
        problem, rng = self.problem, np.random.default_rng(self.seed)
        steps = round(STEPS * min(1, 14 / self.lenslets) ** 2)  # each costs more with more lenslets
        scored = []
        for restart in range(RESTARTS):
            progress(restart, RESTARTS)
            candidate = self.placed(problem.optimise(rng, steps))
            scored.append((candidate.side_lobe(), candidate))
        return min(scored, key=lambda pair: pair[0])[1]
