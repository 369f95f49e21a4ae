"""The kinds of mask, by name."""

from unlens.arrays import Image, Shape
from unlens.errors import InputError
from unlens.formats import parse
from unlens.optics.designs.base import Design
from unlens.optics.designs.coded import Mls, Mura, ZonePlate
from unlens.optics.designs.diffusers import Diffuser, PhaseContour
from unlens.optics.designs.lenslets import Lens, LensletArray, RandomLenslets
from unlens.optics.propagate import compute_psf
from unlens.optics.sensors import PAPER_SENSOR, sensor_named

KINDS: dict[str, type[Design]] = {
    "rml": RandomLenslets,
    "diffuser": Diffuser,
    "lenslet-array": LensletArray,
    "zone-plate": ZonePlate,
    "mura": Mura,
    "mls": Mls,
    "phase-contour": PhaseContour,
    "lens": Lens,
}


def make_design(kind: str, sensor: str = PAPER_SENSOR, **settings: object) -> Design:
    """A kind's preset, scaled to fill as much of `sensor` as it does of the paper's."""
    if kind not in KINDS:
        raise InputError(f"{kind!r} is no kind of mask.", hint=f"Choose from {', '.join(KINDS)}.")
    fields = KINDS[kind].model_fields
    wanted, paper = sensor_named(sensor), sensor_named(PAPER_SENSOR)
    scale = min(wanted.width_mm / paper.width_mm, wanted.height_mm / paper.height_mm)
    scaled = {name: round(fields[name].default * scale, 2) for name in KINDS[kind].SCALED}
    return parse(KINDS[kind], {"sensor": sensor.lower(), **scaled, **settings})


def mask_psf(
    kind: str = "rml", shape: Shape = (300, 480), sensor: str = PAPER_SENSOR, **settings: object
) -> Image:
    """The PSF of a preset mask on the whole sensor, resampled to `shape`."""
    return compute_psf(make_design(kind, sensor, **settings).build(), shape)
