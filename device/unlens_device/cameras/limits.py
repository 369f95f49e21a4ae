"""Tells a sensor's rounding from a request that it could not meet."""

import logging
import math

from unlens_device.cameras.base import Exposure

log = logging.getLogger(__name__)

_LONGEST_LINE_US = 40  # sensors expose for whole lines
_COARSEST_GAIN_STEP = 0.07  # the OV5647 counts in sixteenths


def meets(wanted: Exposure, given: Exposure) -> bool:
    return math.isclose(
        wanted.exposure_us, given.exposure_us, rel_tol=0.002, abs_tol=_LONGEST_LINE_US
    ) and math.isclose(wanted.gain, given.gain, rel_tol=_COARSEST_GAIN_STEP)


def warn_if_unmet(camera: str, wanted: Exposure, given: Exposure) -> None:
    if not meets(wanted, given):
        log.warning("%s cannot do %s, and uses %s.", camera, _words(wanted), _words(given))


def _words(exposure: Exposure) -> str:
    return f"{exposure.exposure_us / 1000:g} ms at gain {exposure.gain:.3g}"
