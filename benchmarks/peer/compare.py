"""unlens beside LenslessPiCam 1.0.8: agreement and speed, on one core, in one run.

`make bench` installs the peer in its own environment and runs this. With `--dlmd FOLDER`, the
folder that holds psf.png and test/, it also scores the peer on those real pairs.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

import numpy as np

from unlens.arrays import describe
from unlens.benchmark import LARGE, SMALL, cases, diffuser_capture, seconds_each
from unlens.datasets import open_pairs
from unlens.evaluation import mean_scores, score
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import psf_at, read_psf
from unlens.imaging.resize import resize
from unlens.protocols import PROTOCOLS
from unlens.recon.methods import build_method

ROUNDS = 3


class Peer:
    def __init__(self, process, folder):
        self.process, self.folder = process, folder

    def solve(self, method, psf, measurement, iterations, backend="numpy"):
        """The picture and the seconds it took, from inputs scaled as the peer's loader does."""
        np.save(self.folder / "psf.npy", psf / np.linalg.norm(psf))
        np.save(self.folder / "data.npy", measurement / measurement.max())
        request = {"method": method, "iterations": iterations, "backend": backend}
        print(
            json.dumps(request | {"folder": str(self.folder)}), file=self.process.stdin, flush=True
        )
        seconds = float(self.process.stdout.readline())
        return np.load(self.folder / "picture.npy"), seconds


def report_agreement(peer):
    print(f"Relative difference after 100 iterations at {describe(LARGE)}, up to one overall gain")
    psf, measurement = diffuser_capture(LARGE)
    for method in ("admm", "fista", "nesterov", "gd"):
        theirs, _ = peer.solve(method, psf, measurement, 100)
        ours = build_method(method, psf, 100)(measurement)
        ours *= np.vdot(ours, theirs) / np.vdot(ours, ours)
        print(f"  {method:10}{np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.1e}")


def report_speed(peer):
    """The two sides take turns, so a change in the machine's speed falls on both."""
    every, ours, theirs = cases(), defaultdict(list), defaultdict(list)
    captures = {shape: diffuser_capture(shape) for shape in (SMALL, LARGE)}
    jobs = [("admm", SMALL, 100), ("fista", SMALL, 100), ("admm", LARGE, 20), ("fista", LARGE, 20)]
    for _ in range(ROUNDS):
        for method, shape, iterations in jobs:
            for backend in ("numpy", "torch"):
                _, seconds = peer.solve(method, *captures[shape], iterations, backend)
                theirs[f"{method} iteration, {describe(shape)}", backend].append(
                    seconds / iterations
                )
        for case in every:
            ours[case.name].append(seconds_each(case, 0.3))

    def faster_backend(name):
        return min(median(theirs[name, backend]) for backend in ("numpy", "torch"))

    admm100 = 100 * faster_backend(f"admm iteration, {describe(SMALL)}")
    print(f"Peer ADMM100 at {describe(SMALL)}: {1000 * admm100:.0f} ms")
    for name, times in ours.items():
        same = "iteration" in name
        ratio = (faster_backend(name) if same else admm100) / median(times)
        versus = "the peer's iteration" if same else "peer ADMM100"
        print(f"  {name:38}{1000 * median(times):7.2f} ms {ratio:7.1f}× {versus}")


def report_quality(peer, dlmd):
    psf = psf_at(read_psf(dlmd / "psf.png"), SMALL)
    pairs = list(open_pairs(dlmd / "test", PixelSettings(bit_depth=12, black_level=64)))

    def admm100(measurement):
        picture, _ = peer.solve("admm", psf, resize(measurement, SMALL), 100)
        return np.roll(picture, -1, axis=0) / picture.max()  # undoes its shift at odd heights

    pictures = [admm100(pair.measurement) for pair in pairs]
    for name in ("convrml-dlmd", "gain-fit-dlmd"):
        replay = iter(pictures)
        results = score(lambda _, replay=replay: next(replay), pairs, PROTOCOLS[name])
        print(f"Peer ADMM100, {name}:", mean_scores([result.scores for result in results]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=".venv-peer/bin/python", help="The peer's interpreter.")
    parser.add_argument("--dlmd", type=Path)
    parser.add_argument("--speed-only", action="store_true")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    command = [arguments.python, Path(__file__).with_name("worker.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, **pipes) as process:
        peer = Peer(process, Path(folder))
        report_speed(peer)
        if not arguments.speed_only:
            report_agreement(peer)
        if arguments.dlmd:
            report_quality(peer, arguments.dlmd)


if __name__ == "__main__":
    main()
