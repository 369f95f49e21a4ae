"""Shows whether a real camera's frames are proportional to light, as reconstruction assumes."""

import numpy as np

from unlens.errors import CameraError
from unlens_device.cameras import find_cameras, open_camera
from unlens_device.cameras.base import Camera, Exposure
from unlens_device.doctor.check import Check, ok, problem, warning
from unlens_device.exposure import TIMEOUT_S, find_exposure, mean_level

_NAME = "Linearity"
_TOLERANCE = 0.05
_FRAMES_AVERAGED = 4
_DIMMEST_USEFUL = 0.05


def check_linearity() -> list[Check]:
    checks = []
    for spec, label in find_cameras():
        try:
            with open_camera(spec) as camera:
                checks.append(sweep(camera, label))
        except CameraError as error:
            checks.append(problem(_NAME, error.message, error.hint))
    return checks


def sweep(camera: Camera, label: str) -> Check:
    """Under steady light, a half and a quarter of the exposure must give as much less signal."""
    longest = find_exposure(camera)
    points = np.array([_measure(camera, longest, share) for share in (1, 1 / 2, 1 / 4)])
    signal, exposure_us = points.T
    if signal[0] < _DIMMEST_USEFUL or exposure_us[-1] > exposure_us[0] / 3:
        fix = "Light the sensor evenly, a little less than a room does, and try again."
        return warning(_NAME, f"The light on {label} is too dim or too bright to tell.", fix)
    rates = signal / exposure_us
    error = float(np.abs(rates / rates[0] - 1).max())
    if error <= _TOLERANCE:
        return ok(_NAME, f"{label} is linear to within {error:.1%}.")
    return problem(
        _NAME,
        f"{label} is {error:.0%} from linear.",
        "Try again in daylight, since lamps flicker. If it stays, the driver misreads this camera.",
    )


def _measure(camera: Camera, longest: Exposure, share: float) -> tuple[float, int]:
    """The mean signal as a part of full scale, and the exposure time that gave it."""
    exposure_us = max(1, round(longest.exposure_us * share))
    given = camera.configure(Exposure(exposure_us=exposure_us, gain=longest.gain))
    signals = [mean_level(camera.capture(TIMEOUT_S)) for _ in range(_FRAMES_AVERAGED)]
    return float(np.mean(signals)), given.exposure_us
