"""Scores of a picture against its target, both with a range of 1."""

import cv2
import numpy as np

from unlens.arrays import Floats, Image

_SSIM_RADIUS, _SSIM_SIGMA = 5, 1.5


def psnr(picture: Image, target: Image) -> float:
    """In dB, and at most 120 so that a perfect picture has a score that JSON can hold."""
    error = np.mean(np.square(picture - target), dtype=np.float64)
    return float(-10 * np.log10(max(error, 1e-12)))


def ssim(picture: Image, target: Image) -> float:
    """With an 11×11 Gaussian window and mirrored borders, as torchmetrics computes it."""

    def local_mean(values: Floats) -> Floats:
        return np.asarray(cv2.GaussianBlur(values, (2 * _SSIM_RADIUS + 1,) * 2, _SSIM_SIGMA))

    x, y = np.asarray(picture, np.float32), np.asarray(target, np.float32)
    mean_x, mean_y = local_mean(x), local_mean(y)
    squares = mean_x**2 + mean_y**2
    variances = local_mean(x * x + y * y) - squares
    covariance = local_mean(x * y) - mean_x * mean_y
    brightness = (2 * mean_x * mean_y + 0.01**2) / (squares + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return float(np.mean(brightness * structure, dtype=np.float64))
