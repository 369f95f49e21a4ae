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
_BLOCKS = 6
"""The set-up goes through its large arrays in parts, to keep a small board's memory free."""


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
            synthesis[psf, field] = (modes / noise).T @ crossed / level
    return {"variances": variances, "analysis": analysis, "synthesis": synthesis}


def _covariances(transfer: Floats, band: Shape) -> Iterator[tuple[NDArray[np.float64], Floats]]:
    """For each field: of the measurement's cosines with themselves, and with the scene's."""
    sensor, grid = _model_sizes(band)
    (down, vertical), (across, horizontal) = map(_waves, grid)
    cycles = np.hypot(vertical[:, None], horizontal) * sqrt(sensor[0] * sensor[1])
    prior = (cycles**2 + 9) ** -0.9
    prior[0, 0] = 2 * prior[0, 0] + prior.sum()  # light is positive, so the mean level is large
    amplitudes = np.sqrt(prior, dtype=np.float32)

    # How much each of the measurement's cosines sees of each place in the scene.
    rows, columns = map(cosines, sensor, band)
    adjoint, seen_by = fourier.conjugate(transfer), np.empty((prod(band), *grid), np.float32)
    for plane, (row, column) in zip(seen_by, product(rows, columns), strict=True):
        pattern = fourier.spectrum(fourier.on_grid(np.outer(row, column), grid))
        plane[:] = fourier.plane_from(fourier.multiply(pattern, adjoint))

    # An envelope is a constant plus a product of two profiles, so each axis can be done alone.
    loadings = np.empty((len(seen_by), *prior.shape), np.float32)
    for half_width, edge, beyond in _FIELDS:
        lit = [_lit(*sizes, half_width, edge) for sizes in zip(sensor, grid, strict=True)]
        parts = (beyond * down, across), ((1 - beyond) * down * lit[0], across * lit[1])
        envelope = beyond + (1 - beyond) * np.outer(*lit)
        crossed = np.zeros((len(seen_by), *band), np.float32)
        for block in np.array_split(np.arange(len(seen_by)), _BLOCKS):
            loadings[block] = drawn = down @ (seen_by[block] * envelope) @ across.T * amplitudes
            drawn *= amplitudes
            for left, right in parts:
                crossed[block] += (
                    rows @ left[:, : sensor[0]].T @ drawn @ (right[:, : sensor[1]] @ columns.T)
                )
        seen = np.zeros((len(seen_by), len(seen_by)))
        for waves in np.array_split(loadings.reshape(len(seen_by), -1), _BLOCKS, axis=1):
            precise = waves.astype(np.float64)  # the smallest variances need it
            seen += precise @ precise.T
        yield seen, crossed.reshape(seen.shape)


def _waves(size: int) -> tuple[Floats, NDArray[np.float64]]:
    """The cosine and sine waves that a side resolves, at equal energy, and their frequencies."""
    frequencies = np.fft.fftfreq(size)
    frequencies = frequencies[np.abs(frequencies) < 0.33]
    waves = np.cos(2 * np.pi * np.outer(frequencies, np.arange(size)) - np.pi / 4)
    return waves.astype(np.float32), frequencies


def _lit(side: int, size: int, half_width: float, edge: int) -> Floats:
    """The field's light along one axis of the grid, in whose corner the sensor lies."""
    from_middle = ((np.arange(size) - (side - 1) / 2 + size / 2) % size - size / 2) / side
    return np.asarray(1 / (1 + np.abs(from_middle / half_width) ** edge), np.float32)


def _noise_shape(band: Shape) -> NDArray[np.float64]:
    """White noise, and as much again in smooth errors such as vignetting and stray light."""
    cycles = np.hypot(*np.indices(band)).ravel() / 2
    smooth = (1 + (cycles / 1.5) ** 2) ** -1.5
    return np.asarray(np.sqrt(1 + 4 * smooth / smooth.mean()))
