"""Which models each experiment trains, and what the papers found for them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from unlens_models.recipe import Settings

MODULAR, CONVRML = "modular-dlmd", "convrml-dlmd"


class Trial(NamedTuple):
    recipe: str
    protocol: str
    value: float | str | None = None
    """Of what the experiment varies."""
    change: Settings | None = None
    paper: str = ""
    """The paper's own result."""


class Inputs(NamedTuple):
    training_pairs: int
    cameras: list[str]
    drunet: Path | None


class Experiment(NamedTuple):
    title: str
    varies: str
    trials: Callable[[Inputs], list[Trial]]


def _methods(inputs: Inputs) -> list[Trial]:
    tuned = {"network": {"post": {"weights": inputs.drunet}}}
    denoiser = {"network": {"inversion": {"denoiser": {"weights": inputs.drunet}}}}
    plug_and_play = Trial("plug-and-play", MODULAR, None, denoiser, "14.9 dB, LPIPS 0.590")
    return [
        Trial("admm100", MODULAR, paper="15.2 dB, LPIPS 0.547"),
        *[plug_and_play] * bool(inputs.drunet),
        Trial("unrolled20", MODULAR, paper="13.3 dB, LPIPS 0.424"),
        Trial("unrolled20-drunet", MODULAR, None, tuned, "23.4 dB, LPIPS 0.204"),
        Trial("traininv-drunet", MODULAR, None, tuned, "21.7 dB, LPIPS 0.246"),
        Trial("unet2-unrolled20-unet2", MODULAR, paper="25.3 dB, LPIPS 0.175"),
        Trial("unet2-traininv-unet2", MODULAR, paper="22.7 dB, LPIPS 0.224"),
        Trial("unet", CONVRML, paper="17.29 dB, SSIM 0.583"),
        Trial("vit", CONVRML, paper="21.26 dB, SSIM 0.630"),
        Trial("swin", CONVRML, paper="21.19 dB, SSIM 0.633"),
        Trial("lit", CONVRML, paper="22.32 dB, SSIM 0.671"),
        Trial("convnext", CONVRML, paper="25.37 dB, SSIM 0.762"),
        Trial("wiener-small", CONVRML),
        Trial("live", CONVRML),
    ]


def _snr(_: Inputs) -> list[Trial]:
    return [
        Trial(recipe, MODULAR, snr, {"loss": {"snr_db": snr}})
        for recipe in ("unrolled20", "unrolled20-unet2", "unet2-unrolled20")
        for snr in (0, 10, 20)
    ]


def _auxiliary(_: Inputs) -> list[Trial]:
    found = {0: "25.3 dB, LPIPS 0.175", 0.1: "0.301 dB less, LPIPS 4.13% more"}
    return [
        Trial("unet2-unrolled20-unet2", MODULAR, a, {"loss": {"auxiliary": a}}, found.get(a, ""))
        for a in (0, 0.01, 0.03, 0.1)
    ]


def _dataset_size(inputs: Inputs) -> list[Trial]:
    sizes = [max(inputs.training_pairs * quarters // 4, 1) for quarters in (1, 2, 3)]
    fewer = [Trial("convnext", CONVRML, n, {"training": {"max_pairs": n}}) for n in sizes]
    return [*fewer, Trial("convnext", CONVRML, inputs.training_pairs)]


def _cameras(inputs: Inputs) -> list[Trial]:
    return [
        Trial(recipe, "plain", camera)
        for recipe in ("convnext", "wiener-small")
        for camera in inputs.cameras
    ]


EXPERIMENTS = {
    "methods": Experiment("Both papers' methods", "", _methods),
    "snr": Experiment("Shot noise in training and test", "SNR (dB)", _snr),
    "auxiliary": Experiment("The auxiliary loss", "Weight", _auxiliary),
    "dataset-size": Experiment("The size of the training set", "Pairs", _dataset_size),
    "cameras": Experiment("One model, behind different masks", "Camera", _cameras),
}
