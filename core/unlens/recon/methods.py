"""The methods that need no training, by name."""

from unlens.arrays import Image
from unlens.errors import InputError
from unlens.progress import Progress, ignore_progress
from unlens.recon import METHODS as METHODS
from unlens.recon.admm import ADMM, DEFAULT_TAU
from unlens.recon.base import Reconstructor
from unlens.recon.gradient import FISTA, GradientDescent, Nesterov
from unlens.recon.refined import Refined
from unlens.recon.wiener import Wiener

_DESCENTS = {"fista": FISTA, "nesterov": Nesterov, "gd": GradientDescent}


def build_method(
    name: str,
    psf: Image,
    iterations: int | None = None,
    strength: float = 1.0,
    progress: Progress = ignore_progress,
) -> Reconstructor:
    """`strength` multiplies the smoothing of `wiener`, `refined` and `admm` only."""
    if name not in METHODS:
        raise InputError(f"{name!r} is not one of the methods: {', '.join(METHODS)}.")
    if name == "wiener":
        return Wiener(psf, strength=strength)
    if name == "refined":
        return Refined(psf, iterations or 8, strength=strength, progress=progress)
    if name == "admm":
        return ADMM(psf, iterations or 100, tau=DEFAULT_TAU * strength, progress=progress)
    return _DESCENTS[name](psf, iterations or 300, progress=progress)
