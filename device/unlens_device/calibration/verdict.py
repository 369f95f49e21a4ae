"""Whether a PSF is any good, and what to change if it is not."""

from typing import Literal, NamedTuple

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.imaging.resize import resize

# Set between the values of published PSFs and those of the same PSFs spoilt on purpose.
MOST_CLIPPED = 1e-4
LEAST_PEAK = 0.05
MOST_BACKGROUND = 0.5
MOST_AT_EDGE = 0.5
LEAST_SHARPNESS = 0.25

_JUDGED_WIDTH = 240

Code = Literal["blank", "saturated", "stray-light", "cut-off", "out-of-focus"]


class Finding(NamedTuple):
    code: Code
    problem: str
    advice: str

    @property
    def fatal(self) -> bool:
        """The others only make the picture worse."""
        return self.code in ("blank", "saturated")


class Readings(NamedTuple):
    """Each runs from about 0 to about 1, whatever the exposure and the sensor's size."""

    background: float
    """The share of the light that is an even glow."""
    at_edge: float
    """The brightest edge of the sensor, against the mean of the pattern where it is lit."""
    sharpness: float
    """How much of the pattern's contrast is fine detail."""


def measure_psf(capture: Image) -> Readings:
    height, width = shape_of(capture)
    shape = max(round(height * _JUDGED_WIDTH / width), 8), _JUDGED_WIDTH
    plane = resize(capture, shape).mean(axis=2)
    broad = _blurred(plane, 8)
    floor = max(float(np.quantile(_blurred(plane, 3), 0.05)), 0)
    lit = np.maximum(broad - floor, 0)
    edges = lit[0], lit[-1], lit[:, 0], lit[:, -1]
    # Blurred first, so that noise does not pass for detail.
    smooth = _blurred(plane, 0.7)
    return Readings(
        background=_ratio(floor, plane.mean()),
        at_edge=_ratio(
            max(np.quantile(edge, 0.8) for edge in edges), _ratio(np.sum(lit**2), lit.sum())
        ),
        sharpness=_ratio(np.std(smooth - _blurred(plane, 1.5)), np.std(smooth - broad)) / 0.6,
    )


def judge_psf(capture: Image, clipped: float = 0.0) -> list[Finding]:
    """Judge a point source's capture, on a scale of 0 to 1. No findings means a good one."""
    if clipped > MOST_CLIPPED:
        problem = f"Saturated: {clipped:.2%} of the sensor is at full scale."
        return [Finding("saturated", problem, "Dim the point source, or move it further away.")]
    # The median of three keeps a hot pixel from passing for the point source.
    smooth = cv2.medianBlur(capture, 3)
    if (smooth.max(axis=(0, 1)) - smooth.min(axis=(0, 1))).max() < LEAST_PEAK:
        advice = "Uncover the mask, switch the point source on and aim it at the camera."
        return [Finding("blank", "Blank: no point source can be seen.", advice)]

    readings, findings = measure_psf(capture), []
    if readings.background > MOST_BACKGROUND:
        problem = f"Stray light: {min(readings.background, 1):.0%} of the light is an even glow."
        advice = "Darken the room, and seal any gap between the mask and the sensor."
        # The glow would also be taken for a pattern that reaches the edge.
        findings.append(Finding("stray-light", problem, advice))
    elif readings.at_edge > MOST_AT_EDGE:
        advice = (
            "Centre the point source. If the pattern still overflows, make the aperture smaller."
        )
        findings.append(
            Finding("cut-off", "Cut off: the pattern runs over the sensor's edge.", advice)
        )
    if readings.sharpness < LEAST_SHARPNESS:
        advice = "Use a smaller source, and move the mask until the sharpness meter peaks."
        findings.append(
            Finding("out-of-focus", "Out of focus: the pattern has no fine detail.", advice)
        )
    return findings


def _blurred(plane: Floats, sigma: float) -> Floats:
    blurred: Floats = cv2.GaussianBlur(plane, (0, 0), sigma)
    return blurred


def _ratio(part: float | np.floating, whole: float | np.floating) -> float:
    return float(part) / max(float(whole), 1e-12)
