"""libcamera's plain value types. picamera2 patches methods onto them."""

from dataclasses import dataclass
from enum import Enum
from types import SimpleNamespace

PixelFormat = str
SensorConfiguration = SimpleNamespace
Orientation = Enum(
    "Orientation", [f"Rotate{turn}{flip}" for turn in (0, 90, 180, 270) for flip in ("", "Mirror")]
)
StreamRole = Enum("StreamRole", "Raw StillCapture VideoRecording Viewfinder")
ControlType = Enum("ControlType", "Rectangle Size Other")


@dataclass
class Size:
    width: int
    height: int


@dataclass
class Rectangle:
    x: int
    y: int
    width: int
    height: int


class Transform:
    def __init__(self, other=None, hflip=0, vflip=0, transpose=0):
        vars(self).update(
            vars(other) if other else {"hflip": hflip, "vflip": vflip, "transpose": transpose}
        )

    def __str__(self):
        return f"Transform({vars(self)})"


class ColorSpace:
    YcbcrEncoding = SimpleNamespace(Null=0)
    Range = SimpleNamespace(Full=0)
    Raw = staticmethod(lambda: ColorSpace("Raw"))
    Sycc = staticmethod(lambda: ColorSpace("Sycc"))
    Smpte170m = staticmethod(lambda: ColorSpace("Smpte170m"))
    Rec709 = staticmethod(lambda: ColorSpace("Rec709"))

    def __init__(self, other):
        self.primaries = self.transferFunction = str(other)
        self.ycbcrEncoding = self.range = 0

    def __str__(self):
        return self.primaries


@dataclass(frozen=True)
class Id:
    """Names a control, a property or an item of metadata."""

    name: str
    type: ControlType = ControlType.Other


controls = SimpleNamespace(
    AnalogueGain=Id("AnalogueGain"),
    AnalogueGainMode=Id("AnalogueGainMode"),
    AwbEnable=Id("AwbEnable"),
    ExposureTime=Id("ExposureTime"),
    ExposureTimeMode=Id("ExposureTimeMode"),
    FrameDurationLimits=Id("FrameDurationLimits"),
    NoiseReductionMode=Id("NoiseReductionMode"),
    ScalerCrop=Id("ScalerCrop", ControlType.Rectangle),
    SensorBlackLevels=Id("SensorBlackLevels"),
    SensorTimestamp=Id("SensorTimestamp"),
    draft=SimpleNamespace(NoiseReductionModeEnum=SimpleNamespace(Fast=1, HighQuality=2, Minimal=3)),
)
