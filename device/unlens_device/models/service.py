"""What the running service answers at its hatch."""

import tempfile
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from unlens.errors import InputError, UnlensError
from unlens.formats import parse
from unlens.imaging.write import encode_frame, encode_npy
from unlens_device.models import hatch
from unlens_device.models.store import Stock
from unlens_device.models.wire import Message, Say, file_note

if TYPE_CHECKING:
    from unlens_device.appliance import Appliance

MOST_PULLED_SHOTS = 1000


@contextmanager
def managing_models(device: "Appliance") -> Iterator[None]:
    """A model named on the command line comes before the stored one, until the next push."""
    release = version("unlens")

    def handle(request: Message, say: Say) -> object:
        match request:
            case {"do": "switch", "stock": stock, "is_new": bool(is_new)}:
                device.models.switch(parse(Stock, stock), is_new)
                return None
            case {"do": "settle"}:
                with device.models.deciding:
                    return None
            case {"do": "status"}:
                return {"version": release} | _status(device, bool(request.get("picture")))
            case {"do": "pull", "shots": int(shots)}:
                return _pull(device, min(max(shots, 0), MOST_PULLED_SHOTS), say)
        raise InputError("The device does not understand that request.", "Upgrade unlens on it.")

    if not device.equipment.given.model:
        device.models.resume()
    with hatch.listening(device.state, handle):
        yield


def running_model(device: "Appliance") -> str | None:
    """The name of the model, or else the method, that made the newest picture."""
    if (live := device.live.current()) is None:
        return None
    model = live.developer.model
    return model.manifest.name if model else live.developer.recipe.method


def _status(device: "Appliance", with_picture: bool) -> Message:
    live, mode, shown = device.live.current(), device.worker.mode, device.models.shown
    problem = device.problem() or (None if live else "There is no live picture.")
    return {
        "camera": mode and str(mode),
        "model": running_model(device),
        "model_id": shown and shown.id,
        "fps": round(device.live.fps(), 1),
        "problem": str(problem or device.warning() or ""),
        "models": device.models.store.read().listing(),
        "picture": b64encode(live.jpeg).decode() if live and with_picture else None,
    }


def _pull(device: "Appliance", most_shots: int, say: Say) -> Message:
    if (optics := device.optics()) is None:
        raise device.problem() or UnlensError("The camera is not ready.")
    say(file_note("psf.npy", encode_npy(optics.psf)))
    if optics.dark is not None:
        say(file_note("dark.npy", encode_npy(optics.dark)))
    model = (live := device.live.current()) and live.developer.model
    if model and (optics.model or device.models.shown):
        with tempfile.TemporaryDirectory() as folder:
            model.bundle.write(path := Path(folder, "active.unlens"))
            say(file_note(path.name, path.read_bytes()))
    # A booth that promises to save no picture of its visitors hands none over either.
    private = device.kiosk and not device.settings.booth_saving
    if not private and (raw := device.live.raw.newest()):
        say(file_note("captures/live.png", encode_frame(raw[1].frame)))
    shots = device.gallery.page(limit=most_shots)
    one_of_each = {shot.optics: shot for shot in shots}
    modes = {name: device.gallery.optics(shot).mode for name, shot in one_of_each.items()}
    for shot in shots:
        if modes[shot.optics] == optics.mode:
            say(file_note(f"captures/{shot.id}.png", device.gallery.raw_path(shot, 0).read_bytes()))
    return {"mode": optics.mode.model_dump(), "model": running_model(device)}
