"""Cameras, opened by the names that users type. A maker's library loads only when it is chosen."""

from pathlib import Path

from unlens.arrays import Image
from unlens.errors import InputError
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens_device.cameras.base import Camera

SPECS = "pi, basler, basler:SERIAL, sim or replay:DIR"


def split_spec(spec: str) -> tuple[str, str]:
    """The kind of camera, and what follows its colon."""
    kind, _, detail = spec.partition(":")
    sound = {
        "pi": detail.isdecimal() or not detail,
        "basler": True,
        "sim": not detail,
        "replay": bool(detail),
    }
    if not sound.get(kind):
        raise InputError(f"{spec!r} is not a camera.", hint=f"Give {SPECS}.")
    return kind, detail


def open_camera(
    spec: str,
    *,
    psf: Image | None = None,
    pixels: PixelSettings = AS_STORED,
    remembered: PixelSettings = AS_STORED,
) -> Camera:
    """`psf` is the simulated camera's mask. `pixels` and `remembered` say how a replay is read."""
    kind, detail = split_spec(spec)
    if kind == "pi":
        from unlens_device.cameras.pi import PiCamera

        return PiCamera(int(detail or 0))
    if kind == "basler":
        from unlens_device.cameras.basler import BaslerCamera

        return BaslerCamera(detail or None, pixels.bit_depth or 12)
    if kind == "replay":
        from unlens_device.cameras.replay import ReplayCamera

        return ReplayCamera(Path(detail).expanduser(), pixels, remembered)

    from unlens_device.cameras.sim import BenchCamera

    if psf is None:
        from unlens.bundle import load_model

        psf = load_model("demo").psf
    assert psf is not None, "the demo model has a PSF"
    return BenchCamera(psf)


def find_cameras() -> list[tuple[str, str]]:
    """The spec and label of each real camera that is plugged in."""
    from unlens_device.cameras import basler, pi

    return pi.find_cameras() + basler.find_cameras()
