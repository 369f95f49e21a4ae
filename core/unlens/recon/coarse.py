"""The coarse part of a scene, inferred exactly despite the sensor's crop.

A Fourier filter must guess the light that missed the sensor, and its error is mostly coarse. A few
hundred cosines describe that part of the scene: few enough for the best linear estimate to be a
matrix. It has a closed form for a Gaussian scene with a 1/f spectrum, seen through the cropped
convolution. How much of the field the scene fills and how well the camera fits its PSF are
unknown, so each measurement weighs a few guesses at both by their likelihood.
"""

from collections.abc import Iterator
from itertools import product
from math import prod, sqrt

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats, Image, Shape, shape_of
from unlens.cache import cached
from unlens.imaging import fourier
from unlens.imaging.cosines import coarse_band, cosines

_COEFFICIENTS = 480
_FIELDS = ((0.13, 6, 0.02), (0.28, 6, 0.03), (0.48, 6, 0.04), (0.5, 200, 0.005), (0.7, 6, 0.5))
"""Guesses at the lit field: its half-width in frames, its edge's steepness, the light beyond."""
_NOISE_LEVELS = (10 ** np.arange(-7, -1, 0.5)).astype(np.float32)
"""Guesses at the variance of noise and model error, relative to the measurement's."""
_CONFIDENCE = 16
"""Far below the likelihood's own, so that a live picture glides from one guess to the next."""
_METHOD_VERSION = b"1"
_AT_ONCE = 8
"""The set-up takes this many cosines at a time, which stay in the processor's cache."""


class CoarseEstimate:
    def __init__(self, psf: Image) -> None:
        shape = shape_of(psf)
        self._band = coarse_band(shape, _COEFFICIENTS)
        self._down, self._across = map(cosines, shape, self._band)
        self._trust = np.outer(*map(_taper, self._band))
        transfers = _distinct([_coarse_transfer(plane, self._band) for plane in cv2.split(psf)])
        key = _METHOD_VERSION + repr(self._band).encode() + np.stack(transfers).tobytes()
        solved = cached(key, lambda: _solve_all(transfers, self._band))
        self._analysis, self._synthesis = solved["analysis"], solved["synthesis"]
        self._signal = solved["variances"][:, :, None, :]
        total = self._signal + _NOISE_LEVELS[:, None]
        self._precision, self._log_volume = 1 / total, np.log(total).mean(axis=(0, 3))

    def correction(self, measurement: Floats, picture: Floats, strength: float) -> Floats:
        """What to add to `picture` to replace its coarse part. All are stacks of three planes."""
        psfs, fields, count, _ = self._analysis.shape
        seen = self._project(measurement).reshape(psfs, 1, -1, count)
        scale = float(np.abs(seen).max()) or 1.0
        modes = _row_by_row(seen / scale, self._analysis)
        energy = np.square(modes).sum(axis=2)[..., None]
        misfit = np.log((self._precision @ energy).sum(axis=(0, 3)) + 1e-30) + self._log_volume
        weights = np.exp(-_CONFIDENCE * (misfit - misfit.min()))
        weights /= weights.sum()

        scene = np.zeros((psfs, 3 // psfs, count), np.float32)
        for field in range(fields):
            if weights[field].sum() > 1e-3:
                gains = weights[field] @ (
                    1 / (self._signal[:, field] + strength * _NOISE_LEVELS[:, None])
                )
                scene += _row_by_row(modes[:, field] * gains[:, None], self._synthesis[:, field])
        error = scale * scene.reshape(3, *self._band) - self._project(picture)
        return np.asarray(self._down.T @ ((self._trust * error) @ self._across), np.float32)

    def _project(self, planes: Floats) -> Floats:
        coefficients: Floats = (self._down @ planes) @ self._across.T
        return coefficients


def _row_by_row(rows: Floats, matrices: Floats) -> Floats:
    """`rows @ matrices`. For three rows it is twice as quick, since BLAS then copies no matrix."""
    each: Floats = rows[..., None, :] @ matrices[..., None, :, :]
    return each[..., 0, :]


def _taper(count: int) -> Floats:
    """Hand over gradually to the Fourier filter: a hard cut would ring."""
    return np.clip(3 * (1 - np.arange(count) / count), 0, 1).astype(np.float32)


def _model_sizes(band: Shape) -> tuple[Shape, Shape]:
    """A small sensor that still resolves the band, and the scene around it."""
    sensor = 2 * band[0], 2 * band[1]
    return sensor, (cv2.getOptimalDFTSize(2 * sensor[0]), cv2.getOptimalDFTSize(2 * sensor[1]))


def _coarse_transfer(plane: Floats, band: Shape) -> Floats:
    """The PSF's spectrum on the small grid. Resizing the PSF would blur and shift it."""
    sensor, grid = _model_sizes(band)
    down, across = (
        np.exp(-2j * np.pi * np.outer(np.fft.fftfreq(size), np.arange(n) - n // 2) * small / n)
        for n, small, size in zip(plane.shape, sensor, grid, strict=True)
    )
    rows = down.real.astype(np.float32) @ plane + 1j * (down.imag.astype(np.float32) @ plane)
    return fourier.spectrum(np.fft.ifft2(rows @ across.T).real.astype(np.float32))


def _distinct(transfers: list[Floats]) -> list[Floats]:
    """Most masks treat all colours nearly alike, and one matrix is three times as quick."""
    mean = np.mean(transfers, axis=0)
    frequency = np.hypot(*fourier.frequencies(shape_of(mean)))
    weight = frequency * (frequency < 0.2)
    difference = max(np.linalg.norm((transfer - mean) * weight) for transfer in transfers)
    same_gain = np.allclose([transfer[0, 0] for transfer in transfers], 1, atol=0.01)
    return [mean] if same_gain and difference <= 0.2 * np.linalg.norm(mean * weight) else transfers


def _solve_all(transfers: list[Floats], band: Shape) -> dict[str, Floats]:
    count, cases = band[0] * band[1], (len(transfers), len(_FIELDS))
    variances = np.empty((*cases, count), np.float32)
    analysis, synthesis = np.empty((2, *cases, count, count), np.float32)
    noise = _noise_shape(band)[:, None]
    for psf, transfer in enumerate(transfers):
        for field, (seen, crossed) in enumerate(_covariances(transfer, band)):
            # The measurement's independent modes, and the scene that each of them implies.
            level = np.trace(seen) / (4 * count)
            strengths, modes = np.linalg.eigh(seen / (level * noise * noise.T))
            variances[psf, field], analysis[psf, field] = np.maximum(strengths, 0), modes / noise
            synthesis[psf, field] = analysis[psf, field].T @ crossed / np.float32(level)
    return {"variances": variances, "analysis": analysis, "synthesis": synthesis}


def _covariances(transfer: Floats, band: Shape) -> Iterator[tuple[NDArray[np.float64], Floats]]:
    """For each field: of the measurement's cosines with themselves, and with the scene's.

    A scene is a sum of independent waves, dimmed outside the field.
    """
    sensor, grid = _model_sizes(band)
    (down, vertical), (across, horizontal) = map(_waves, grid)
    amplitudes = _amplitudes(np.hypot(vertical[:, None], horizontal) * sqrt(prod(sensor)))
    rows, columns = map(cosines, sensor, band)
    sights, on_sensor = _sights(transfer, rows, columns), np.s_[: sensor[0], : sensor[1]]
    loadings = np.empty((len(sights), *amplitudes.shape), np.float32)
    for field in _FIELDS:
        light, crossed = _light(sensor, grid, *field), np.empty((len(sights), *band), np.float32)
        for start in range(0, len(sights), _AT_ONCE):
            part = np.s_[start : start + _AT_ONCE]
            loadings[part] = _sandwich(down, sights[part] * light, across) * amplitudes
            scenes = _sandwich(
                down.T[: sensor[0]], loadings[part] * amplitudes, across.T[: sensor[1]]
            )
            crossed[part] = _sandwich(rows, scenes * light[on_sensor], columns)
        yield _gram(loadings.reshape(len(sights), -1)), crossed.reshape(len(sights), -1)


def _sights(transfer: Floats, rows: Floats, columns: Floats) -> Floats:
    """How much each of the measurement's cosines sees of each place in the scene."""
    adjoint = fourier.conjugate(transfer) / np.float32(transfer.size)
    sights = np.zeros((len(rows) * len(columns), *transfer.shape), np.float32)
    for plane, (row, column) in zip(sights, product(rows, columns), strict=True):
        plane[: len(row), : len(column)] = np.outer(row, column)
        fourier.multiply(fourier.spectrum(plane, len(row), out=plane), adjoint, out=plane)
        fourier.plane_from(plane, out=plane, divided=True)
    return sights


def _sandwich(down: Floats, planes: Floats, across: Floats) -> Floats:
    """`down @ planes @ across.T`, with the second product as one large call."""
    shorter = down @ planes
    result: Floats = shorter.reshape(-1, planes.shape[-1]) @ across.T
    return result.reshape(*shorter.shape[:-1], -1)


def _gram(loadings: Floats) -> NDArray[np.float64]:
    """In single precision, the first and strongest waves would drown the weakest modes."""
    strong, weak = np.hsplit(loadings, [loadings.shape[1] // 6])
    precise = strong.astype(np.float64)
    return np.asarray(precise @ precise.T + weak @ weak.T)


def _waves(size: int) -> tuple[Floats, NDArray[np.float64]]:
    """The cosine and sine waves that a side resolves, slowest first, and their frequencies."""
    frequencies = np.array(sorted((f for f in np.fft.fftfreq(size) if abs(f) < 0.33), key=abs))
    waves = np.cos(2 * np.pi * np.outer(frequencies, np.arange(size)) - np.pi / 4)
    return waves.astype(np.float32), frequencies


def _amplitudes(cycles: NDArray[np.float64]) -> Floats:
    power = (cycles**2 + 9) ** -0.9
    power[0, 0] = 2 * power[0, 0] + power.sum()  # light is positive, so the mean level is large
    return np.asarray(np.sqrt(power), np.float32)


def _light(sensor: Shape, grid: Shape, half_width: float, edge: int, beyond: float) -> Floats:
    """How brightly each place is lit, on the grid in whose corner the sensor lies."""
    profiles = []
    for side, size in zip(sensor, grid, strict=True):
        from_middle = ((np.arange(size) - (side - 1) / 2 + size / 2) % size - size / 2) / side
        profiles.append(1 / (1 + np.abs(from_middle / half_width) ** edge))
    light = beyond + (1 - beyond) * np.outer(*profiles)
    return np.asarray(light, np.float32)


def _noise_shape(band: Shape) -> NDArray[np.float64]:
    """White noise, and as much again in smooth errors such as vignetting and stray light."""
    cycles = np.hypot(*np.indices(band)).ravel() / 2
    smooth = (1 + (cycles / 1.5) ** 2) ** -1.5
    return np.asarray(np.sqrt(1 + 4 * smooth / smooth.mean()))
