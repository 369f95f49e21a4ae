"""The part of a recipe that describes one of the papers' models. Defaults are the papers'."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from unlens.bundle.manifest import MAX_SOLVER_STEPS
from unlens.formats import Record
from unlens_models.live.spec import PassShape

Width = Annotated[int, Field(ge=4, le=4096)]
Depth = Annotated[int, Field(ge=1, le=64)]
FourWidths = tuple[Width, Width, Width, Width]
FourDepths = tuple[Depth, Depth, Depth, Depth]
Steps = Annotated[int, Field(ge=1, le=MAX_SOLVER_STEPS)]


class DRUNetSpec(Record):
    kind: Literal["drunet", "unet2"]
    widths: FourWidths = (64, 128, 256, 512)
    blocks: Depth | None = None
    """At each level: by default 4 for drunet and 2 for unet2."""
    weights: Path | None = None
    """A file to start from, such as DPIR's drunet_color.pth."""
    scaling: Literal["maximum", "legacy"] = "maximum"
    """`legacy` does not divide its input, and multiplies by the maximum of each channel."""


class SmallUNetSpec(PassShape):
    kind: Literal["small-unet"]


Processor = Annotated[DRUNetSpec | SmallUNetSpec, Field(discriminator="kind")]


class InversionSpec(Record):
    learning_rate: NonNegativeFloat = 0.01
    """Penalties are learned as logarithms, so this is a relative change. With 0 they are fixed."""


class AdmmInversion(InversionSpec):
    kind: Literal["admm"]
    steps: Steps = 20
    penalties: tuple[PositiveFloat, PositiveFloat, PositiveFloat, PositiveFloat] = (1e-4,) * 3 + (
        2e-4,
    )
    """The mu1, mu2, mu3 and tau that every step starts with."""
    denoiser: DRUNetSpec | None = None
    """Makes it plug-and-play. The denoiser is never trained."""
    noise_level: NonNegativeFloat = 0.05
    """What the denoiser is told, out of 255."""


class FistaInversion(InversionSpec):
    kind: Literal["fista"]
    steps: Steps = 20
    step_size: PositiveFloat = 1.8
    """Over the PSF's peak power."""


class TrainInvInversion(InversionSpec):
    kind: Literal["traininv"]
    learning_rate: NonNegativeFloat = 1e-3


class WienerInversion(InversionSpec):
    """`wiener` learns its PSF too, and `tikhonov` only its regularization."""

    kind: Literal["wiener", "tikhonov"]
    regularization: PositiveFloat = 1e-3


class SeparableInversion(InversionSpec):
    kind: Literal["separable"]
    regularization: PositiveFloat = 1e-3
    matrices: Path | None = None
    """An .npz with `left` and `right`, for measurement = left · scene · rightᵀ. Without it, they
    come from the separable part of the PSF."""


Inversion = Annotated[
    AdmmInversion | FistaInversion | TrainInvInversion | WienerInversion | SeparableInversion,
    Field(discriminator="kind"),
]


class ModularNetwork(Record):
    kind: Literal["modular"]
    max_pixels: int = Field(default=36_000, ge=1024)
    pre: Processor | None = None
    inversion: Inversion
    post: Processor | None = None
    normalize: bool = True
    """Divide each picture, and its target, by its own maximum."""
    background: float = 0
    """A level to take from each measurement."""


class DirectNetwork(Record):
    """One network from measurement to picture, with no PSF."""

    max_pixels: int = Field(default=150_000, ge=1024)
    input_gain: PositiveFloat = 1
    """The measurement is multiplied by this and, if `clip`, held to 0…1."""
    clip: bool = True
    upside_down: bool = False
    """The network sees the measurement flipped vertically, and its picture is flipped back."""
    channels: Literal["RGB", "BGR"] = "RGB"


class DecodedNetwork(DirectNetwork):
    decoder: FourWidths = (512, 256, 128, 64)
    fast_decoder: bool = True
    """Both compute the same function from the same weights."""


class ConvNeXtNetwork(DecodedNetwork):
    kind: Literal["convnext"]
    widths: FourWidths = (96, 192, 384, 768)
    depths: FourDepths = (3, 3, 9, 3)
    imagenet: bool = False
    """Start the encoder from its ImageNet weights."""


class SwinNetwork(DecodedNetwork):
    kind: Literal["swin"]
    widths: FourWidths = (128, 256, 512, 1024)
    depths: FourDepths = (2, 2, 6, 2)
    patch: PositiveInt = 15

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if any(width > 32 and width % 32 for width in self.widths):
            raise ValueError("widths above 32 must be multiples of 32, the width of a head")
        return self


class LitNetwork(DecodedNetwork):
    kind: Literal["lit"]
    widths: FourWidths = (64, 128, 256, 512)
    depths: FourDepths = (2, 2, 2, 2)

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.widths[0] % 2 or any(width % self.widths[0] for width in self.widths):
            raise ValueError("widths must be multiples of the first, and that must be even")
        return self


class VitNetwork(DirectNetwork):
    kind: Literal["vit"]
    width: Width = Field(default=128, multiple_of=8)
    depth: Depth = 6
    patch: int = Field(default=15, ge=1, le=16)


class UNetNetwork(DirectNetwork):
    kind: Literal["unet"]
    widths: tuple[Width, ...] = Field(default=(24, 64, 128, 256, 512), min_length=1, max_length=5)


Direct = ConvNeXtNetwork | SwinNetwork | LitNetwork | VitNetwork | UNetNetwork


class Objective(Record):
    """The weight of each loss, and the noise to train against."""

    mse: NonNegativeFloat = 1
    l1: NonNegativeFloat = 0
    lpips: NonNegativeFloat = 0
    auxiliary: NonNegativeFloat = 0
    """Of the same losses on the inversion's output."""
    snr_db: float | None = Field(default=None, ge=-30, le=100)
    """Shot noise for every measurement, as `unlens simulate --snr` adds it."""
    region: Literal["crop", "frame"] = "crop"
    """`crop` is the dataset's own, or --crop."""

    @model_validator(mode="after")
    def _some_loss(self) -> Self:
        if not (self.mse or self.l1 or self.lpips):
            raise ValueError("one of mse, l1 and lpips must be above 0")
        return self
