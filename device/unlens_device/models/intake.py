"""The one path by which a model goes live, whether it is pushed, uploaded or installed.

This runs outside the service, so that a bundle which crashes or hangs ONNX Runtime stops no camera.
"""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from unlens.bundle import Bundle, Model
from unlens.errors import InputError, UnlensError
from unlens.files import write_atomically
from unlens_device.calibration.store import CalibrationRecord
from unlens_device.errors import BusyError
from unlens_device.live.sizing import spare_two_cores
from unlens_device.models import hatch
from unlens_device.models.fit import check_mask, check_sensor
from unlens_device.models.store import ID_LENGTH, Entry, ModelStore, Stock
from unlens_device.models.wire import HungUpError, Message, Say
from unlens_device.storage import load_arrays, owning

SLOWEST_FRAME_S = 1.0
_TIMED_FRAMES = 3


def install(state: Path, receive: Callable[[], bytes], say: Say, *, force: bool = False) -> Message:
    """`force` lets in a model that is slow, or does not match the calibration."""
    with _turn(state) as store:
        data = receive()
        model_id = hashlib.sha256(data).hexdigest()[:ID_LENGTH]
        say({"step": "Checking"})
        write_atomically(store.path(model_id), data)
        spare_two_cores()  # as the live view does
        model = _vetted(store.path(model_id))
        frame_s = _frame_time_s(model)
        if frame_s > SLOWEST_FRAME_S and not force:
            raise InputError(
                f"The model is too slow for live video here: {frame_s:.1f} s a frame.",
                hint="Make a live one of it with `unlens distill`, or force it.",
            )
        about = model.manifest.model_dump(include={"name", "scores"})
        entry = Entry(id=model_id, frame_ms=round(1000 * frame_s, 1), forced=force, **about)
        say({"step": "Switching"})
        return _switch(state, store.read().with_active(entry), model)


def rollback(state: Path, to: str | None = None) -> Message:
    """To the model before, or to any that is kept. These have run here, so need no second check."""
    with _turn(state) as store:
        stock = store.read()
        wanted = stock.with_active(stock.find(to)) if to else stock.rolled_back()
        return _switch(state, wanted)


@contextmanager
def _turn(state: Path) -> Iterator[ModelStore]:
    store = ModelStore(state)
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as held:
        try:
            held.enter_context(owning(store.folder))
        except BusyError:
            raise BusyError("Another model is being installed.", "Try again in a moment.") from None
        _tidy(state)
        held.callback(_tidy, state)
        yield store


def _tidy(state: Path) -> None:
    """The service may still be trying the model of a push that was killed."""
    with suppress(HungUpError):
        with suppress(hatch.NotRunningError):
            hatch.ask(state, {"do": "settle"})
        ModelStore(state).sweep()


def _vetted(path: Path) -> Model:
    try:
        model = Model(Bundle.read(path))
        model.verify()
    except UnlensError as error:
        error.message = error.message.removeprefix(f"{path}: ")
        if "opset" in error.message.lower() or "IR version" in error.message:
            error.message = "The model's ONNX opset is too new for this device's ONNX Runtime."
            error.hint = "Upgrade unlens on the device."
        raise
    return model


def _frame_time_s(model: Model) -> float:
    """Like the live view, this goes by processor time, so that a busy moment refuses nothing."""
    measurement, times_s = np.full((*model.shape, 3), 0.3, np.float32), list[float]()
    while len(times_s) < _TIMED_FRAMES and sum(times_s) < 2 * SLOWEST_FRAME_S:
        began_s = time.thread_time()
        model(measurement)
        times_s.append(time.thread_time() - began_s)
    return min(times_s)


def _switch(state: Path, wanted: Stock, new: Model | None = None) -> Message:
    """A running service writes the record itself, and only once the model has made pictures."""
    live, stock = True, wanted.model_dump(mode="json")
    try:
        hatch.ask(state, {"do": "switch", "stock": stock, "is_new": new is not None})
    except hatch.NotRunningError:
        live = False
        if new and new.manifest.shape:
            _check_saved_calibration(state, new, wanted.models[0].forced)
        with owning(state):
            ModelStore(state).write(wanted)
    return {"model": wanted.active and wanted.active.model_dump(mode="json"), "live": live}


def _check_saved_calibration(state: Path, model: Model, forced: bool) -> None:
    """With no camera to ask, the newest calibration stands for it."""
    if saved := list(state.glob("calibration/psf-*.npz")):
        newest = max(saved, key=lambda path: path.stat().st_mtime)
        record, arrays = load_arrays(newest, CalibrationRecord)
        check_sensor(model, record.mode)
        if not forced:
            check_mask(model, arrays["psf"])
