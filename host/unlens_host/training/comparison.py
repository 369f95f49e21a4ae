"""A new model beside what a device runs now, on the same captures."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from unlens.arrays import Image, shape_of
from unlens.bundle import Model, load_model
from unlens.datasets import open_pairs
from unlens.errors import InputError, naming
from unlens.imaging.forward import simulate
from unlens.imaging.metrics import psnr, ssim
from unlens.imaging.psf import psf_at
from unlens.imaging.raw import develop
from unlens.imaging.read import read_frame
from unlens.imaging.resize import fit_within, resize
from unlens.imaging.scenes import draw_scene
from unlens.imaging.view import cropped
from unlens.protocols import PROTOCOLS
from unlens.recon import METHODS
from unlens.recon.methods import build_method
from unlens_device.live.sizing import ITERATIONS, MOST_PIXELS
from unlens_device.web.replies import jpeg_address
from unlens_host.fleet import pulling
from unlens_host.fleet.link import Link
from unlens_host.training.runs import Run, Runs

MOST_SCORED, MOST_SHOWN, SIMULATED = 24, 8, 4
_SIMULATED_SNR_DB = 40


class Capture(NamedTuple):
    label: str
    measurement: Image
    target: Image | None


def compare(runs: Runs, run: Run, host: str | None) -> dict[str, Any]:
    """With no `host`, against `wiener`. Each picture is scored at its best brightness."""
    candidate = load_model(run.finished_bundle())
    rival_name, rival = _running_on(host, runs) if host else _method("wiener", candidate.psf)
    view = candidate.view.model_copy(update={"crop": None})
    samples: list[dict[str, Any]] = []
    scores: list[dict[str, dict[str, float]]] = []
    for label, measurement, target in _captures(runs, run, candidate):
        with naming(rival_name):
            made = {"before": rival(measurement), "after": candidate(measurement)}
        pictures = {
            side: cropped(resize(picture, candidate.shape), candidate.view.crop)
            for side, picture in made.items()
        }
        score = {}
        if target is not None:
            target = cropped(resize(target, candidate.shape), candidate.view.crop).clip(0, 1)
            fit = PROTOCOLS["gain-fit"].prepare
            pictures = {side: fit(picture, target)[0] for side, picture in pictures.items()}
            score = {
                s: {"psnr": psnr(p, target), "ssim": ssim(p, target)} for s, p in pictures.items()
            }
            scores.append(score)
            pictures["target"] = target
        if len(samples) < MOST_SHOWN:
            look = view.model_copy(update={"auto_brightness": target is None})
            shown = {side: jpeg_address(look.render(p)) for side, p in pictures.items()}
            samples.append({"label": label, "pictures": shown, "scores": score})
    means = {
        side: {name: fmean(score[side][name] for score in scores) for name in ("psnr", "ssim")}
        for side in ("before", "after")
    }
    kind = (
        "simulated captures" if run.record.order.device else "captures that it was not trained on"
    )
    return {
        "names": {"before": rival_name, "after": run.id},
        "scores": means,
        "scored_on": f"{len(scores)} {kind}",
        "samples": samples,
    }


def _captures(runs: Runs, run: Run, model: Model) -> Iterator[Capture]:
    if run.record.order.device:
        # Nobody knows what a device's own captures should show, so only simulated ones get a score.
        for path in sorted(run.pulled.glob(f"{pulling.CAPTURES}/*.png"))[SIMULATED - MOST_SHOWN :]:
            yield Capture(f"Capture {path.stem}", develop(read_frame(path), model.shape), None)
        assert model.psf is not None
        psf = psf_at(model.psf, model.shape)
        for seed in range(SIMULATED):
            scene = draw_scene(model.shape, np.random.default_rng([seed, 1]))
            measurement = simulate(scene, psf, _SIMULATED_SNR_DB, seed)
            yield Capture(f"Simulated {seed + 1}", measurement, scene)
        return
    folder = runs.pairs_folder(run.record.order)
    try:
        pairs = open_pairs(folder, split="validation")
    except InputError:
        pairs = open_pairs(folder, split="test")
    for index in range(min(len(pairs), MOST_SCORED)):
        pair = pairs[index]
        yield Capture(f"Sample {pair.id}", pair.measurement, pair.target)


def _running_on(host: str, runs: Runs) -> tuple[str, Callable[[Image], Image]]:
    with tempfile.TemporaryDirectory() as name, naming(host), Link.to(host, runs.roster) as link:
        folder = Path(name)
        running = pulling.pull(link, host, folder, shots=0).model or "wiener"
        psf = np.load(folder / pulling.PSF, allow_pickle=False)
        if (folder / pulling.ACTIVE_MODEL).exists():
            return running, load_model(folder / pulling.ACTIVE_MODEL, psf)
        return _method(running, psf)


def _method(name: str, psf: Image | None) -> tuple[str, Callable[[Image], Image]]:
    """One that needs only a PSF, as the live view runs it."""
    if psf is None:
        raise InputError("This model has no PSF to compare with.", "Choose a device.")
    psf = psf_at(psf, shape := fit_within(shape_of(psf), MOST_PIXELS))
    iterations = next((count for method, count in ITERATIONS.items() if method == name), None)
    method = build_method(name, psf, iterations) if name in METHODS else load_model("any-psf", psf)
    return name, lambda measurement: method(resize(measurement, shape))
