"""Time and peak memory of the commands on files and the Python calls, on small and large inputs.

    python benchmarks/commands/scale.py [all] [WORD...]

Each runs from a cold start, in a process of its own. Words choose the cases whose names hold one.
`all` adds the largest inputs, which take some minutes and up to 6 GB.
A case named `to train` is stopped at its first training step, in a run of two minutes.
Growth is the power of the size by which processor time rises from the row above: 1 is linear.
"""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNLENS = str(Path(sys.executable).with_name("unlens"))
MP = [0.1, 1.2, 12]
ONE = "reconstruct capture-{0}.png -o out/picture.png"
WITH_PSF = f"{ONE} --psf psf-{{0}}.png"
TINY = "reconstruct tiny-{0}/lensless --psf tiny-{0}/psf.png --method wiener -o out"
SCORE = "evaluate pairs-{0} --model dlmd --protocol convrml-dlmd"
EXPORT = "dataset export set-{0} --format webdataset -o out"
EXPERIMENT = "experiment snr set-{0} --small --no-lpips --set training.steps=2 -o out"
TRAIN = "--minutes 2 --progress out -o out/model.unlens"

# A name, its sizes, the further sizes of `all`, and a command or Python in which {0} is the size.
CASES = [
    ("--help", [1], [], "--help"),
    ("reconstruct, dlmd (MP)", MP, [], f"{ONE} --model dlmd"),
    ("reconstruct, a new PSF (MP)", [0.1], [], WITH_PSF),
    ("reconstruct, any-psf (MP)", MP, [], WITH_PSF),
    ("reconstruct, wiener (MP)", MP, [], f"{WITH_PSF} --method wiener"),
    *(
        (f"{name}, 2 iterations (MP)", MP[:n], MP[n:], f"{WITH_PSF} --method {name} --iterations 2")
        for name, n in {"refined": 2, "admm": 2, "fista": 2, "nesterov": 0, "gd": 0}.items()
    ),
    ("270×480 files", [20, 200], [], "reconstruct pairs-{0}/lensless --model dlmd -o out"),
    ("36×64 files", [1000, 10_000], [], TINY),
    ("simulate (MP)", MP[:2], [12], "simulate photo-{0}.jpg --psf psf-{0}.png --snr 40 -o out"),
    ("evaluate, 270×480 pairs", [20, 200], [], SCORE),
    ("evaluate 1%", [], [10_000, 100_000], "evaluate set-{0} --method wiener --protocol plain"),
    ("refocus, 4 planes (MP)", [0.1], [1.2, 12], "refocus capture-{0}.png depths -o out"),
    ("dataset info", [10_000, 100_000], [], "dataset info set-{0}"),
    ("dataset info, paired files", [], [1000, 10_000], "dataset info tiny-{0}"),
    ("dataset verify --quick", [10_000, 100_000], [], "dataset verify set-{0} --quick"),
    ("dataset verify", [1000], [10_000], "dataset verify set-{0}"),
    ("dataset import", [1000], [10_000], "dataset import tiny-{0} -o out"),
    ("dataset export", [1000], [10_000], EXPORT),
    ("mask design, lenslets", [], [11, 110], "mask design --lenslets {0} -o out"),
    ("mask design, cells across", [750], [2400], "mask design diffuser --cells {0} -o out"),
    ("mask psf, 480 wide", [1], [], "mask psf -o out"),
    ("mask psf, 12 MP", [], [1], "mask psf --sensor imx708 --downsample 1 -o out"),
    ("mask analyze, a mask", [1], [], "mask analyze rml"),
    ("mask analyze, a PSF (MP)", [], [0.1, 12], "mask analyze psf-{0}.png"),
    ("to train, 270×480 pairs", [200], [10_000], f"train pairs-{{0}} {TRAIN}"),
    ("to train, 36×64 samples", [1000], [100_000], f"train set-{{0}} {TRAIN}"),
    ("to train, photos", [100], [10_000], f"train --psf psf-0.1.png --photos photos-{{0}} {TRAIN}"),
    ("to train, 12 MP photos", [], [1000], f"train --psf psf-0.1.png --photos large {TRAIN}"),
    ("to train, convnext", [], [200, 10_000], f"train pairs-{{0}} --recipe convnext {TRAIN}"),
    ("to train, distill", [], [200, 10_000], f"distill dlmd pairs-{{0}}/lensless {TRAIN}"),
    ("experiment, 2 steps a trial", [], [1000, 10_000], EXPERIMENT),
    ("recipes", [1], [], "recipes"),
    ("recipes, one", [1], [], "recipes convnext"),
    ("export", [1], [], "export dlmd -o out/model.onnx"),
    ("import", [], [1], "import unet.pth --trained-on dlmd -o out/model.unlens"),
    ("quantize", [], [200, 10_000], "quantize dlmd pairs-{0} -o out/model.unlens"),
    ("card", [1], [], "card boot"),
    ("cad, one part", [], [1], "cad cover -o out"),
    ("cad, every part", [], [1], "cad -o out"),
    ("bench", [], [1], "bench"),
    ("read_image (MP)", MP, [], "import unlens; unlens.read_image('capture-{0}.png')"),
    ("read_psf (MP)", MP, [], "import unlens; unlens.read_psf('psf-{0}.png')"),
    ("load_model", [1], [], "import unlens; unlens.load_model('dlmd')"),
    (
        "open_pairs",
        [10_000, 100_000],
        [],
        "import unlens.datasets as d; d.open_pairs('set-{0}')[0]",
    ),
]


def measure(line: str, home: Path) -> tuple[float, float, float]:
    """Seconds, processor seconds and peak megabytes. A child's peak starts at its parent's size,
    which is why this process imports nothing large."""
    command = [sys.executable, "-c", line] if ";" in line else [UNLENS, *line.split()]
    environment = os.environ | {"UNLENS_CACHE": str(home / "cache")}
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL)
    if stopped := TRAIN in line:
        wait_for_training(process, home / "out/progress.json")
        os.kill(process.pid, signal.SIGKILL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    shutil.rmtree(home / "out", ignore_errors=True)
    if process.returncode and not stopped and not line.startswith("quantize"):  # it may refuse
        sys.exit(f"This failed: {line}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return seconds, usage.ru_utime + usage.ru_stime, kilobytes / 1000


def wait_for_training(process: subprocess.Popen, progress: Path) -> None:
    while not (progress.exists() and json.loads(progress.read_bytes())["phase"] == "Training"):
        if process.poll() is not None:
            sys.exit(f"This failed: {process.args}")
        time.sleep(0.05)


def report(home: Path, words: list[str]) -> None:
    print(f"{'':30}{'size':>8}{'s':>8}{'CPU s':>8}{'peak MB':>9}{'growth':>8}")
    chosen = set(words) - {"all"}
    for name, sizes, further, line in CASES:
        if chosen and not any(word in name for word in chosen):
            continue
        before = None
        for size in sizes + further * ("all" in words):
            seconds, cpu, megabytes = measure(line.format(size), home)
            growth = f"{math.log(cpu / before[1], size / before[0]):8.2f}" if before else ""
            print(f"{name:30}{size:8,}{seconds:8.2f}{cpu:8.2f}{megabytes:9.0f}{growth}", flush=True)
            before = size, cpu


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [sys.executable, "-m", "benchmarks.commands.inputs", scratch]
        subprocess.run(inputs, cwd=Path(__file__).parents[2], check=True)
        report(Path(scratch), sys.argv[1:])
