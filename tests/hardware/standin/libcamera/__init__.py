"""A stand-in for libcamera's Python binding, over which the real picamera2 runs.

It is awkward where a Pi is: the granted format and Bayer order differ from those asked for, rows
end in junk, controls land late and rounded, frames arrive after newer ones have begun, and a
camera has one owner. It shows that unlens handles what is documented of a Pi, and no more.

The folder named in LIBCAMERA_STANDIN is the bench, which another process may change at any time:

    bench.json   "sensors": model names, "pi": 4 or 5, and optionally the faults "only_compressed"
                 and "cut_exposure_at_us"
    light.npy    RGB of any size; 1 reaches full scale in 10 ms
    loose        while this file exists no frames come, as with a loose ribbon
"""

import sys

from .camera import CameraConfiguration, CameraManager, FrameMetadata, Request
from .values import (
    ColorSpace,
    ControlType,
    Orientation,
    PixelFormat,
    Rectangle,
    SensorConfiguration,
    Size,
    StreamRole,
    Transform,
    controls,
)

_libcamera = sys.modules[__name__]

__all__ = [
    "CameraConfiguration",
    "CameraManager",
    "ColorSpace",
    "ControlType",
    "FrameMetadata",
    "Orientation",
    "PixelFormat",
    "Rectangle",
    "Request",
    "SensorConfiguration",
    "Size",
    "StreamRole",
    "Transform",
    "controls",
]
