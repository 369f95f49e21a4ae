"""Measuring the monitor: how long it takes to settle, and how much light each value gives."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unlens_device.exposure import TIMEOUT_S, mean_level
from unlens_host.calibration.bench import Bench
from unlens_host.calibration.locate import CalibrationError
from unlens_host.calibration.patterns import Box, whole_screen

_LEVELS = 255, 110, 0
"""Shown in a cycle. Liquid crystal is slowest on its way to a grey."""
_GHOST = 0.005
"""The share of white that may still be missing from a settled picture."""
_TONE_VALUES = np.array([0, 40, 72, 104, 136, 168, 198, 228, 255])


def measure_settle(bench: Bench) -> float:
    """The shortest wait after which every camera sees the final level, in seconds."""
    rig = bench.rig
    screens = [whole_screen(bench.monitor, level) for level in _LEVELS]

    def levels_now() -> tuple[NDArray[np.float64], float]:
        frames = rig.shoot().values()
        latest_ns = max(frame.monotonic_ns for frame in frames)
        return np.array([mean_level(frame) for frame in frames]), (latest_ns - rig.shown_ns) / 1e9

    enough = rig.settle_s = rig.display.slowest_settle_s
    finals, flicker = [], np.zeros(len(bench.names))
    for screen in screens:
        rig.show(screen)
        repeats = [levels_now()[0] for _ in range(4)]
        finals.append(np.mean(repeats, axis=0))
        flicker = np.maximum(flicker, np.ptp(repeats, axis=0))
    tolerance = np.maximum(_GHOST * (finals[0] - finals[-1]), 1.5 * flicker)

    def settled_after(wait_s: float) -> float | None:
        """The wait that the cameras really had, if it was enough."""
        rig.settle_s, waits = wait_s, []
        for screen, final in zip(screens, finals, strict=True):
            bench.job.sleep(0)
            rig.wait(enough)
            rig.show(screen)
            levels, waited_s = levels_now()
            if np.any(np.abs(levels - final) > tolerance):
                rig.wait(enough)
                rig.show(screens[-1])
                return None
            waits.append(waited_s)
        return max(waits)

    too_short = 0.0
    for _ in range(8):
        trial = (too_short + enough) / 2
        if waited := settled_after(trial):
            enough = min(waited, enough)
        else:
            too_short = trial
        if enough - too_short < 0.003:
            break
    # Where a flip falls in the monitor's refresh varies, so the answer must hold again and again.
    for _ in range(6):
        enough += max(0.003, 0.03 * enough)
        if settled_after(enough) and settled_after(enough):
            return enough
        enough *= 1.1
    raise CalibrationError(
        "The monitor's brightness does not settle.",
        hint="Switch off its automatic brightness and dynamic contrast, or set monitor.settle_ms.",
    )


def check_sight(bench: Bench) -> None:
    """Leaves every camera exposed for a white screen."""
    white = whole_screen(bench.monitor, 255)
    bench.expose_for(white)
    lit = bench.rig.each(lambda station: mean_level(station.capture(TIMEOUT_S)))
    for name, dark in bench.look(()).items():
        if lit[name] < 0.01 or dark.mean() > 0.8 * lit[name]:
            raise CalibrationError(
                f"Camera {name} sees little change when the monitor turns from white to black.",
                hint="Aim it at the monitor, uncover it, darken the room and check monitor.number.",
            )


def measure_tone_curve(bench: Bench, boxes: Sequence[Box]) -> tuple[float, ...]:
    """The light of each of the 256 values, from 0 at black to 1 at white."""
    (name,) = bench.names
    screens = ([box.filled(value) for box in boxes] for value in _TONE_VALUES)
    light = np.array([bench.look(screen)[name].mean() for screen in screens], float)
    light = np.maximum.accumulate(np.clip((light - light[0]) / (light[-1] - light[0]), 0, 1))
    # Any monitor's curve is nearly straight once a usual gamma is taken out of it.
    return tuple(np.interp(np.arange(256), _TONE_VALUES, light ** (1 / 2.2)) ** 2.2)


def gamma_of(tone_curve: Sequence[float]) -> float:
    return float(np.log(max(tone_curve[136], 1e-6)) / np.log(136 / 255))
