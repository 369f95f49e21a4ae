"""From a recipe's network to its pipeline."""

import numpy as np
import torch
from torch import Tensor, nn

from unlens.arrays import Floats, Image, Shape, describe
from unlens.errors import InputError
from unlens.imaging.psf import psf_at
from unlens_models.nets.convnext import ConvNeXt
from unlens_models.nets.decoder import Decoder, EncoderDecoder
from unlens_models.nets.dlmd_unet import DlmdUNet
from unlens_models.nets.lit import LIT
from unlens_models.nets.swin import Swin
from unlens_models.nets.vit import ViT
from unlens_models.papers import inversions, spec
from unlens_models.papers.processors import Processor
from unlens_models.pipeline import Pipeline, Stage

MIN_SIDE = 32


def build_model(
    network: spec.ModularNetwork | spec.Direct, shape: Shape, psf: Image | None
) -> Pipeline:
    """For measurements of `shape`. The PSF may be of another scale."""
    if min(shape) < MIN_SIDE:
        raise InputError(f"{describe(shape)} is too small: each side needs {MIN_SIDE} pixels.")
    if not isinstance(network, spec.ModularNetwork):
        return Pipeline(shape, [DirectStage(network, shape)])
    planes = None if psf is None else unit_planes(psf_at(psf, shape))
    return build_modular(network, shape, planes, (shape[0] // 2, shape[1] // 2))


def unit_planes(psf: Image) -> Floats:
    return np.ascontiguousarray(np.moveaxis(psf / np.linalg.norm(psf), 2, 0))


def build_modular(
    network: spec.ModularNetwork, shape: Shape, psf: Floats | None, origin: Shape
) -> Pipeline:
    inversion = _inversion(network.inversion, shape, psf, origin)
    if not network.inversion.learning_rate:
        inversion.requires_grad_(False)
    return Pipeline(shape, [Before(network), inversion, After(network)])


def _inversion(
    wanted: spec.Inversion, shape: Shape, psf: Floats | None, origin: Shape
) -> inversions.Inversion:
    if isinstance(wanted, spec.SeparableInversion) and (wanted.matrices or psf is not None):
        return inversions.Separable(wanted, psf, shape)
    if psf is None:
        raise InputError("This model inverts the camera's PSF.", hint="Give it with --psf.")
    match wanted:
        case spec.AdmmInversion():
            return inversions.Admm(wanted, psf, origin)
        case spec.FistaInversion():
            return inversions.Fista(wanted, psf, origin)
        case spec.WienerInversion():
            return inversions.Wiener(wanted, psf, origin)
    return inversions.TrainInv(psf, origin)


def normalized(pictures: Tensor) -> Tensor:
    pictures = pictures.clamp(min=0)
    return pictures / pictures.amax((1, 2, 3), keepdim=True).clamp(min=1e-12)


class Before(Stage):
    inputs, outputs, exact = ("measurement",), ("prepared",), True

    def __init__(self, network: spec.ModularNetwork) -> None:
        super().__init__()
        self._background = network.background
        self.pre = Processor(network.pre) if network.pre else nn.Identity()

    def forward(self, measurement: Tensor) -> tuple[Tensor]:
        return (self.pre((measurement - self._background).clamp(min=0)),)


class After(Stage):
    inputs, outputs, exact = ("inverted",), ("picture",), True
    gain: Tensor
    """From the inversion's units to the targets', for a model that does not normalize."""

    def __init__(self, network: spec.ModularNetwork) -> None:
        super().__init__()
        self._normalize, self._clip = network.normalize, network.inversion.kind == "traininv"
        self.post = Processor(network.post) if network.post else nn.Identity()
        self.register_buffer("gain", torch.ones(()))

    def forward(self, inverted: Tensor) -> tuple[Tensor]:
        return (self.finish(self.post(inverted.clamp(min=0) if self._clip else inverted)),)

    def finish(self, pictures: Tensor) -> Tensor:
        return normalized(pictures) if self._normalize else pictures * self.gain


class DirectStage(Stage):
    """The order, scale and orientation that a network expects are part of its graph."""

    inputs, outputs, exact = ("measurement",), ("picture",), True

    def __init__(self, network: spec.Direct, shape: Shape) -> None:
        super().__init__()
        self._spec, self.network = network, _direct_network(network, shape)
        self.reading = (
            f"input_gain: {network.input_gain:.3f}, clip: {network.clip}, "
            f"upside_down: {network.upside_down}, channels: {network.channels}"
        )
        self._flips = [1] * (network.channels == "BGR") + [2] * network.upside_down

    def forward(self, measurement: Tensor) -> tuple[Tensor]:
        planes = self._turned(measurement) * self._spec.input_gain
        if self._spec.clip:
            planes = planes.clamp(0, 1)
        if self._spec.kind == "lit":
            planes = planes.flatten(0, 1)[:, None]
        return (self._turned(self.network(planes).float().reshape(measurement.shape)),)

    def _turned(self, pictures: Tensor) -> Tensor:
        return pictures.flip(self._flips) if self._flips else pictures


def _direct_network(wanted: spec.Direct, shape: Shape) -> nn.Module:
    encoder: nn.Module
    match wanted:
        case spec.VitNetwork():
            return ViT(wanted.width, wanted.depth, wanted.patch, shape)
        case spec.UNetNetwork():
            return DlmdUNet(wanted.widths)
        case spec.ConvNeXtNetwork():
            encoder = ConvNeXt(wanted.widths, wanted.depths)
            if wanted.imagenet:
                encoder.start_from_imagenet()
        case spec.SwinNetwork():
            encoder = Swin(wanted.widths, wanted.depths, wanted.patch)
        case spec.LitNetwork():
            encoder = LIT(wanted.widths, wanted.depths, shape)
    channels = sum(wanted.widths), *wanted.decoder, 1 if wanted.kind == "lit" else 3
    return EncoderDecoder(encoder, Decoder(channels, fast=wanted.fast_decoder))
