"""Runs LenslessPiCam, through its public classes, in its own environment.

Each line read is a JSON request. The answer is the solve's time, and its picture in a file.
"""

import json
import sys
import time
from pathlib import Path

import lensless
import numpy as np
import torch

SOLVERS = {
    "admm": lensless.ADMM,
    "fista": lensless.FISTA,
    "nesterov": lensless.NesterovGradientDescent,
    "gd": lensless.GradientDescent,
}

torch.set_num_threads(1)
for line in sys.stdin:
    request = json.loads(line)
    folder = Path(request["folder"])
    wrap = torch.from_numpy if request["backend"] == "torch" else np.asarray
    psf, measurement = (wrap(np.load(folder / f"{name}.npy")[None]) for name in ("psf", "data"))
    solver = SOLVERS[request["method"]](psf)
    solver.set_data(measurement)
    started = time.perf_counter()
    picture = solver.apply(n_iter=request["iterations"], disp_iter=None, plot=False)
    seconds = time.perf_counter() - started
    np.save(folder / "picture.npy", np.asarray(picture)[0])
    print(seconds, flush=True)
