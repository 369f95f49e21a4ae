"""Raspberry Pi camera modules, through picamera2."""

import logging
import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from unlens.errors import CameraError
from unlens.frame import Frame
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.cameras.limits import meets, warn_if_unmet
from unlens_device.cameras.pi_formats import RawLayout, choose_mode
from unlens_device.install.bindings import binary_mismatch, import_picamera2
from unlens_device.install.service import CameraInUseError

log = logging.getLogger(__name__)

_BOARDS = {
    "ov5647": "Camera Module 1",
    "imx219": "Camera Module 2",
    "imx708": "Camera Module 3",
    "imx477": "HQ Camera",
    "imx296": "Global Shutter Camera",
}
_FIRST_EXPOSURE = Exposure(exposure_us=10_000)
_SHORTEST_FRAME_US = 33_333  # faster frames would only be copied and dropped
_BUFFERS = 4
_FRAMES_TO_CHANGE = _BUFFERS + 8  # a control waits behind the queued requests, then in the sensor
_FRAMES_TO_START = 3
_RESTART_ABOVE_US = 100_000  # beyond this, a restart is quicker than waiting out those frames
_SETTLE_TIMEOUT_S = 2.0
_CHECK_RIBBON = "Switch the Pi off, and reseat the ribbon cable at both ends."


def find_cameras() -> list[tuple[str, str]]:
    """The `--camera` value and a label for each camera module."""
    try:
        models = _models(import_picamera2())
    except CameraError:
        return []
    return [(f"pi:{n}" if n else "pi", _label(model)) for n, model in models.items()]


class PiCamera(Camera):
    """Streams raw frames of the whole sensor, with every automatic adjustment off."""

    def __init__(self, number: int = 0) -> None:
        self._picamera2 = import_picamera2()
        models = _models(self._picamera2)
        if number not in models:
            which = f" number {number}" if number else ""
            raise CameraError(f"No Pi camera{which} was found.", hint=_CHECK_RIBBON)
        self._name = _label(models[number])
        self._wanted: Exposure | None = None
        self._given: Exposure | None = None
        with self._translating_errors():
            self._picam = _open(self._picamera2, number)
        try:
            with self._translating_errors():
                self._prepare(models[number])
            self.configure(_FIRST_EXPOSURE)
        except BaseException:
            self.close()
            raise

    def _prepare(self, model: str) -> None:
        picam = self._picam
        mode = choose_mode(picam.sensor_modes)
        picam.configure(
            picam.create_still_configuration(
                main={"size": (320, 240), "format": "YUV420"},  # required, but never read
                raw={"size": mode["size"], "format": mode["unpacked"]},
                sensor={"output_size": mode["size"], "bit_depth": mode["bit_depth"]},
                buffer_count=_BUFFERS,
            )
        )
        granted, limits = picam.camera_configuration(), picam.camera_controls
        self._layout = layout = RawLayout.granted(granted)
        self.mode = SensorMode(
            sensor=model,
            height=layout.height,
            width=layout.width,
            bit_depth=layout.bit_depth,
            bayer=layout.bayer,
        )
        longest_frame_us = limits["FrameDurationLimits"][1]
        shortest_us, longest_us, _ = limits["ExposureTime"]
        self.exposure_range_us = (max(1, shortest_us), longest_us or longest_frame_us)
        self._min_gain, self.max_gain, _ = limits["AnalogueGain"]
        fixed = {"FrameDurationLimits": (_SHORTEST_FRAME_US, longest_frame_us), "AwbEnable": False}
        self._fixed_controls = {name: value for name, value in fixed.items() if name in limits}
        self.settings = {"RawFormat": granted["raw"]["format"], "AwbEnable": False}

    def configure(self, wanted: Exposure) -> Exposure:
        """Waits until frames show the change, and returns what their metadata says."""
        # A Module 3 starts at gain 1.12. Asking for 1 means "the least", and deserves no warning.
        wanted = Exposure(exposure_us=wanted.exposure_us, gain=max(wanted.gain, self._min_gain))
        if self._given and wanted == self._wanted:
            return self._given
        self._target = self.within_range(wanted)
        before, self._given, self._wanted = self._given, None, wanted
        with self._translating_errors():
            if not before or max(before.exposure_us, self._target.exposure_us) > _RESTART_ABOVE_US:
                self._picam.stop()
            self._given = self._settle(before if self._picam.started else None)
        warn_if_unmet(self._name, wanted, self._given)
        return self._given

    def read(self, timeout_s: float) -> Frame:
        with self._translating_errors():
            return self._frame(timeout_s, fresh=False)

    def capture(self, timeout_s: float) -> Frame:
        with self._translating_errors():
            return self._frame(timeout_s, fresh=True)

    def close(self) -> None:
        with suppress(RuntimeError, OSError):
            self._picam.close()

    def _settle(self, before: Exposure | None) -> Exposure:
        """Drop frames until one has the target's exposure, or the sensor will come no closer."""
        self._picam.set_controls(
            self._fixed_controls
            | {"ExposureTime": self._target.exposure_us, "AnalogueGain": self._target.gain}
        )
        self._picam.start()  # does nothing while it streams
        for _ in range(_FRAMES_TO_CHANGE if before else _FRAMES_TO_START):
            with self._request(_SETTLE_TIMEOUT_S, fresh=False) as request:
                given = _exposure(request.get_metadata())
            if given != before and meets(self._target, given):
                break
        return given

    def _frame(self, timeout_s: float, *, fresh: bool) -> Frame:
        if not self._picam.started:
            self._given = self._settle(before=None)
        with self._request(timeout_s, fresh=fresh) as request:
            metadata = request.get_metadata()
            with self._picamera2.MappedArray(request, "raw", write=False) as mapped:
                pixels = self._layout.decode(mapped.array)
        exposure, bit_depth = _exposure(metadata), self._layout.bit_depth
        return Frame(
            pixels,
            bit_depth,
            black_level=statistics.fmean(metadata["SensorBlackLevels"]) / 2 ** (16 - bit_depth),
            bayer=self._layout.bayer,
            exposure_us=exposure.exposure_us,
            gain=exposure.gain,
            monotonic_ns=metadata["SensorTimestamp"] - 1000 * exposure.exposure_us,
        )

    def _request(self, timeout_s: float, *, fresh: bool) -> Any:
        # The frame under way, the one wanted, and those that libcamera drops after a start.
        frames_s = 4 * max(self._target.exposure_us, _SHORTEST_FRAME_US) / 1e6
        return self._picam.captured_request(wait=timeout_s + frames_s, flush=fresh or None)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            # Left queued, the capture would keep a buffer, and a few of them would hang `stop`.
            self._picam.cancel_all_and_flush()
            self._picam.stop()
            raise CameraError(f"{self._name} sent no frame.", hint=_CHECK_RIBBON) from None
        except AttributeError as error:
            if "libcamera" not in str(error) and "ExposureTimeMode" not in str(error):
                raise
            raise binary_mismatch(error) from error  # picamera2 is newer than libcamera
        except (RuntimeError, OSError) as error:
            reason = str(error.__cause__ or error).rstrip(".")
            if "Failed to acquire" in reason:
                raise CameraInUseError(self._name) from error
            raise CameraError(f"{self._name} failed: {reason}.", "Run: unlens doctor") from error


def _models(picamera2: ModuleType) -> dict[int, str]:
    """By picamera2's camera number. It lists webcams too, which have no raw frames."""
    try:
        found = picamera2.Picamera2.global_camera_info()
    except RuntimeError as error:
        raise CameraError(f"libcamera did not start: {error}.", "Run: unlens doctor") from error
    return {number: info["Model"] for number, info in enumerate(found) if "/i2c" in info["Id"]}


def _open(picamera2: ModuleType, number: int) -> Any:
    """A failed `Picamera2()` leaks a pipe, which a service that keeps trying cannot afford."""
    picam = picamera2.Picamera2.__new__(picamera2.Picamera2)
    try:
        picam.__init__(number)
    except RuntimeError:
        if not picam.is_open:
            picam.notifymeread.close()
            os.close(picam.notifyme_w)
        raise
    return picam


def _label(model: str) -> str:
    return f"Raspberry Pi {_BOARDS.get(model.partition('_')[0], 'camera')} ({model})"


def _exposure(metadata: dict[str, Any]) -> Exposure:
    return Exposure(
        exposure_us=max(1, metadata["ExposureTime"]), gain=max(1.0, metadata["AnalogueGain"])
    )
