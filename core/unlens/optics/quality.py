"""How sharp a PSF is, and how much it resembles shifted copies of itself."""

import cv2
import numpy as np

from unlens.arrays import Floats


def radial_mtf(psf: Floats) -> Floats:
    """Of a grey PSF. Entry k is for k cycles across the frame's short side, up to Nyquist."""
    rows, columns = psf.shape
    short = min(rows, columns)
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))
    ring = np.maximum(np.rint(frequency * short), frequency > 0).astype(int).ravel()
    # Half a spectrum stands for the whole, but its first column has no mirror image.
    weights = np.broadcast_to(np.where(np.arange(columns // 2 + 1), 2.0, 1.0), frequency.shape)
    transfer = np.abs(np.fft.rfft2(psf.astype(np.float64)))
    sums, counts = (
        np.bincount(ring, values.ravel())[: short // 2 + 1]
        for values in (transfer * weights, weights)
    )
    return np.asarray(sums / counts / transfer[0, 0], np.float32)


def autocorrelation(psf: Floats) -> Floats:
    """Of a grey PSF, for every shift, with no shift in the middle and scaled to 1 there."""
    rows, columns = psf.shape
    padded = cv2.getOptimalDFTSize(2 * rows), cv2.getOptimalDFTSize(2 * columns)
    wrapped = np.fft.irfft2(np.abs(np.fft.rfft2(psf / psf.max(), padded)) ** 2, padded)
    centred = np.roll(wrapped / wrapped[0, 0], (rows - 1, columns - 1), axis=(0, 1))
    return np.asarray(centred[: 2 * rows - 1, : 2 * columns - 1].clip(0), np.float32)


def side_lobe(psf: Floats) -> float:
    """The highest peak of the autocorrelation other than the central one, which is 1."""
    correlation = autocorrelation(psf)
    peaks = correlation >= cv2.dilate(correlation, np.ones((3, 3), np.uint8))
    peaks[psf.shape[0] - 1, psf.shape[1] - 1] = False
    return float(correlation[peaks].max(initial=0))
