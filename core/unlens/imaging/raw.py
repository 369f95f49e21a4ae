"""From sensor counts to linear RGB, and back to a mosaic."""

from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats, Image, Shape, shape_of
from unlens.frame import Bayer, Frame
from unlens.imaging.resize import resize

_SITES = ((0, 0), (0, 1), (1, 0), (1, 1))
_RED_BLUE_KERNEL = np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]], np.float32) / 4
_GREEN_KERNEL = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]], np.float32) / 4


def develop(frame: Frame, shape: Shape | None = None) -> Image:
    """Linear RGB at `shape`. Noise below the black level stays, so that averages are unbiased."""
    height, width = shape_of(frame.pixels)
    shape = shape or (height, width)
    if frame.bayer is None:
        counts = resize(_bin_rows(frame.pixels, shape[0], frame.full_scale), shape)
        if counts.ndim == 2:
            counts = cv2.cvtColor(counts, cv2.COLOR_GRAY2RGB)
    elif 2 * shape[0] <= height and 2 * shape[1] <= width:
        counts = _bin_mosaic(frame.pixels, frame.bayer, shape, frame.full_scale)
    else:
        counts = resize(_demosaic(frame.pixels, frame.bayer), shape)
    counts -= frame.black_level
    counts *= 1 / (frame.full_scale - frame.black_level)
    return counts


def clipped_share(image: Image) -> float:
    """The share of values at full scale."""
    return float(np.mean(np.abs(image[::4, ::4] - 1) < 0.03))


def mosaic(image: NDArray[Any], bayer: Bayer) -> NDArray[Any]:
    """What a sensor with this colour filter keeps of an RGB image."""
    plane = np.empty(shape_of(image), image.dtype)
    for colour, (row, column) in zip(bayer, _SITES, strict=True):
        plane[row::2, column::2] = image[row::2, column::2, "RGB".index(colour)]
    return plane


def _bin_rows(counts: NDArray[Any], height: int, full_scale: int) -> Floats:
    """A float copy, averaged down to `height` rows if it has at least twice as many.

    Adding whole rows as the narrowest integers that hold them spares converting a large frame.
    """
    factor = len(counts) / height
    if factor < 2:
        return counts.astype(np.float32)
    narrow = counts.dtype.kind == "u" and full_scale * (factor + 1) < 1 << 16
    exact = np.uint16 if narrow else np.float32
    if factor.is_integer():
        sums = counts.reshape(height, -1, *counts.shape[1:]).sum(axis=1, dtype=exact)
        means: Floats = sums.astype(np.float32, copy=False)
        means *= 1 / factor
        return means
    starts, shares = np.divmod(np.arange(height + 1) * len(counts), height)
    rows, carried = np.empty((height, *counts.shape[1:]), np.float32), np.float32(0)
    for row, (start, end), share in zip(rows, pairwise(starts), shares[1:], strict=True):
        np.subtract(counts[start:end].sum(axis=0, dtype=exact), carried, out=row, dtype=np.float32)
        carried = np.multiply(counts[end % len(counts)], share / height, dtype=np.float32)
        row += carried
        row *= 1 / factor
    return rows


def _bin_mosaic(plane: NDArray[Any], bayer: Bayer, shape: Shape, full_scale: int) -> Image:
    """Average each colour's own pixels: no demosaicing is needed at half size or less."""
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    row_pairs = plane[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
    rows = _bin_rows(row_pairs, shape[0], full_scale)
    sites = [site for parity in (0, 1) for site in cv2.split(resize(rows[:, parity], shape))]
    green = cv2.addWeighted(sites[bayer.index("G")], 0.5, sites[bayer.rindex("G")], 0.5, 0)
    binned: Image = cv2.merge([sites[bayer.index("R")], green, sites[bayer.index("B")]])
    return binned


def _demosaic(plane: NDArray[Any], bayer: Bayer) -> Image:
    """Bilinear, because an edge-seeking method would not be linear in the light."""
    channels = []
    for colour in "RGB":
        known = np.zeros(plane.shape, np.float32)
        for site, (row, column) in zip(bayer, _SITES, strict=True):
            if site == colour:
                known[row::2, column::2] = plane[row::2, column::2]
        kernel = _GREEN_KERNEL if colour == "G" else _RED_BLUE_KERNEL
        channels.append(cv2.filter2D(known, -1, kernel))
    image: Image = cv2.merge(channels)
    return image
