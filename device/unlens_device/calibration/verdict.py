"""Whether a PSF is any good, and what to change if it is not."""

from typing import Literal, NamedTuple, SupportsFloat

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of
from unlens.imaging.resize import resize

# Set between the values of published PSFs and those of the same PSFs spoilt on purpose.
MOST_CLIPPED = 1e-4
LEAST_CONTRAST = 0.02
LEAST_GLOW = 0.2
MOST_BACKGROUND = 0.5
MOST_AT_EDGE = 0.6
MOST_OFF_CENTRE = 0.4
LEAST_SHARPNESS = 0.29

_JUDGED_WIDTH = 240
_SHARPEST = 0.72
"""The share of fine detail in a pattern of single pixels."""

Code = Literal["blank", "saturated", "stray-light", "cut-off", "out-of-focus"]

_ADVICE: dict[Code, str] = {
    "blank": "Uncover the mask, switch the point source on and aim it at the camera.",
    "saturated": "Dim the point source, or move it further away.",
    "stray-light": "Switch the room's light off, and seal any gap around the mask.",
    "cut-off": "Centre the point source. If the pattern still overflows, narrow the aperture.",
    "out-of-focus": "Use a smaller source, and move the mask until the sharpness meter peaks.",
}


class Finding(NamedTuple):
    code: Code
    problem: str
    advice: str


class Readings(NamedTuple):
    """Each runs from about 0 to about 1, whatever the exposure and the sensor's size."""

    background: float
    """The share of the light that is an even glow."""
    at_edge: float
    """The brightest edge of the sensor, against the pattern's mean where it is lit."""
    off_centre: float
    """From the middle of the sensor to its edge. A few spots can be cut off with a dark edge."""
    sharpness: float
    """How much of the pattern's contrast is fine detail."""


def measure_psf(capture: Image) -> Readings:
    height, width = shape_of(capture)
    shape = max(round(height * _JUDGED_WIDTH / width), 8), _JUDGED_WIDTH
    plane = resize(capture, shape).mean(axis=2)
    # Even the finest is blurred, so that noise does not pass for detail.
    fine, medium, soft, broad = (_blurred(plane, sigma) for sigma in (0.7, 1.5, 2.5, 8))
    floor = max(float(np.quantile(soft, 0.05)), 0)
    lit = np.maximum(broad - floor, 0)
    edge = max(np.quantile(side, 0.8) for side in (soft[0], soft[-1], soft[:, 0], soft[:, -1]))
    centre = [
        _ratio(np.linspace(-1, 1, lit.shape[axis]) @ lit.sum(axis=1 - axis), lit.sum())
        for axis in (0, 1)
    ]
    return Readings(
        background=_ratio(floor, plane.mean()),
        at_edge=_ratio(edge - floor, _ratio(np.sum(lit**2), lit.sum())),
        off_centre=max(map(abs, centre)),
        sharpness=min(_ratio(np.std(fine - medium), np.std(fine - broad)) / _SHARPEST, 1),
    )


def judge_psf(capture: Image, clipped: float = 0.0) -> list[Finding]:
    """Judge a point source's capture, on a scale of 0 to 1. No findings means a good one."""
    problems = _problems(capture, clipped)
    return [Finding(code, problem, _ADVICE[code]) for code, problem in problems.items()]


def is_usable(capture: Image, findings: list[Finding]) -> bool:
    """Other faults only make the picture worse."""
    return not is_blank(capture) and all(finding.code != "saturated" for finding in findings)


def is_blank(capture: Image) -> bool:
    return bool(np.ptp(_blurred(capture.max(axis=2), 1)) < LEAST_CONTRAST)


def _problems(capture: Image, clipped: float) -> dict[Code, str]:
    if clipped > MOST_CLIPPED:
        return {"saturated": f"Saturated: {clipped:.2%} of the sensor is at full scale."}
    if is_blank(capture):
        if capture.mean() > LEAST_GLOW:
            return {"stray-light": "Stray light: there is only an even glow, with no pattern."}
        return {"blank": "Blank: no point source can be seen."}
    readings = measure_psf(capture)
    problems: dict[Code, str] = {}
    if readings.background > MOST_BACKGROUND:
        # A glow also reaches the edges and hides the detail, so nothing else can be told yet.
        share = min(readings.background, 1)
        return {"stray-light": f"Stray light: {share:.0%} of the light is an even glow."}
    if readings.at_edge > MOST_AT_EDGE:
        problems["cut-off"] = "Cut off: the pattern runs over the sensor's edge."
    elif readings.off_centre > MOST_OFF_CENTRE:
        problems["cut-off"] = "Cut off: the pattern is so far to one side that part may be lost."
    if readings.sharpness < LEAST_SHARPNESS:
        problems["out-of-focus"] = "Out of focus: the pattern has no fine detail."
    return problems


def _blurred(plane: Floats, sigma: float) -> Floats:
    blurred: Floats = cv2.GaussianBlur(plane, (0, 0), sigma)
    return blurred


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float:
    return float(part) / max(float(whole), 1e-12)
