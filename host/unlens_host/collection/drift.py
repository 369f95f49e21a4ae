"""The reference picture, which shows whether the rig is still as it was calibrated."""

from typing import NamedTuple

import numpy as np

from unlens.imaging.raw import develop
from unlens_host.calibration.locate import Pattern
from unlens_host.calibration.patterns import copies_of, reference_picture
from unlens_host.calibration.result import Calibration
from unlens_host.collection.checks import discards
from unlens_host.rig import Rig


class Drift(NamedTuple):
    brightness: float
    """The change since calibration, as a share."""
    position_px: float


class Reference:
    def __init__(self, rig: Rig, calibration: Calibration) -> None:
        findings = calibration.findings
        self._rig, self._calibration = rig, calibration
        self._screen = copies_of(
            reference_picture(findings.picture_shape), findings.copies.values()
        )
        self._patterns = {name: Pattern(calibration.reference(name)[0]) for name in rig.stations}

    def check(self) -> tuple[str, dict[str, Drift]]:
        """What has changed too much, if anything. One bad frame is not a drift."""
        for attempt in range(1, 2 + self._rig.plan.checks.retakes):
            drifts = self._measure(discards(attempt))
            if not (complaint := self._complaint(drifts)):
                break
        return complaint, drifts

    def _measure(self, discard: int) -> dict[str, Drift]:
        rig, drifts = self._rig, {}
        frames, ambient = rig.sample(self._screen, discard)
        for name, frame in frames.items():
            (then, dark), shape = self._calibration.reference(name), rig.stations[name].view_shape
            now = develop(frame, shape) - (develop(ambient[name], shape) if ambient else dark)
            shift = float(np.linalg.norm(self._patterns[name].find(now).shift))
            drifts[name] = Drift(round(float(now.mean() / then.mean() - 1), 4), round(shift, 3))
        return drifts

    def _complaint(self, drifts: dict[str, Drift]) -> str:
        limits = self._rig.plan.checks
        for name, (brightness, _) in drifts.items():
            if abs(brightness) > limits.brightness_drift:
                change = f"{abs(brightness):.0%} {'brighter' if brightness > 0 else 'darker'}"
                return f"The reference picture has become {change} on camera {name}."
        for name, (_, position_px) in drifts.items():
            if position_px > limits.position_drift_px:
                return f"The reference picture has moved {position_px:.1f} pixels on camera {name}."
        return ""
