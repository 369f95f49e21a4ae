"""Real 2-D FFTs, one plane at a time, in OpenCV's packed layout: twice as fast as NumPy's."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats, Shape

# With AVX-512, Intel's whole-plane FFT takes as little as half the time of one that skips rows.
_SKIPPING_ROWS_PAYS = not (cv2.ipp.useIPP() and "AVX-512" in cv2.ipp.getIppVersion())


def padded_shape(shape: Shape) -> Shape:
    """A quick FFT size on which the convolution of two pictures of `shape` does not wrap."""
    return cv2.getOptimalDFTSize(2 * shape[0] - 1), cv2.getOptimalDFTSize(2 * shape[1] - 1)


def spectrum(plane: Floats, rows: int = 0, out: Floats | None = None) -> Floats:
    """Naming the number of `rows` that are not all zero spares transforming the rest."""
    packed: Floats = cv2.dft(plane, out, nonzeroRows=_partial(plane, rows))
    return packed


def plane_from(
    packed: Floats, rows: int = 0, out: Floats | None = None, *, divided: bool = False
) -> Floats:
    """The inverse of `spectrum`. If `rows` is given, only that many are of use.

    A caller that has already `divided` the spectrum by its size spares a pass.
    """
    flags = cv2.DFT_REAL_OUTPUT | (0 if divided else cv2.DFT_SCALE)
    plane: Floats = cv2.idft(packed, out, flags, _partial(packed, rows))
    return plane


def multiply(packed: Floats, by: Floats, out: Floats | None = None) -> Floats:
    """The product of two spectra, three times as fast as OpenCV's own."""
    out = np.empty_like(packed) if out is None else out
    width = packed.shape[1]
    if width % 2:
        cv2.mulSpectrums(packed, by, 0, out)
        return out
    # All but the first and last columns are ordinary complex numbers, one float out of step.
    edges = np.s_[:, :: width - 1]
    edge_product = cv2.mulSpectrums(packed[edges], by[edges], 0)
    np.multiply(*(array.ravel()[1:-1].view(np.complex64) for array in (packed, by, out)))
    out[edges] = edge_product
    return out


def conjugate(packed: Floats) -> Floats:
    conjugated = packed.copy()
    for _, imaginary in _parts(conjugated):
        imaginary *= -1
    return conjugated


def on_grid(plane: Floats, grid: Shape) -> Floats:
    """`plane` in the top-left corner of a grid of zeros."""
    padded = np.zeros(grid, np.float32)
    padded[: plane.shape[0], : plane.shape[1]] = plane
    return padded


def transfer_function(kernel: Floats, grid: Shape) -> Floats:
    """The spectrum of a PSF plane whose middle pixel means no shift."""
    middle = kernel.shape[0] // 2, kernel.shape[1] // 2
    return spectrum(np.roll(on_grid(kernel, grid), (-middle[0], -middle[1]), axis=(0, 1)))


def power(packed: Floats) -> Floats:
    """|F|², laid out so that plain multiplication scales a packed spectrum by it."""
    squares = np.square(packed)
    for real, imaginary in _parts(squares):
        real += imaginary
        imaginary[:] = real
    return squares


def frequencies(grid: Shape) -> tuple[Floats, Floats]:
    """The vertical and horizontal frequency of each packed entry, unsigned, in cycles a pixel."""
    height, width = grid
    vertical = np.empty(grid, np.float32)
    vertical[:] = np.abs(np.fft.fftfreq(height))[:, None]
    vertical[:, _real_columns(width)] = (_packed_index(height) / height)[:, None]
    return vertical, np.broadcast_to((_packed_index(width) / width).astype(np.float32), grid)


def _partial(plane: Floats, rows: int) -> int:
    """OpenCV refuses to leave out rows of a single column."""
    return rows if _SKIPPING_ROWS_PAYS and plane.shape[1] > 1 else 0


def _parts(packed: Floats) -> list[tuple[Floats, Floats]]:
    """Views of the real and imaginary parts: across the rows, and down each real column."""
    runs = [packed, *(packed[:, column] for column in _real_columns(packed.shape[1]))]
    return [(run[..., 1:-1:2], run[..., 2::2]) for run in runs]


def _packed_index(length: int) -> NDArray[Any]:
    return (np.arange(length) + 1) // 2


def _real_columns(width: int) -> list[int]:
    """These columns hold a real sequence's spectrum, packed downwards."""
    return [0] if width % 2 else [0, width - 1]
