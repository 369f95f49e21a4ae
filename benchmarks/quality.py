"""Quality on real captures, and how steady it is.

python benchmarks/quality.py DLMD      # the folder with psf.png and test/
"""

import sys
from pathlib import Path

import numpy as np

import unlens
from unlens.datasets import open_pairs
from unlens.evaluation import mean_scores, score
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import psf_at
from unlens.imaging.resize import resize
from unlens.imaging.scenes import draw_scene
from unlens.protocols import PROTOCOLS

HALF = 135, 240
ELECTRONS_AT_FULL_SCALE = 100_000

dlmd = Path(sys.argv[1])
psf = unlens.read_psf(dlmd / "psf.png")
pairs = list(open_pairs(dlmd / "test", PixelSettings(bit_depth=12, black_level=64)))
rng = np.random.default_rng(0)


def report(name, reconstruct, protocol):
    scores = mean_scores([each.scores for each in score(reconstruct, pairs, PROTOCOLS[protocol])])
    print(f"{name:44}{scores['psnr']:6.2f} dB  SSIM {scores['ssim']:.3f}  {protocol}", flush=True)


def at_half_size(reconstruct):
    return lambda measurement: reconstruct(resize(measurement, HALF))


def dimmed(model, exposure):
    """A shorter exposure has the shot noise of its fewer photons."""

    def reconstruct(measurement):
        variance = exposure * (1 - exposure) * measurement.clip(0) / ELECTRONS_AT_FULL_SCALE
        return model(rng.normal(exposure * measurement, np.sqrt(variance))) / exposure

    return reconstruct


def flicker(model, frames=20):
    """The largest jump in the picture's gain while a square crosses a still scene."""
    scene, gains = draw_scene(model.shape, rng) * 0.8, []
    for frame in range(frames):
        moved = scene.copy()
        moved[50:80, 40 + 3 * frame : 70 + 3 * frame] = 0.9
        gains.append(model(unlens.simulate(moved, model.psf, 45, frame)).mean() / moved.mean())
    return np.abs(np.diff(gains)).max() / np.mean(gains)


live, any_psf = unlens.load_model("dlmd"), unlens.load_model("any-psf", psf)
report("wiener", unlens.Wiener(psf), "gain-fit-dlmd")
report("wiener at 135×240", at_half_size(unlens.Wiener(psf_at(psf, HALF))), "gain-fit-dlmd")
report("refined at 135×240", at_half_size(unlens.Refined(psf_at(psf, HALF))), "gain-fit-dlmd")
for name, model, protocol in ("any-psf", any_psf, "gain-fit-dlmd"), ("dlmd", live, "convrml-dlmd"):
    report(name, model, protocol)
    for exposure in (4, 16):
        report(f"{name}, 1/{exposure} of the exposure", dimmed(model, 1 / exposure), protocol)
    report(f"{name}, 20% stray light", lambda y, m=model: m(y + 0.2 * y.mean()), protocol)
report("dlmd-best", unlens.load_model("dlmd-best"), "convrml-dlmd")
demo = unlens.load_model("demo")
for name, model in ("demo", demo), ("any-psf", unlens.load_model("any-psf", demo.psf)):
    print(f"{name}: largest jump in brightness between frames {flicker(model):.2%}")
