"""Changing an image's size without changing its brightness or its centre."""

from math import sqrt

import cv2
import numpy as np

from unlens.arrays import Floats, Shape, describe, shape_of
from unlens.errors import InputError


def resize(image: Floats, shape: Shape) -> Floats:
    """Average when shrinking, interpolate when enlarging."""
    if shape_of(image) == shape:
        return image
    shrinking = shape[0] <= image.shape[0] and shape[1] <= image.shape[1]
    # At exactly half size, interpolating is the same as averaging, and four times as quick.
    halving = shape_of(image) == (2 * shape[0], 2 * shape[1])
    method = cv2.INTER_AREA if shrinking and not halving else cv2.INTER_LINEAR
    resized: Floats = cv2.resize(image, shape[::-1], interpolation=method)
    return resized


def shrink_kernel(kernel: Floats, shape: Shape) -> Floats:
    """Like `resize`, but the middle pixel, which means no shift, stays the middle pixel.

    With an even side that pixel is off the centre, so `resize` would shift every picture.
    """
    if (old := shape_of(kernel)) == shape:
        return kernel
    fine = min(old[0], 2 * shape[0]), min(old[1], 2 * shape[1])
    down, across = (
        size * ((new // 2 + 0.5) / new - (side // 2 + 0.5) / side)
        for side, size, new in zip(old, fine, shape, strict=True)
    )
    shift = np.array([[1, 0, across], [0, 1, down]])
    shifted = cv2.warpAffine(resize(kernel, fine), shift, fine[::-1], flags=cv2.INTER_CUBIC)
    return resize(shifted, shape)


def downsampled(shape: Shape, factor: int) -> Shape:
    if factor > min(shape):
        raise InputError(f"A picture of {describe(shape)} cannot be downsampled by {factor}.")
    return shape[0] // factor, shape[1] // factor


def fit_within(shape: Shape, max_pixels: int) -> Shape:
    """Shrink `shape` by the smallest whole factor that leaves at most `max_pixels`."""
    factor = int(np.ceil(sqrt(shape[0] * shape[1] / max_pixels)))
    return max(shape[0] // factor, 1), max(shape[1] // factor, 1)


def same_frame(one: Shape, other: Shape) -> bool:
    """Could these be one frame at two scales? The smaller may have been rounded."""
    (small_height, small_width), (height, width) = sorted([one, other])
    return abs(small_height * width - small_width * height) <= height + width


def cover(image: Floats, shape: Shape) -> Floats:
    """Fill `shape` with the middle of `image`, keeping its proportions."""
    height, width = shape_of(image)
    scale = min(height / shape[0], width / shape[1])
    rows, columns = max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)
    top, left = (height - rows) // 2, (width - columns) // 2
    return resize(image[top : top + rows, left : left + columns], shape)
