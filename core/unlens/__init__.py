"""Lensless imaging: read a capture and a PSF, and reconstruct the picture.

Images are float32 arrays of height × width × RGB, black at 0 and full scale at 1.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ONNX Runtime reads this once, at import, and reports usage unless it is set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from unlens.bundle import load_model as load_model
    from unlens.errors import UnlensError as UnlensError
    from unlens.imaging.forward import simulate as simulate
    from unlens.imaging.psf import read_psf as read_psf
    from unlens.imaging.read import read_image as read_image
    from unlens.recon.admm import ADMM as ADMM
    from unlens.recon.gradient import FISTA as FISTA
    from unlens.recon.gradient import GradientDescent as GradientDescent
    from unlens.recon.gradient import Nesterov as Nesterov
    from unlens.recon.refined import Refined as Refined
    from unlens.recon.wiener import Wiener as Wiener

# Loaded on first use, so that `unlens --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "ADMM": "recon.admm",
    "FISTA": "recon.gradient",
    "GradientDescent": "recon.gradient",
    "Nesterov": "recon.gradient",
    "Refined": "recon.refined",
    "UnlensError": "errors",
    "Wiener": "recon.wiener",
    "load_model": "bundle",
    "read_image": "imaging.read",
    "read_psf": "imaging.psf",
    "simulate": "imaging.forward",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'unlens' has no attribute {name!r}")
    return getattr(import_module(f"unlens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
