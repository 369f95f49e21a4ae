"""From a mask to its PSF, by the angular spectrum of plane waves.

A point source at distance s casts, at distance z behind the mask, the pattern that a plane wave
casts at z/M, magnified by M = 1 + z/s (the Fresnel scaling theorem). So the grid has to resolve
only the angles that the mask itself makes, however close the source is.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats, Image, Shape
from unlens.errors import InputError
from unlens.optics.mask import Doubles, Mask, cell_centres, cell_edges
from unlens.progress import Progress, ignore_progress

Field = NDArray[np.complex64]

GREEN_NM = 532.0
RGB_NM = (610.0, GREEN_NM, 460.0)
BROADBAND_NM = tuple(centre + offset for centre in RGB_NM for offset in (30, 15, 0, -15, -30))
MAX_SINE = 0.7
MAX_SAMPLES = 64_000_000
"""About 2 GB of working memory."""
_ROWS_AT_ONCE = 32
"""So few that all that is worked out of them stays in the processor's cache."""


def compute_psf(
    mask: Mask,
    shape: Shape | None = None,
    *,
    wavelengths_nm: Sequence[float] = RGB_NM,
    oversample: float = 1.0,
    progress: Progress = ignore_progress,
) -> Image:
    """The whole sensor's picture of a point on the axis, each channel summing to 1.

    One wavelength gives a grey PSF. Three or any multiple are shared out in order to R, G and B.
    """
    if len(wavelengths_nm) != 1 and (not wavelengths_nm or len(wavelengths_nm) % 3):
        raise InputError("Give one wavelength, or the same number for each of R, G and B.")
    count = len(wavelengths_nm)
    channels = np.zeros((min(count, 3), *(shape or mask.sensor.shape)), np.float32)
    for done, wavelength_nm in enumerate(wavelengths_nm):
        progress(done, count)
        channels[3 * done // count] += light_on_sensor(mask, wavelength_nm, shape, oversample)
    channels /= channels.sum(axis=(1, 2), keepdims=True)
    psf: Image = cv2.merge([*channels] * (3 // len(channels)))
    return psf


def light_on_sensor(
    mask: Mask, wavelength_nm: float, shape: Shape | None = None, oversample: float = 1.0
) -> Floats:
    """The share of the light falling on the aperture that lands on each pixel."""
    if not mask.refractive_index and not _within_aperture(mask).any():
        raise InputError("The mask is opaque all over its aperture.")
    rows, columns = shape or mask.sensor.shape
    wavelength_um = wavelength_nm / 1000
    magnification = 1 + mask.distance_mm / mask.source_mm
    distance_um = 1000 * mask.distance_mm / magnification
    pixel_height_um = 1000 * mask.sensor.height_mm / rows / magnification
    pixel_width_um = 1000 * mask.sensor.width_mm / columns / magnification

    sine, spread_um = _spread(mask, wavelength_um, distance_um)
    step_um = _step_um(sine / wavelength_um, min(pixel_height_um, pixel_width_um)) / oversample
    grid = _grid(mask, spread_um, step_um)

    field = transmit(mask, wavelength_um, grid, step_um)
    field = propagate(field, step_um, wavelength_um, distance_um)
    light = field.real**2 + field.imag**2
    height, width = pixel_height_um / step_um, pixel_width_um / step_um
    if max(height, width) < 1:  # the pixels are finer than anything in the light
        light = _interpolate(np.pad(light, 1), (rows, columns), height, width) * (height * width)
    else:
        light = _bin(light, (rows, columns), height, width)
    aperture_um2 = 1e6 * mask.aperture_width_mm * mask.aperture_height_mm
    return np.ascontiguousarray(light.clip(0) * (step_um**2 / aperture_um2), np.float32)


def _spread(mask: Mask, wavelength_um: float, distance_um: float) -> tuple[float, float]:
    """The sine of the steepest light that matters, and how far outside the aperture any lands."""
    ripple_um = 2 * math.sqrt(wavelength_um * distance_um)
    if mask.smooth and mask.refractive_index:
        heights, sine, outside_um = _within_aperture(mask), 0.0, 0.0
        for side in (heights, heights.T):
            sines = np.diff(side) * ((mask.refractive_index - 1) / mask.pitch_um)
            starts_um = cell_centres(sines.shape[1], mask.pitch_um)
            ends_um = starts_um + distance_um * np.tan(np.arcsin(sines.clip(-MAX_SINE, MAX_SINE)))
            sine = max(sine, float(np.abs(sines).max()))
            outside_um = max(outside_um, float(np.abs(ends_um).max() - starts_um[-1]))
    else:
        feature_um = mask.pitch_um if mask.refractive_index else _narrowest_feature_um(mask)
        sine = min(wavelength_um / feature_um, MAX_SINE)
        outside_um = distance_um * math.tan(math.asin(sine))
    return min(sine + ripple_um / distance_um, MAX_SINE), outside_um + 2 * ripple_um


def transmit(mask: Mask, wavelength_um: float, grid: Shape, step_um: float) -> Field:
    """A unit plane wave just behind the mask."""
    open_rows = _open_share(grid[0], 1000 * mask.aperture_height_mm / step_um)
    open_columns = _open_share(grid[1], 1000 * mask.aperture_width_mm / step_um)
    rows, columns = int(np.count_nonzero(open_rows)), int(np.count_nonzero(open_columns))
    top, left = (grid[0] - rows) // 2, (grid[1] - columns) // 2
    lit = np.s_[top : top + rows, left : left + columns]
    step = step_um / mask.pitch_um
    if mask.smooth:
        heights = _interpolate(mask.cells, (rows, columns), step, step)
        wave = _pass_through(mask, heights, wavelength_um)
    else:
        cells = _pass_through(mask, mask.cells, wavelength_um)
        wave = _bin(cells, (rows, columns), step, step) / np.float32(step**2)
    field = np.zeros(grid, np.complex64)
    wave *= open_rows[lit[0], None]
    np.multiply(wave, open_columns[lit[1]], out=field[lit])
    return field


def propagate(field: Field, step_um: float, wavelength_um: float, distance_um: float) -> Field:
    """Carry a field through free space, or back if the distance is negative. The grid wraps."""
    down, across = (
        (np.fft.rfftfreq(count, step_um / wavelength_um) ** 2).astype(np.float32)
        for count in field.shape
    )
    sine_squared = down[:, None] + across
    # This is cos − 1, in a form that keeps its digits in single precision.
    lag = -sine_squared / (1 + np.sqrt(np.maximum(1 - sine_squared, 0)))
    transfer = phasor(lag * (distance_um / wavelength_um))
    transfer[sine_squared > 1] = 0  # evanescent
    for axis, count in ((1, field.shape[1]), (0, field.shape[0])):  # mirror that quadrant
        transfer = transfer.take(np.minimum(np.arange(count), np.arange(count, 0, -1)), axis)
    transfer *= _fourier(field, 0)
    return _fourier(transfer, cv2.DFT_INVERSE | cv2.DFT_SCALE)


def phasor(cycles: Floats) -> Field:
    wave = np.empty(cycles.shape, np.complex64)
    for top in range(0, len(wave), _ROWS_AT_ONCE):
        turns, band = cycles[top : top + _ROWS_AT_ONCE], wave[top : top + _ROWS_AT_ONCE]
        angle = (2 * math.pi * (turns - np.rint(turns))).astype(np.float32, copy=False)
        band.real, band.imag = np.cos(angle), np.sin(angle)
    return wave


def _pass_through(mask: Mask, cells: Floats, wavelength_um: float) -> Field:
    if mask.refractive_index is None:
        return cells.astype(np.complex64)
    return phasor(cells * ((mask.refractive_index - 1) / wavelength_um))


def _fourier(field: Field, flags: int) -> Field:
    pairs = np.ascontiguousarray(field).view(np.float32).reshape(*field.shape, 2)
    result: Field = cv2.dft(pairs, flags=flags).view(np.complex64)[..., 0]
    return result


def _step_um(highest_frequency: float, pixel_um: float) -> float:
    """Intensity has twice the field's bandwidth, and none of it may fold into the pixels' band."""
    return 1 / (2 * highest_frequency + min(2 / pixel_um, 6 * highest_frequency))


def _grid(mask: Mask, spread_um: float, step_um: float) -> Shape:
    """Room for the aperture and all that spreads from it, so that no light wraps round."""
    rows, columns = (
        2 * math.ceil((500 * side_mm + spread_um) / step_um)
        for side_mm in (mask.aperture_height_mm, mask.aperture_width_mm)
    )
    if rows * columns > MAX_SAMPLES:
        raise InputError(
            f"This PSF needs {rows * columns / 1e6:,.0f} million samples not to alias, and the "
            f"limit is {MAX_SAMPLES // 10**6} million.",
            hint="Ask for fewer pixels, a smaller aperture or coarser features.",
        )
    return cv2.getOptimalDFTSize(rows), cv2.getOptimalDFTSize(columns)


def _within_aperture(mask: Mask) -> Floats:
    rows, columns = (
        np.abs(cell_centres(count, mask.pitch_um)) <= 500 * side_mm + mask.pitch_um
        for count, side_mm in zip(
            mask.cells.shape, (mask.aperture_height_mm, mask.aperture_width_mm), strict=True
        )
    )
    return mask.cells[np.ix_(rows, columns)]


def _narrowest_feature_um(mask: Mask) -> float:
    """Half the mean run of like cells, since a fine map may draw coarse shapes."""
    cells = _within_aperture(mask)
    changes = max(np.abs(np.diff(cells, axis=axis)).sum() for axis in (0, 1))
    return mask.pitch_um * cells.size / max(float(changes), 1) / 2


def _open_share(count: int, opening: float) -> Floats:
    edges = np.clip(cell_edges(count, 1), -opening / 2, opening / 2)
    return np.diff(edges).astype(np.float32)


def _bin(values: NDArray[Any], shape: Shape, height: float, width: float) -> NDArray[Any]:
    """Sums over a centred grid of bins, sized in samples. Beyond the samples is nothing."""
    for count, size in ((shape[1], width), (shape[0], height)):
        length = values.shape[1]
        edges = np.clip(cell_edges(count, size) + length / 2, 0, length)
        cut = np.minimum(edges.astype(int), length - 1)
        sums = np.empty((count, len(values)), values.dtype)
        for top in range(0, len(values), _ROWS_AT_ONCE):
            rows = values[top : top + _ROWS_AT_ONCE]
            totals = np.cumsum(rows, axis=1, dtype=np.result_type(values, np.float64))
            running = totals.take(cut, axis=1) - (cut + 1 - edges) * rows.take(cut, axis=1)
            sums[:, top : top + _ROWS_AT_ONCE] = np.diff(running, axis=1).T
        values = sums
    return values


def _interpolate(values: Floats, shape: Shape, height: float, width: float) -> Floats:
    """Catmull-Rom, which keeps a parabola exact. OpenCV's cubic would ripple it into a grating."""
    wide = _rows_at(values.T, cell_centres(shape[1], width)).T
    return _rows_at(wide, cell_centres(shape[0], height))


def _rows_at(rows: Floats, positions: Doubles) -> Floats:
    position = positions + (len(rows) - 1) / 2
    below = np.floor(position).astype(int)
    t = (position - below).astype(np.float32)[:, None]
    weights = (
        t * ((2 - t) * t - 1) / 2,
        (t * t * (3 * t - 5) + 2) / 2,
        t * ((4 - 3 * t) * t + 1) / 2,
        t * t * (t - 1) / 2,
    )
    rows = np.ascontiguousarray(rows)
    result = np.zeros((len(positions), rows.shape[1]), np.float32)
    for top in range(0, len(result), _ROWS_AT_ONCE):
        band = np.s_[top : top + _ROWS_AT_ONCE]
        for offset, weight in enumerate(weights, start=-1):
            result[band] += weight[band] * rows.take(below[band] + offset, axis=0, mode="clip")
    return result
