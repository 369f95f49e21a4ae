"""The colour settings of a dart, which pylon's emulator lacks, on a small fake node map."""

from types import SimpleNamespace

import pytest

from unlens.errors import CameraError
from unlens_device.cameras.basler_nodes import make_linear

AS_SHIPPED = {
    "UserSetSelector": "UserSet1",
    "PixelFormat": "BayerRG8",
    "ReverseX": True,
    "ExposureAuto": "Continuous",
    "GainAuto": "Continuous",
    "BalanceWhiteAuto": "Continuous",
    "BslLightSourcePreset": "Daylight6500K",
    "BalanceRatioSelector": "Red",
    "BalanceRatioRed": 1.0,
    "BalanceRatioGreen": 1.32,
    "BalanceRatioBlue": 1.65,
    "BslColorSpace": "sRgb",
    "Gamma": 1.0,
    "BslDefectPixelCorrectionMode": "On",
}


class Dart:
    UserSetLoad = SimpleNamespace(Execute=lambda: None)

    def __init__(self, values, formats=("Mono12", "BayerRG8", "BayerRG12p", "BayerRG12"), stuck=()):
        self.values, self.formats, self.stuck = dict(values), formats, stuck

    def __getattr__(self, name):
        return Node(
            self, name + self.values["BalanceRatioSelector"] if name == "BalanceRatio" else name
        )


class Node:
    def __init__(self, dart, name):
        self.dart, self.name, self.Symbolics = dart, name, dart.formats

    def IsReadable(self):
        return self.name in self.dart.values

    def IsWritable(self):
        return self.IsReadable() and self.name not in self.dart.stuck

    @property
    def Value(self):
        return self.dart.values[self.name]

    @Value.setter
    def Value(self, value):
        self.dart.values[self.name] = value
        if self.name in ("BalanceWhiteAuto", "BslLightSourcePreset"):
            self.dart.values["BalanceRatioBlue"] = 1.4


def without(*starts):
    return {name: value for name, value in AS_SHIPPED.items() if not name.startswith(starts)}


def test_a_dart_as_shipped_becomes_linear_and_its_settings_are_read_back():
    dart = Dart(AS_SHIPPED)
    pixel_format, settings = make_linear(dart, "daA1920-160uc", 12)
    assert pixel_format == ("BayerRG12", 12, "RGGB")
    assert settings.items() <= dart.values.items()
    assert set(AS_SHIPPED) - set(settings) == {"UserSetSelector", "BalanceRatioSelector"}
    assert set(settings.values()) == {"BayerRG12", "Off", False, 1.0}


def test_an_older_dart_has_other_names():
    older = without("Bsl") | {"BslColorSpaceMode": "sRGB", "LightSourcePreset": "Daylight5000K"}
    pixel_format, settings = make_linear(Dart(older, ["BayerGB12"]), "daA2500-14uc", 12)
    assert pixel_format.bayer == "GBRG"
    assert (settings["BslColorSpaceMode"], settings["LightSourcePreset"]) == ("RGB", "Off")


def test_a_mono_dart_needs_no_colour_settings():
    dart = Dart(without("Bsl", "Balance"), ["Mono8", "Mono12"])
    assert make_linear(dart, "daA1920-160um", 12)[0] == ("Mono12", 12, None)


@pytest.mark.parametrize(
    ("dart", "reason"),
    [
        (Dart(without("BslColorSpace")), "no setting BslColorSpace"),
        (Dart(AS_SHIPPED, stuck=["BslColorSpace"]), "BslColorSpace stays sRgb"),
        (Dart(AS_SHIPPED, formats=["BGR8", "BayerRG12p"]), "none of BGR8, BayerRG12p"),
    ],
    ids=["missing", "stuck", "no raw"],
)
def test_a_dart_that_cannot_be_made_linear_is_refused(dart, reason):
    with pytest.raises(CameraError, match=reason):
        make_linear(dart, "daA1920-160uc", 12)
