"""Installs unlens in five ways, outside the checkout, and uses it there.

    python benchmarks/commands/installs.py [wheel] [git] [lowest] [bookworm] [extras]

It needs a package index. `git` installs the last commit, on the newest Python that is here.
`lowest` has the oldest base and `host` extra, and `extras` the oldest of the other three. Its torch
is the one that runs this script, because another is a download of several GB.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests" / "stored" / "core"
SHOWN = "numpy", "opencv-python-headless", "onnxruntime", "pydantic", "pillow"
BASE_USES = (
    "reconstruct capture.png --psf psf.png -o picture.png",
    "reconstruct capture.png --model bundles/two-pass.unlens -o a.npy"
    " --bit-depth 16 --black-level 0",
    "simulate picture.png --psf psf.png --snr 40 -o simulated.png",
    "evaluate dataset --method admm --iterations 3 --protocol gain-fit-crop --sheet sheet.png",
    "dataset verify dataset",
)
HOST_USES = (
    "dataset export dataset --format huggingface -o exported",
    "dataset import exported -o imported",
    "mask analyze psf.png -o plots.png",
    "rig init --sim -o plan.yaml",
)
OTHER_USES = (
    "train --psf psf.png --small --set training.steps=2 --tensorboard board -o mine.unlens",
    "export mine.unlens -o mine.onnx",
    "cad --stack hq 4.5 -o parts",
)
NEEDING_AN_EXTRA = {
    "train --psf psf.png -o model": "train",
    "evaluate dataset --method gd --protocol plain --lpips": "train",
    "rig dashboard plan.yaml": "host",
    "push demo localhost": "host",
    "mask analyze psf.png -o plots.png": "host",
    "dataset export dataset --format huggingface -o exported": "host",
    "cad -o parts": "cad",
}
SAME_PICTURE = """
import numpy as np
assert np.allclose(np.load("a.npy")[::2, ::2], np.load("expected/two-pass.npy"), atol=0.003)
"""


def run(*words: object, status: int = 0, **options) -> str:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    if done.returncode != status or "Traceback" in done.stderr:
        raise RuntimeError(f"{' '.join(map(str, words))}\n{done.stderr[-1500:]}")
    return done.stdout + done.stderr


def find_uv(home: Path) -> Path:
    if found := shutil.which("uv"):
        return Path(found)
    run(sys.executable, "-m", "pip", "install", "--target", home / "uv", "uv")
    return home / "uv" / "bin" / "uv"


def demo_picture(unlens: Path, folder: Path) -> bytes:
    command = [unlens, "demo", "--no-browser", "--port", "0"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as demo:
        try:
            if not (port := re.search(r":(\d+)", demo.stdout.readline())):
                raise RuntimeError("The demo did not start.")
            url = f"http://127.0.0.1:{port[1]}/api/v1/live?after=0"
            return next(filter(None, (direct.open(url, timeout=60).read() for _ in range(20))), b"")
        finally:
            demo.terminate()


def oldest_other_extras() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    wanted = [*extras["train"], *extras["cad"], *extras["basler"]]
    # matplotlib is `lowest`'s to try: its oldest needs NumPy 1, and build123d needs NumPy 2.
    tried_here = (need for need in wanted if not need.startswith(("torch>", "matplotlib>")))
    return [need.replace(">=", "==") for need in tried_here]


def trial(name: str, uv: Path, wheel: Path, home: Path) -> str:
    folder = shutil.copytree(STORED, home / f"{name} é")
    python, unlens = (folder / "venv" / "bin" / program for program in ("python", "unlens"))
    newest = run(uv, "python", "list", "--only-installed").split()[0]
    run(uv, "venv", "--python", newest if name == "git" else sys.executable, folder / "venv")
    install = uv, "pip", "install", "--python", python
    if name == "lowest":
        lowest = "--resolution", "lowest-direct", "--only-binary", ":all:"
        run(*install, *lowest, "--extra", "host", "-r", ROOT / "pyproject.toml")
    if name == "extras":  # only pip knows of a torch that its own settings provide
        pip = sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"
        run(*pip, "--no-deps", f"torch=={version('torch')}")
    sources = {
        "extras": [f"{wheel}[train,cad,basler]", *oldest_other_extras()],
        "git": [f"git+{ROOT.as_uri()}"],
        "bookworm": [wheel, "numpy==1.24.2", "opencv-python-headless==4.11.*"],
    }
    run(*install, *sources.get(name, [wheel]))

    for line in BASE_USES + {"lowest": HOST_USES, "extras": OTHER_USES}.get(name, ()):
        run(unlens, *line.split(), cwd=folder)
    run(python, "-c", SAME_PICTURE, cwd=folder)
    if not demo_picture(unlens, folder).startswith(b"\xff\xd8"):
        raise RuntimeError("The demo served no picture.")
    for line, extra in NEEDING_AN_EXTRA.items() if name == "wheel" else ():
        if f'".[{extra}]"' not in (said := run(unlens, *line.split(), status=1, cwd=folder)):
            raise RuntimeError(f"`{line}` does not name [{extra}]: {said}")
    versions = run(uv, "pip", "freeze", "--python", python).split()
    shown = [pinned for pinned in versions if pinned.partition("==")[0] in SHOWN]
    return ", ".join([run(python, "--version").strip(), *shown])


def main(home: Path, names: list[str]) -> int:
    os.environ |= {"XDG_DATA_HOME": str(home), "UNLENS_CACHE": str(home / "cache")}
    os.environ.pop("PYTHONPATH", None)
    uv, failures = find_uv(home), 0
    run(uv, "build", "--wheel", "--out-dir", home, ROOT)
    (wheel,) = home.glob("*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")
    for name in names or ["wheel", "git", "lowest", "bookworm", "extras"]:
        began = time.monotonic()
        try:
            outcome = f"works: {trial(name, uv, wheel, home)}"
        except RuntimeError as error:
            outcome, failures = f"FAILS: {error}", failures + 1
        print(f"{name} ({time.monotonic() - began:.0f} s) {outcome}", flush=True)
    return failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), sys.argv[1:]))
