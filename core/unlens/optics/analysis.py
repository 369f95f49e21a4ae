"""Everything that is measured of one mask or PSF."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unlens.arrays import Floats, Image, describe, shape_of
from unlens.errors import InputError, naming
from unlens.imaging.resize import fit_within, resize
from unlens.optics.information import fit_camera
from unlens.optics.mask import Mask
from unlens.optics.propagate import GREEN_NM, light_on_sensor
from unlens.optics.quality import radial_mtf, side_lobe
from unlens.progress import Progress, ignore_progress

READ_NOISES = (1, 2, 3, 5, 7, 10, 15, 20)
BIT_DEPTHS = tuple(range(4, 13))
DISTANCE_ERRORS = (-0.3, -0.2, -0.15, -0.1, -0.05, -0.02, 0, 0.02, 0.05, 0.1, 0.2, 0.3)
MIN_SIDE, MAX_ASPECT = 32, 4
MEAN_MTF_CYCLES = 75
"""A fixed band, so that PSFs of different sizes compare. A picture 150 pixels high holds it all."""
_JUDGED_PIXELS = 200_000


@dataclass(frozen=True)
class Tolerance:
    """How sharp the PSF is with the mask at other distances, each calibrated afresh."""

    nominal_mm: float
    distances_mm: list[float]
    mean_mtf: list[float]

    @property
    def range_mm(self) -> tuple[float, float]:
        """Where it keeps half of its sharpness at the nominal distance, among those tried."""
        distances = np.linspace(self.distances_mm[0], self.distances_mm[-1], 1201)
        curve = np.interp(distances, self.distances_mm, self.mean_mtf)
        blurred = distances[curve < np.interp(self.nominal_mm, distances, curve) / 2]
        nearest = blurred[blurred < self.nominal_mm].max(initial=distances[0])
        furthest = blurred[blurred > self.nominal_mm].min(initial=distances[-1])
        return round(float(nearest), 2), round(float(furthest), 2)


@dataclass(frozen=True, eq=False)
class Analysis:
    name: str
    psf: Floats
    """Grey, summing to 1, and no larger than the pictures that models make."""
    mtf: list[float]
    side_lobe: float
    information_bits: float
    bits_by_read_noise: dict[int, float]
    bits_by_bit_depth: dict[int, float]
    throughput: float | None = None
    tolerance: Tolerance | None = None

    @property
    def mean_mtf(self) -> float:
        return _mean_mtf(self.mtf)

    def summary(self) -> dict[str, object]:
        """What `--json` prints."""
        tolerance = self.tolerance
        return {
            **{name: value for name, value in vars(self).items() if name != "psf"},
            "mean_mtf": self.mean_mtf,
            "tolerance": tolerance and {**vars(tolerance), "range_mm": tolerance.range_mm},
        }


def analyse_all(
    subjects: Sequence[tuple[str, Mask | Image]],
    scenes: Floats,
    progress: Progress = ignore_progress,
) -> list[Analysis]:
    """Masks, and PSFs whose masks are unknown, each with its name."""
    for name, subject in subjects:
        if not isinstance(subject, Mask):
            with naming(name):
                _check_size(subject)
    analyses: list[Analysis] = []

    def report(done: float, total: float) -> None:
        progress(len(analyses) + done / total, len(subjects))

    for name, subject in subjects:
        with naming(name):
            analyses.append(
                _analyse_mask(name, subject, scenes, report)
                if isinstance(subject, Mask)
                else _analyse_psf(name, subject.mean(axis=2), scenes, report)
            )
    return analyses


def _analyse_psf(name: str, psf: Floats, scenes: Floats, progress: Progress) -> Analysis:
    small = resize(psf, fit_within(shape_of(psf), _JUDGED_PIXELS))
    model = fit_camera(psf, scenes, progress)
    return Analysis(
        name,
        small / small.sum(),
        radial_mtf(psf).tolist(),
        side_lobe(small),
        model.bits(),
        {noise: model.bits(noise) for noise in READ_NOISES},
        {depth: model.bits(bit_depth=depth) for depth in BIT_DEPTHS},
    )


def _analyse_mask(name: str, mask: Mask, scenes: Floats, progress: Progress) -> Analysis:
    distances = [round(mask.distance_mm * (1 + error), 4) for error in DISTANCE_ERRORS]
    psfs: list[Floats] = []
    for distance in distances:
        progress(len(psfs), len(distances) + 1)
        moved = replace(mask, distance_mm=distance)
        psfs.append(light_on_sensor(moved, GREEN_NM, mask.sensor.working_shape))
    sharpness = [_mean_mtf(radial_mtf(psf).tolist()) for psf in psfs]
    # On finer pixels, so that the MTF does not depend on where in a pixel a spot happens to fall.
    rows, columns = mask.sensor.working_shape
    psf = light_on_sensor(mask, GREEN_NM, (2 * rows, 2 * columns))
    analysis = _analyse_psf(name, psf, scenes, ignore_progress)
    return replace(
        analysis,
        mtf=analysis.mtf[: rows // 2 + 1],
        throughput=float(psf.sum()),
        tolerance=Tolerance(mask.distance_mm, distances, sharpness),
    )


def _mean_mtf(mtf: list[float]) -> float:
    return float(np.mean(mtf[1 : MEAN_MTF_CYCLES + 1]))


def _check_size(psf: Image) -> None:
    short, long = sorted(shape_of(psf))
    if short < MIN_SIDE or long > MAX_ASPECT * short:
        raise InputError(
            f"A PSF of {describe(shape_of(psf))} is too small or too narrow to analyse.",
            hint=f"Give the sensor's whole frame, at least {MIN_SIDE} pixels each way.",
        )
