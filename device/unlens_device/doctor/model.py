"""Checks that a model loads, and that this machine can run it."""

import time

import numpy as np

from unlens.errors import UnlensError
from unlens_device.doctor.check import Check, ok, problem

_REINSTALL = "Install unlens again."


def check_model(name: str | None) -> Check:
    """With no model chosen, the built-in `demo` shows whether ONNX Runtime works."""
    name = name or "demo"
    try:
        from unlens.bundle import load_model

        model = load_model(name)
        measurement = np.full((*model.shape, 3), 0.5, np.float32)
        model(measurement)  # the first call also plans and allocates
        began = time.perf_counter()
        picture = model(measurement)
    except ImportError as error:
        return problem("Model", f"ONNX Runtime does not load: {error}.", _REINSTALL)
    except UnlensError as error:
        return problem("Model", error.message, error.hint or "Copy the model file again.")
    if not np.isfinite(picture).all():
        return problem("Model", f"{name} gives invalid numbers.", "Train or copy the model again.")
    return ok("Model", f"{name} runs, in {1000 * (time.perf_counter() - began):.0f} ms a frame.")
