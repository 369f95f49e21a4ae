"""Turning the checkpoints that ConvRML and LenslessPiCam publish into bundles.

The names and shapes in a checkpoint say which network it is. What they cannot say is asked for.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import PIL.Image
import torch

from unlens.arrays import Floats, Shape, describe, shape_of
from unlens.bundle import Bundle
from unlens.datasets.listing import DLMD_SHAPE, DLMD_VIEW
from unlens.errors import InputError, naming
from unlens.formats import parse
from unlens.imaging.decode import read_bytes
from unlens.imaging.fourier import padded_shape
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import as_image
from unlens.imaging.read import decode_frame
from unlens.imaging.resize import same_frame
from unlens.imaging.view import View
from unlens_models.export import export, probe
from unlens_models.papers.models import After, Before, build_model, build_modular, unit_planes
from unlens_models.papers.spec import Direct, ModularNetwork
from unlens_models.pipeline import Pipeline
from unlens_models.recipe import Recipe, Settings
from unlens_models.tensors import from_image
from unlens_models.weights import Weights, check_same_layout, read_weights

Scaling = Literal["legacy", "maximum"]


class Source(NamedTuple):
    """What a published model was trained on."""

    shape: Shape
    view: View
    direct_input: Settings


SOURCES = {
    "dlmd": Source(DLMD_SHAPE, DLMD_VIEW, {"upside_down": True, "input_gain": 1 / 0.9}),
    "pld-rml": Source((300, 480), View(crop=(31, 270, 128, 367)), {}),
    "pld-diffuser": Source((300, 480), View(crop=(13, 289, 104, 380)), {}),
}

_MARKS = {
    "encoder.downsample_layers.": "convnext",
    "encoder.patch_embed.": "swin",
    "positional_encoding.": "vit",
    "Encoder.patch_embed1.": "lit",
    "down1.encode.": "unet",
}
_PENALTIES = "_mu1_p", "_mu2_p", "_mu3_p", "_tau_p"
_FISTA = "_alpha_p", "_tk_p"
_MODULAR_MARKS = *_PENALTIES, *_FISTA, "pre_process_", "post_process_"
_MODULAR_DLMD_SHAPE = 135, 240


class Facts(NamedTuple):
    """What the user knows of a checkpoint."""

    trained_on: str | None
    psf: Path | None
    scaling: Scaling | None
    size: Shape | None
    pixels: PixelSettings


def import_bundle(checkpoint: Path, facts: Facts, name: str) -> tuple[Pipeline, Bundle]:
    weights, source = read_weights(checkpoint), SOURCES.get(facts.trained_on or "")
    if kind := direct_kind(weights):
        if not source:
            raise InputError(
                "The weights do not say how their input was scaled and turned.",
                hint="Name the dataset with --trained-on.",
            )
        model, psf, view = import_direct(weights, source), None, source.view
        description = f"ConvRML's {kind}, trained on {facts.trained_on}."
    else:
        shape = facts.size or (_MODULAR_DLMD_SHAPE if facts.trained_on == "dlmd" else None)
        if not any(key.startswith(_MODULAR_MARKS) for key in weights):
            raise InputError(
                "This is no checkpoint of ConvRML or LenslessPiCam.",
                hint=f"Its first keys are {', '.join(list(weights)[:3])}.",
            )
        if not (facts.psf and facts.scaling and shape):
            raise InputError(
                "LenslessPiCam's weights do not hold their PSF, scaling or size.",
                hint="Give --psf, --scaling, and --trained-on dlmd or --size.",
            )
        learned = checkpoint.with_name(checkpoint.name.replace("recon_", "psf_") + ".npy")
        model, planes = import_modular(
            weights, shape, facts.psf, learned if learned.exists() else None, facts.scaling
        )
        psf = np.moveaxis(planes, 0, 2)
        view = (source.view if source else View()).model_copy(update={"auto_brightness": True})
        description = f"LenslessPiCam's modular model, with {facts.scaling} scaling."
    about = {"name": name, "description": description, "pixels": facts.pixels, "view": view}
    example = from_image(probe(model.shape, psf))[None]
    return model, export(
        model, example, psf, shape=source.shape if source else model.shape, **about
    )


def direct_kind(weights: Weights) -> str | None:
    marked = (kind for mark, kind in _MARKS.items() if any(n.startswith(mark) for n in weights))
    return next(marked, None)


def import_direct(weights: Weights, source: Source, **sizes: object) -> Pipeline:
    """`sizes` are those of the network, where they are not the paper's."""
    kind = direct_kind(weights)
    as_stored: Settings = {"channels": "BGR", "clip": False}
    reading = as_stored if kind == "unet" else source.direct_input
    network = parse(Recipe, {"network": {"kind": kind} | reading | sizes}).network
    assert isinstance(network, Direct)
    model = build_model(network, source.shape, None)
    own = model.stages[0].get_submodule("network")
    names = {_published_name(name, network.kind): name for name in own.state_dict()}
    check_same_layout(dict(zip(names, own.state_dict().values(), strict=True)), weights)
    own.load_state_dict({names[name]: tensor for name, tensor in weights.items()})
    return model


def _published_name(name: str, kind: str) -> str:
    name = name.replace("decoder.layers.", "decoder.FNN1007.f.")
    return name[0].upper() + name[1:] if kind == "lit" else name


def import_modular(
    weights: Weights, shape: Shape, psf_file: Path, learned_psf: Path | None, scaling: Scaling
) -> tuple[Pipeline, Floats]:
    """Also returns the PSF's planes."""
    psf, background = _published_psf(psf_file, shape, reverse=scaling == "legacy")
    inversion: Settings = {"kind": "traininv"}
    if _PENALTIES[0] in weights:
        inversion = {"kind": "admm", "steps": len(weights[_PENALTIES[0]])}
    elif _FISTA[0] in weights:
        inversion = {"kind": "fista", "steps": len(weights[_FISTA[0]])}
    elif not learned_psf:
        raise InputError(
            "With no unrolled solver this is TrainInv, which needs the PSF that it learned.",
            hint="Put the model's psf_epochBEST.npy beside it.",
        )
    if learned_psf:
        psf = _learned_psf(learned_psf, shape)
    processors = {place: _processor(weights, place, scaling) for place in ("pre", "post")}
    settings = {"kind": "modular", "inversion": inversion, "background": background}
    # The published convolution centres the PSF on its grid, which at some sizes is a pixel off.
    top, left = (
        size // 2 - (size - n) // 2 for size, n in zip(padded_shape(shape), shape, strict=True)
    )
    model = build_modular(parse(ModularNetwork, settings | processors), shape, psf, (top, left))
    _load_modular(model, weights, inversion["kind"])
    return model, psf


def _processor(weights: Weights, place: str, scaling: Scaling) -> Settings | None:
    prefix = f"{place}_process_model."
    if not any(name.startswith(prefix) for name in weights):
        return None
    firsts = [
        f"{prefix}{level}.0.res.0.weight" for level in ("m_down1", "m_down2", "m_down3", "m_body")
    ]
    if missing := [name for name in firsts if name not in weights]:
        raise InputError(f"The weights do not fit the network.\nMissing: {'; '.join(missing)}")
    blocks = sum(bool(re.fullmatch(rf"{prefix}m_body\.\d+\.res\.0\.weight", n)) for n in weights)
    widths = [len(weights[name]) for name in firsts]
    return {"kind": "drunet", "widths": widths, "blocks": blocks, "scaling": scaling}


def _load_modular(model: Pipeline, weights: Weights, kind: str) -> None:
    before, inversion, after = model.stages
    assert isinstance(before, Before) and isinstance(after, After)
    wanted: Weights = {}
    for place, processor in (("pre", before.pre), ("post", after.post)):
        for name, tensor in processor.state_dict().items():
            name = name.replace("network.", "model.").replace("noise_level", "param")
            wanted[f"{place}_process_{name}"] = tensor
    logarithms: Weights = {}
    if kind == "admm":
        columns = inversion.state_dict()["log_penalties"].unbind(1)
        logarithms = dict(zip(_PENALTIES, columns, strict=True))
    elif kind == "fista":
        logarithms = dict(zip(_FISTA, inversion.state_dict().values(), strict=True))
    check_same_layout(wanted | logarithms, weights)
    for name, tensor in wanted.items():
        tensor.copy_(weights[name])
    for name, tensor in logarithms.items():  # they were used as absolute values
        tensor.copy_(weights[name].abs().clamp(min=torch.finfo().tiny).log())


def _published_psf(path: Path, shape: Shape, *, reverse: bool) -> tuple[Floats, float]:
    """As LenslessPiCam prepares it, and the background that it also takes from measurements."""
    with naming(path):
        frame = decode_frame(read_bytes(path), PixelSettings())
        counts = as_image(frame.pixels.astype(np.float32), "PSF")
        _check_frame(shape_of(counts), shape)
        background = counts[:15, :15].mean((0, 1))
        planes = [
            PIL.Image.fromarray(plane).resize(shape[::-1], PIL.Image.Resampling.BILINEAR)
            for plane in np.moveaxis((counts - background).clip(0), 2, 0)
        ]
        psf = np.dstack([np.asarray(plane) for plane in planes[:: -1 if reverse else 1]])
        if not psf.max() > 0:
            raise InputError("The PSF is blank.")
    depths = (2**bits - 1 for bits in (8, 10, 12, 16) if counts.max() < 2**bits)
    full_scale = 1 if frame.pixels.dtype.kind == "f" else next(depths, frame.full_scale)
    return unit_planes(psf), float(background.mean() / full_scale)


def _learned_psf(path: Path, shape: Shape) -> Floats:
    with naming(path):
        try:
            psf = np.load(path, allow_pickle=False).astype(np.float32).reshape(*shape, -1)
        except (ValueError, EOFError, AttributeError) as error:
            raise InputError(f"This is not a PSF of {describe(shape)}.") from error
        return np.ascontiguousarray(np.moveaxis(as_image(psf, "PSF"), 2, 0))


def _check_frame(psf: Shape, shape: Shape) -> None:
    if not same_frame(psf, shape):
        raise InputError(
            f"The PSF is {describe(psf)}, which no scaling turns into {describe(shape)}."
        )
