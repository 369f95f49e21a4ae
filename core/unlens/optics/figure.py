"""The analysis as one figure, laid out after Figure 2 of the ConvRML paper."""

import io
import math
from collections.abc import Sequence
from pathlib import PurePath

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from unlens.arrays import Floats
from unlens.imaging.forward import simulate
from unlens.optics.analysis import Analysis
from unlens.optics.information import READ_NOISE_PHOTONS
from unlens.optics.quality import autocorrelation

_COLUMNS = 5
_COARSE_LEVELS = 16


def draw_figure(analyses: Sequence[Analysis], file_type: str = "png") -> bytes:
    bands = math.ceil(len(analyses) / _COLUMNS)
    columns = max(math.ceil(len(analyses) / bands), 3)
    band_height = 0.5 + 3 * 0.62 * 13 / columns
    figure = Figure((13, bands * band_height + 7), dpi=110, layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=[bands * band_height, 7])
    top, bottom = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    measurements = [_measure(analysis.psf, _test_chart()) for analysis in analyses]
    _draw_pictures(top, analyses, measurements, bands, columns)
    _draw_charts(bottom, analyses, measurements)
    file = io.BytesIO()
    figure.savefig(file, format=file_type)
    return file.getvalue()


def _test_chart() -> Floats:
    chart = np.zeros((200, 200), np.uint8)
    cv2.circle(chart, (60, 75), 38, 255, cv2.FILLED, cv2.LINE_AA)
    for left, width in (115, 16), (147, 8), (163, 4), (171, 2):
        chart[40:115, left : left + width] = 255
    cv2.putText(chart, "unlens", (25, 168), cv2.FONT_HERSHEY_SIMPLEX, 1.5, 255, 3, cv2.LINE_AA)
    return (chart / 255).astype(np.float32)


def _measure(psf: Floats, scene: Floats) -> Floats:
    rows, columns = (round(side * len(scene) / min(psf.shape)) for side in psf.shape)
    margins = [((side - len(scene)) // 2,) * 2 for side in (rows, columns)]
    return simulate(np.pad(scene, margins), psf)[..., 0]


def _draw_pictures(
    figure: SubFigure,
    analyses: Sequence[Analysis],
    measurements: Sequence[Floats],
    bands: int,
    columns: int,
) -> None:
    grid = figure.add_gridspec(3 * bands, columns)
    for index, (analysis, measurement) in enumerate(zip(analyses, measurements, strict=True)):
        band, column = divmod(index, columns)
        pictures = {
            "PSF (square root)": (
                np.sqrt(analysis.psf),
                "gray",
                _bright_level(analysis.psf) ** 0.5,
            ),
            "Autocorrelation": (np.sqrt(autocorrelation(analysis.psf)), "magma", 0.8),
            "Measurement": (measurement, "gray", measurement.max()),
        }
        for row, (label, (picture, colours, white)) in enumerate(pictures.items()):
            axes = figure.add_subplot(grid[3 * band + row, column], xticks=[], yticks=[])
            axes.imshow(picture, cmap=colours, vmin=0, vmax=white)
            axes.set_ylabel("" if column else label)
            if not row:
                name = "/".join(PurePath(analysis.name).parts[-2:])
                name = name if len(name) <= 28 else "…" + name[-27:]
                axes.set_title(name, color=f"C{index}", weight="bold", size=10, parse_math=False)


def _bright_level(psf: Floats) -> float:
    """Lets the few brightest pixels clip, so that the rest show."""
    return float(np.quantile(psf, 0.9997)) or float(psf.max())


def _draw_charts(
    figure: SubFigure, analyses: Sequence[Analysis], measurements: Sequence[Floats]
) -> None:
    mtf, lobes, tolerance, section, by_noise, by_depth = figure.subplots(2, 3).flat
    shared = min(len(analysis.mtf) for analysis in analyses)
    for index, (analysis, measurement) in enumerate(zip(analyses, measurements, strict=True)):
        colour = f"C{index}"
        mtf.semilogy(analysis.mtf[:shared], color=colour)
        lobes.plot(*_highest_by_radius(autocorrelation(analysis.psf)), color=colour)
        if found := analysis.tolerance:
            error = 100 * (np.divide(found.distances_mm, found.nominal_mm) - 1)
            tolerance.semilogy(error, found.mean_mtf, ".-", color=colour)
        line = measurement[len(measurement) // 2]
        across = np.linspace(0, 1, len(line))
        section.plot(across, line, color=colour)
        coarse = np.rint(line * _COARSE_LEVELS) / _COARSE_LEVELS
        section.plot(across, coarse, "--", color=colour, linewidth=0.8)
        for axes, bits in (
            (by_noise, analysis.bits_by_read_noise),
            (by_depth, analysis.bits_by_bit_depth),
        ):
            axes.plot(list(bits), list(bits.values()), ".-", color=colour)

    _label(mtf, "MTF, radially averaged", "Cycles across the frame's short side", "Contrast")
    _label(lobes, "Side lobes", "Shift, in short sides of the frame", "Highest autocorrelation")
    _label(tolerance, "Tolerance to mask distance", "Error in distance, %", "Mean MTF")
    _label(section, "Middle row, and at 4 bits (dashed)", "Across the frame", "Of full scale")
    _label(by_noise, "Information against noise", "Read noise σ, photons", "Bits a pixel")
    depth_label = f"Bit depth, with σ = {READ_NOISE_PHOTONS:g} photons"
    _label(by_depth, "Information against bit depth", depth_label, "Bits a pixel")
    if not tolerance.lines:
        tolerance.set(xticks=[], yticks=[])
        tolerance.text(0.5, 0.5, "Needs the mask's design:\na PSF shows one distance.", ha="center")


def _highest_by_radius(correlation: Floats) -> tuple[Floats, Floats]:
    rows, columns = (np.arange(side) - side // 2 for side in correlation.shape)
    radius = np.rint(np.hypot(rows[:, None], columns)).astype(int)
    highest = np.zeros(radius.max() + 1, np.float32)
    np.maximum.at(highest, radius.ravel(), correlation.ravel())
    short = min(correlation.shape) // 2
    return np.linspace(0, 1, short + 1, dtype=np.float32), highest[: short + 1]


def _label(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
