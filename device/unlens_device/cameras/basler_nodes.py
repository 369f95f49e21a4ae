"""The settings that make a Basler camera's pixels proportional to light."""

import math
from typing import Any, NamedTuple

from unlens.errors import CameraError
from unlens.frame import Bayer

Value = str | float | bool


class PixelFormat(NamedTuple):
    name: str
    bit_depth: int
    bayer: Bayer | None


_ORDERS: tuple[Bayer, ...] = ("RGGB", "GRBG", "GBRG", "BGGR")
# Best first. A colour camera offers Mono formats too, but computes them from the mosaic.
_PIXEL_FORMATS = [
    *(PixelFormat(f"Bayer{o[:2]}{bits}", bits, o) for bits in (12, 10, 8) for o in _ORDERS),
    *(PixelFormat(f"Mono{bits}", bits, None) for bits in (12, 10, 8)),
]

# The order matters: the automatic white balance and the preset both write the balance ratios.
_LINEAR: dict[str, Value] = {
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "BslLightSourcePreset": "Off",
    "LightSourcePreset": "Off",
    "BslColorSpace": "Off",  # sRgb adds a gamma even when Gamma is 1
    "BslColorSpaceMode": "RGB",
    "Gamma": 1.0,
    "DigitalShift": 0,
    "BlackLevel": 0.0,  # its unit differs by model, so no other value is known in counts
    "BslBrightness": 0.0,
    "BslContrast": 0.0,
    "BslHue": 0,
    "BslSaturation": 1.0,
    "BslDefectPixelCorrectionMode": "Off",  # it would take a PSF's sharp peaks for defects
}
# A dart has one name of each group, by its age. Without it, nothing shows that frames are linear.
_EVERY_DART_HAS = [("ExposureAuto",), ("GainAuto",), ("Gamma",)]
_COLOUR_DARTS_HAVE = [
    ("BalanceWhiteAuto",),
    ("BslLightSourcePreset", "LightSourcePreset"),
    ("BslColorSpace", "BslColorSpaceMode"),
]


def make_linear(nodes: Any, model: str, max_bits: int) -> tuple[PixelFormat, dict[str, Value]]:
    """Undo whatever the camera arrived with. Returns its settings as read back."""
    nodes.UserSetSelector.Value = "Default"  # the factory's region, with no binning or test image
    nodes.UserSetLoad.Execute()
    settings = _set_present(nodes, {"ReverseX": False, "ReverseY": False})
    pixel_format = _best_pixel_format(nodes, max_bits)
    settings |= _set_present(nodes, {"PixelFormat": pixel_format.name} | _LINEAR)
    if nodes.BalanceRatioSelector.IsWritable():
        for colour in ("Red", "Green", "Blue"):
            nodes.BalanceRatioSelector.Value = colour
            settings[f"BalanceRatio{colour}"] = _set(nodes, "BalanceRatio", 1.0)
    if model.startswith("da"):
        for names in _EVERY_DART_HAS + (_COLOUR_DARTS_HAVE if pixel_format.bayer else []):
            if settings.keys().isdisjoint(names):
                raise _not_linear(f"it has no setting {names[0]}")
    return pixel_format, settings


def _best_pixel_format(nodes: Any, max_bits: int) -> PixelFormat:
    offered = nodes.PixelFormat.Symbolics
    for pixel_format in _PIXEL_FORMATS:
        if pixel_format.name in offered and pixel_format.bit_depth <= max_bits:
            return pixel_format
    raise _not_linear(f"none of {', '.join(offered)} is unpacked raw of up to {max_bits} bits")


def _set_present(nodes: Any, wanted: dict[str, Value]) -> dict[str, Value]:
    return {
        name: _set(nodes, name, value)
        for name, value in wanted.items()
        if getattr(nodes, name).IsReadable()  # `hasattr` is true for any name
    }


def _set(nodes: Any, name: str, value: Value) -> Value:
    node = getattr(nodes, name)
    if not _same(node.Value, value) and node.IsWritable():
        node.Value = value
    found: Value = node.Value
    if not _same(found, value):
        raise _not_linear(f"{name} stays {found} when set to {value}")
    return found


def _same(found: Any, wanted: Value) -> bool:
    return found == wanted if isinstance(wanted, str) else math.isclose(found, wanted, abs_tol=0.01)


def _not_linear(reason: str) -> CameraError:
    return CameraError(
        f"The Basler camera cannot give linear raw frames: {reason}.",
        hint="Update its firmware, or use a supported model such as the dart daA1920-160uc.",
    )
