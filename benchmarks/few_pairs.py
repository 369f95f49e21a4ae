"""What a few pairs buy: the `live` recipe, for the same number of steps each time.

    python benchmarks/few_pairs.py dlmd DLMD PHOTOS     # about 35 minutes on one core
    python benchmarks/few_pairs.py rig PHOTOS           # about 10

DLMD holds psf.png, train/ and test/. The rig is the simulated one.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

UNLENS = Path(sys.executable).with_name("unlens")
STEPS = "--set", "training.steps=1000"


def unlens(*words):
    command = [UNLENS, *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def report(name, dataset, protocol, *choice):
    found = json.loads(
        unlens("evaluate", dataset, *choice, "--protocol", protocol, "--lpips", "--json")
    )
    print(
        f"{name:28}{protocol:15}{found['psnr']:6.2f} dB  "
        f"SSIM {found['ssim']:.3f}  LPIPS {found['lpips']:.3f}",
        flush=True,
    )


def dlmd(scratch, data, photos):
    model = scratch / "model.unlens"
    options = "--psf", data / "psf.png", "--bit-depth", 12, "--black-level", 64
    options += "--photos", photos, *STEPS, "-o", model
    pairs = data / "train", "--crop", "0:210,62:442"
    runs = {
        "0 pairs": ("train",),
        "10 pairs": ("train", *pairs, "--set", "training.max_pairs=10"),
        "50 pairs": ("train", *pairs, "--set", "training.max_pairs=50"),
        "150 pairs": ("train", *pairs),
        "150 pairs, distilled": ("distill", "dlmd-best", *pairs),
    }
    for name, words in runs.items():
        unlens(*words, *options)
        protocol = "gain-fit-dlmd" if name == "0 pairs" else "convrml-dlmd"
        report(name, data / "test", protocol, "--model", model)


def rig(scratch, photos):
    plan, dataset, model = scratch / "rig.yaml", scratch / "dataset", scratch / "model.unlens"
    unlens("rig", "init", "--sim", "-o", plan)
    unlens("collect", plan, "-o", dataset, "--count", 150)
    for camera in ("rml", "diffuser"):
        psf = "--psf", dataset / "calibration" / f"{camera}-psf.npy"
        report(f"{camera}, wiener", dataset / camera, "gain-fit-crop", *psf, "--method", "wiener")
        report(f"{camera}, any-psf", dataset / camera, "gain-fit-crop", *psf)
        unlens("train", dataset / camera, "--photos", photos, *STEPS, "-o", model)
        report(f"{camera}, trained", dataset / camera, "plain-crop", "--model", model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"dlmd": dlmd, "rig": rig}[sys.argv[1]](Path(folder), *map(Path, sys.argv[2:]))
