"""One-pass deconvolution that allows for the sensor's crop, and needs no tuning."""

from math import sqrt

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats, Image, shape_of
from unlens.errors import InputError
from unlens.imaging import fourier
from unlens.imaging.planes import image_of, planes_of
from unlens.imaging.psf import as_psf, mixing
from unlens.recon.base import checked
from unlens.recon.coarse import CoarseEstimate
from unlens.recon.extension import Extension

_SIGNAL_BAND = 7, 22
"""Cycles a frame at which every usable camera still passes more signal than noise."""
_MIDDLE_BAND = 80, 120
"""Noise is sought here too: demosaicing and JPEG smooth it out of a large frame's finest detail."""
_NOISE_WEIGHT = 1.5
_PSF_ERROR = 0.05
"""The error of a measured PSF, relative to its power in the signal band."""
_CHROMA_DAMPING = 8.0
"""Scenes hold this much less fine detail in colour than in brightness."""


class Wiener:
    """Fine detail comes from a Fourier filter, and coarse shading from `CoarseEstimate`.

    The filter's damping follows the noise found in each measurement. `strength` multiplies it, and
    `regularization` replaces it with the constant K of `conj(H) / (|H|² + K)`.
    """

    def __init__(
        self, psf: Image, regularization: float | None = None, *, strength: float = 1.0
    ) -> None:
        if not (strength > 0 and (regularization is None or regularization > 0)):
            raise InputError("The strength and the regularization must be positive.")
        psf = as_psf(psf)
        self.shape, self._regularization, self._strength = shape_of(psf), regularization, strength
        self._coarse, self._extend = CoarseEstimate(psf), Extension(self.shape)
        self._adjoints, self._powers = [], []
        for plane in cv2.split(psf):
            transfer = fourier.transfer_function(plane, self._extend.grid)
            self._adjoints.append(fourier.conjugate(transfer))
            self._powers.append(fourier.power(transfer))

        side = sqrt(self.shape[0] * self.shape[1])
        frequency = np.hypot(*fourier.frequencies(self._extend.grid))
        self._edge_smoothing = 2 * round(side / 90) + 1
        self._roughness = np.square(frequency + np.float32(0.7 / side))
        signal_band = [cycles / max(side, 75) for cycles in _SIGNAL_BAND]
        middle_band = [cycles / max(side, 230) for cycles in _MIDDLE_BAND]
        self._bands = [
            _sample_of((frequency >= low) & (frequency <= high))
            for low, high in (signal_band, middle_band, (0.35, 1))
        ]
        passed = self._powers[1] / self._roughness
        self._passed = [_median(passed.take(band)) + 1e-30 for band in self._bands]
        self._psf_error = _PSF_ERROR * _median(self._powers[1].take(self._bands[0]))
        # A PSF that is one point mixes no light: there is then nothing to damp or to correct.
        self._mixing = mixing(psf)

    def __call__(self, measurement: Image) -> Image:
        return image_of(self.on_planes(planes_of(checked(measurement, self.shape))))

    def on_planes(self, planes: Floats) -> Floats:
        spectra = [self._extend(plane, self._edge_smoothing) for plane in planes]
        for extended in spectra:
            fourier.spectrum(extended, out=extended)
        damping = self._damping(spectra[1])
        for spectrum, adjoint, power in zip(spectra, self._adjoints, self._powers, strict=True):
            fourier.multiply(spectrum, adjoint, out=spectrum)
            spectrum /= power + damping
        self._damp_chroma(spectra, damping)
        picture, sensor = np.empty_like(planes), self._extend.sensor
        for plane, spectrum in zip(picture, spectra, strict=True):
            plane[:] = fourier.plane_from(spectrum, sensor[0].stop, out=spectrum)[sensor]
        picture += self._mixing * self._coarse.correction(planes, picture, self._strength)
        return picture

    def _damping(self, spectrum: Floats) -> Floats:
        """Noise over signal at each frequency, for a scene whose power falls as 1/f²."""
        if self._regularization:
            return np.full_like(spectrum, self._regularization)
        found = [_median(np.square(spectrum.take(band), dtype=np.float64)) for band in self._bands]
        signal = found[0] / self._passed[0]
        noise = max(
            max(total - 2 * signal * passed, 0.1 * total)
            for total, passed in zip(found[1:], self._passed[1:], strict=True)
        )
        scale = self._strength * self._mixing
        damping: Floats = self._roughness * np.float32(
            scale * _NOISE_WEIGHT * noise / (signal or 1)
        )
        damping += scale * self._psf_error + 1e-12
        return damping

    def _damp_chroma(self, spectra: list[Floats], damping: Floats) -> None:
        kept = self._powers[1] + damping
        kept /= cv2.scaleAdd(damping, _CHROMA_DAMPING, self._powers[1])
        grey = spectra[0] + spectra[1]
        grey += spectra[2]
        grey *= (1 - kept) / 3
        for spectrum in spectra:
            spectrum *= kept
            spectrum += grey


def _sample_of(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """A thousand frequencies give as good a median as a million."""
    chosen = np.flatnonzero(mask) if mask.any() else np.zeros(1, np.intp)
    return np.sort(np.random.default_rng(0).choice(chosen, min(len(chosen), 1000), replace=False))


def _median(values: NDArray[np.floating]) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
