"""Basler USB cameras, through pypylon."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from unlens.errors import CameraError
from unlens.frame import Frame
from unlens_device.cameras.base import Camera, Exposure, SensorMode
from unlens_device.cameras.basler_nodes import make_linear
from unlens_device.cameras.limits import warn_if_unmet
from unlens_device.install.bindings import import_pylon
from unlens_device.install.service import CameraInUseError

log = logging.getLogger(__name__)

_USB, _EMULATED = "BaslerUsb", "BaslerCamEmu"
_LINK_BYTES_PER_S = 320_000_000  # what one USB 3 link carries, shared by the cameras on it
_BROKEN_FRAMES_TOLERATED = 2
_CHECK_CABLE = "Check its USB 3 cable. Several cameras need a powered hub."


def find_cameras() -> list[tuple[str, str]]:
    """The `--camera` value and a label for each camera. Emulated ones are never offered."""
    try:
        return [(f"basler:{found.GetSerialNumber()}", _label(found)) for found in _enumerate(_USB)]
    except CameraError:
        return []


class BaslerCamera(Camera):
    """Every frame is triggered when it is asked for, so none is stale and none has old settings.

    With no `serial`, opens the only real camera. pylon's emulator opens only by its serial number.
    Frames have the most bits that the camera offers, up to `bit_depth`.
    """

    def __init__(self, serial: str | None = None, bit_depth: int = 12) -> None:
        self._pylon = pylon = import_pylon()
        found = _choose(serial)
        self.serial: str = found.GetSerialNumber()
        self._name = _label(found)
        self.nodes: Any = pylon.InstantCamera()
        try:
            with self._translating_errors():
                self.nodes.Attach(pylon.TlFactory.GetInstance().CreateDevice(found))
                self.nodes.Open()
                self._prepare(found.GetModelName(), bit_depth)
        except BaseException:
            self.close()
            raise

    def _prepare(self, model: str, bit_depth: int) -> None:
        nodes = self.nodes
        pixel_format, self.settings = make_linear(nodes, model, bit_depth)
        self.mode = SensorMode(
            sensor=model,
            height=nodes.Height.Value,
            width=nodes.Width.Value,
            bit_depth=pixel_format.bit_depth,
            bayer=pixel_format.bayer,
        )
        self.exposure_range_us = (math.ceil(nodes.ExposureTime.Min), int(nodes.ExposureTime.Max))
        self.max_gain = _factor(nodes.Gain.Max)
        self._exposure = self._read_exposure()
        nodes.TriggerSelector.Value = "FrameStart"
        nodes.TriggerMode.Value = "On"
        nodes.TriggerSource.Value = "Software"
        nodes.MaxNumBuffer.Value = 2  # fits the 16 MB that Linux allows USB by default
        if (sharing := len(_enumerate(_USB))) > 1:
            nodes.DeviceLinkThroughputLimitMode.TrySetValue("On")
            nodes.DeviceLinkThroughputLimit.TrySetValue(
                _LINK_BYTES_PER_S // sharing, self._pylon.IntegerValueCorrection_Nearest
            )
        if nodes.BslUSBSpeedMode.GetValueOrDefault("SuperSpeed") != "SuperSpeed":
            log.warning("%s is on a USB 2 link, and will be slow. Use a USB 3 port.", self._name)

    def configure(self, wanted: Exposure) -> Exposure:
        nearest = self._pylon.FloatValueCorrection_ClipToRange
        with self._translating_errors():
            self.nodes.ExposureTime.SetValue(float(wanted.exposure_us), nearest)
            self.nodes.Gain.SetValue(20 * math.log10(wanted.gain), nearest)
            self._exposure = self._read_exposure()
        warn_if_unmet(self._name, wanted, self._exposure)
        return self._exposure

    def read(self, timeout_s: float) -> Frame:
        return self.capture(timeout_s)

    def capture(self, timeout_s: float) -> Frame:
        timeout_ms = math.ceil(1000 * timeout_s + self._exposure.exposure_us / 1000)
        with self._translating_errors():
            for _ in range(1 + _BROKEN_FRAMES_TOLERATED):
                if frame := self._trigger(timeout_ms):
                    return frame
        raise CameraError(f"{self._name} keeps sending broken frames.", hint=_CHECK_CABLE)

    def close(self) -> None:
        with suppress(self._pylon.GenericException):
            self.nodes.DestroyDevice()

    def _trigger(self, timeout_ms: int) -> Frame | None:
        nodes, or_raise = self.nodes, self._pylon.TimeoutHandling_ThrowException
        if nodes.IsCameraDeviceRemoved():
            raise self._unplugged()
        if not nodes.IsGrabbing():
            nodes.StartGrabbing(self._pylon.GrabStrategy_OneByOne)
        if nodes.CanWaitForFrameTriggerReady():
            nodes.WaitForFrameTriggerReady(timeout_ms, or_raise)
        began_ns = time.monotonic_ns()
        nodes.ExecuteSoftwareTrigger()
        with nodes.RetrieveResult(timeout_ms, or_raise) as result:
            if not result.GrabSucceeded():  # a broken frame still has a full-size array
                return None
            return Frame(
                result.Array,
                self.mode.bit_depth,
                bayer=self.mode.bayer,
                exposure_us=self._exposure.exposure_us,
                gain=self._exposure.gain,
                monotonic_ns=began_ns,
            )

    def _read_exposure(self) -> Exposure:
        return Exposure(
            exposure_us=round(self.nodes.ExposureTime.Value), gain=_factor(self.nodes.Gain.Value)
        )

    def _unplugged(self) -> CameraError:
        return CameraError(f"{self._name} was unplugged.", hint=_CHECK_CABLE)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except self._pylon.GenericException as error:
            # A late frame would otherwise answer the next trigger.
            with suppress(self._pylon.GenericException):
                self.nodes.StopGrabbing()
            if self.nodes.IsCameraDeviceRemoved():
                raise self._unplugged() from error
            if isinstance(error, self._pylon.TimeoutException):
                raise CameraError(f"{self._name} sent no frame.", hint=_CHECK_CABLE) from error
            if "exclusively opened" in str(error):
                raise CameraInUseError(self._name) from error
            raise _failure(self._name, error) from error


def _enumerate(device_class: str) -> list[Any]:
    """Without a class to look for, pylon would broadcast on the network for GigE cameras."""
    pylon = import_pylon()
    wanted = pylon.DeviceInfo()
    wanted.SetDeviceClass(device_class)
    try:
        found = pylon.TlFactory.GetInstance().EnumerateDevices([wanted])
    except pylon.GenericException as error:
        raise _failure("The search for Basler cameras", error) from error
    return sorted(found, key=lambda camera: camera.GetSerialNumber())


def _choose(serial: str | None) -> Any:
    real = _enumerate(_USB)
    serials = ", ".join(camera.GetSerialNumber() for camera in real)
    if not serial and len(real) > 1:
        raise CameraError(
            f"There are several Basler cameras: {serials}.", hint="Choose one as basler:SERIAL."
        )
    for camera in [*real, *_enumerate(_EMULATED)] if serial else real:
        if not serial or camera.GetSerialNumber() == serial:
            return camera
    raise CameraError(
        f"No Basler camera {f'with serial number {serial} ' if serial else ''}was found.",
        hint=f"Connected: {serials}." if real else "Check its USB cable, then run: unlens doctor",
    )


def _label(camera: Any) -> str:
    return f"Basler {camera.GetModelName()} ({camera.GetSerialNumber()})"


def _factor(decibels: float) -> float:
    return max(1.0, round(math.pow(10, decibels / 20), 4))


def _failure(subject: str, error: Exception) -> CameraError:
    reason = str(error).partition(" : ")[0].rstrip(".")  # the rest is a line of pylon's source
    return CameraError(f"{subject} failed: {reason}.", hint="Run: unlens doctor")
