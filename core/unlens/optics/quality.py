"""How sharp a PSF is, and how much it resembles shifted copies of itself."""

import cv2
import numpy as np

from unlens.arrays import Floats


def autocorrelation(psf: Floats) -> Floats:
    """Of a grey PSF, for every shift, with no shift in the middle and scaled to 1 there."""
    rows, columns = psf.shape
    padded = cv2.getOptimalDFTSize(2 * rows), cv2.getOptimalDFTSize(2 * columns)
    wrapped = np.fft.irfft2(np.abs(np.fft.rfft2(psf / psf.max(), padded)) ** 2, padded)
    centred = np.roll(wrapped / wrapped[0, 0], (rows - 1, columns - 1), axis=(0, 1))
    return centred[: 2 * rows - 1, : 2 * columns - 1].clip(0).astype(np.float32)


def side_lobe(psf: Floats) -> float:
    """The highest peak of the autocorrelation other than the central one, which is 1."""
    correlation = autocorrelation(psf)
    peaks = correlation >= cv2.dilate(correlation, np.ones((3, 3), np.uint8))
    peaks[psf.shape[0] - 1, psf.shape[1] - 1] = False
    return float(correlation[peaks].max(initial=0))
