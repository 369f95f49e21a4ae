"""What the optimised lenslet mask gains, and how long mask design takes.

    python benchmarks/masks.py [speed] [real] [reconstruction] [crowded_layouts] [layouts]

The first three read photos and PSFs from the folder named in UNLENS_TEST_DATA.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from unlens.imaging.folders import list_photos
from unlens.imaging.forward import Convolution
from unlens.imaging.metrics import psnr
from unlens.imaging.psf import read_psf
from unlens.imaging.read import read_photo
from unlens.imaging.resize import cover
from unlens.optics.analysis import analyse_all
from unlens.optics.designs import make_design, mask_psf
from unlens.optics.information import FULL_SCALE_PHOTONS, READ_NOISE_PHOTONS, photo_scenes
from unlens.recon.methods import build_method

DATA = Path(os.environ.get("UNLENS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
PHOTOS = DATA / "photos-ccby-1000" / "images"
REAL_PSFS = {name: DATA / "pld-from-figures" / name / "psf.png" for name in ("rml", "diffuser")}
SETTINGS_TRIED = {
    "wiener": [{"strength": strength} for strength in (0.1, 0.3, 1, 3, 10)],
    "fista": [{"iterations": count} for count in (4, 8, 15, 30, 60, 120)],
    "admm": [{"strength": strength} for strength in (0.1, 1, 10, 100)],
}


def layouts():
    """Every layout is scored on its wave-optical PSF, not on the optimiser's model of it."""
    design, rng = make_design("rml"), np.random.default_rng(0)
    optimised = [make_design("rml", seed=seed).optimised().side_lobe() for seed in range(3)]
    print("Highest side lobe, optimised from seeds 0 to 2:", np.round(optimised, 3))
    lobes = [design.placed(design.problem.random_layout(rng)).side_lobe() for _ in range(1000)]
    print(f"1,000 random layouts: best {min(lobes):.3f}, median {np.median(lobes):.3f}")


def crowded_layouts():
    """With no least spacing, lenslets bunch up and leave one of them much of the aperture."""
    design, rng = make_design("rml"), np.random.default_rng(0)
    problem = design.problem
    drawn = list(rng.uniform(-0.5, 0.5, (1000, 11, 2)) * (problem.width_mm, problem.height_mm))
    drawn.sort(key=lambda layout: problem.side_lobe(layout, problem.cover(layout)[0]))
    lobes = np.array([design.placed(layout).side_lobe() for layout in drawn[:40]])
    shares = problem.cover(drawn[lobes.argmin()])[0]
    print(
        f"1,000 with no least spacing (the model's best 40 propagated): best {lobes.min():.3f}, "
        f"with shares from {shares.min():.0%} to {shares.max():.0%}; "
        f"{(lobes < design.side_lobe()).sum()} are below the stock layout"
    )


def reconstruction():
    """Each mask gets the setting that suits it on 3 photos, and is scored on 12 others."""
    shape, middle = (150, 240), np.s_[25:125, 70:170]
    scenes = np.zeros((15, *shape, 3), np.float32)
    for scene, path in zip(scenes, list_photos(PHOTOS), strict=False):
        scene[middle] = cover(read_photo(path).astype(np.float32) / 255, (100, 100))
    psfs = {kind: mask_psf(kind, shape) for kind in ("rml", "diffuser")}

    def score(solve, pairs):
        return np.mean([psnr(solve(seen)[middle].clip(0, 1), true[middle]) for seen, true in pairs])

    for photons in FULL_SCALE_PHOTONS, 256:
        for method, choices in SETTINGS_TRIED.items():
            scores = {}
            for kind, psf in psfs.items():
                rng, camera = np.random.default_rng(0), Convolution(psf)
                light = photons * np.array([camera(scene) for scene in scenes]).clip(0)
                counts = rng.poisson(light) + rng.normal(0, READ_NOISE_PHOTONS, light.shape)
                pairs = list(zip((counts / photons).astype(np.float32), scenes, strict=True))
                solvers = [build_method(method, psf, **settings) for settings in choices]
                tuning = [score(solve, pairs[:3]) for solve in solvers]
                scores[kind] = score(solvers[np.argmax(tuning)], pairs[3:])
            rml, diffuser = scores.values()
            print(
                f"{method}, {photons} photons at white: RML {rml:.2f} dB, "
                f"diffuser {diffuser:.2f} dB, gain {rml - diffuser:.2f} dB"
            )


def real():
    subjects = [(name, read_psf(path)) for name, path in REAL_PSFS.items()]
    rml, diffuser = analyse_all(subjects, photo_scenes(list_photos(PHOTOS)))
    for found in rml, diffuser:
        print(
            f"Real {found.name}: mean MTF {found.mean_mtf:.3f}, side lobe {found.side_lobe:.3f}, "
            f"{found.information_bits:.2f} bits a pixel, {found.bits_by_bit_depth[4]:.2f} at 4 bits"
        )
    behind = np.flatnonzero(np.less(rml.mtf, diffuser.mtf)).tolist()
    print(f"Of {len(rml.mtf)} frequencies, the RML's MTF is lower at: {behind}")


def speed():
    stack = DATA / "diffusercam-depth-stack"
    refocus = ["refocus", stack / "example_raw.png", *sorted(stack.glob("psf*")), "-o", "planes"]
    commands = {
        "design the RML": ["mask", "design", "-o", "mine"],
        "its PSF at 300×480": ["mask", "psf", "mine", "-o", "psf.png"],
        "its PSF at 1200×1920": ["mask", "psf", "mine", "--downsample", "1", "-o", "psf.png"],
        "analyse it": ["mask", "analyze", "mine"],
        "analyse and plot two real PSFs": ["mask", "analyze", *REAL_PSFS.values(), "-o", "p.png"],
        "refocus at four depths": refocus,
        "solve them as a volume": [*refocus, "--method", "volume"],
    }
    with tempfile.TemporaryDirectory() as folder:
        for label, words in commands.items():
            start, used = time.perf_counter(), sum(os.times()[2:4])
            program = Path(sys.executable).with_name("unlens")
            subprocess.run([program, *words], cwd=folder, check=True, capture_output=True)
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - used
            print(f"{label}: {wall:.1f} s, {cpu:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    trials = {
        trial.__name__: trial for trial in (speed, real, reconstruction, crowded_layouts, layouts)
    }
    for name in sys.argv[1:] or trials:
        trials[name]()
