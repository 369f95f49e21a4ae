"""What anyone who may watch can ask for."""

from functools import cache, lru_cache
from importlib.metadata import version

import numpy as np
from flask import Response, request

from unlens.arrays import Image, shape_of
from unlens.errors import UnlensError
from unlens.imaging.resize import fit_within, resize
from unlens.imaging.view import View
from unlens.imaging.write import encode_jpeg
from unlens_device.errors import NotFoundError
from unlens_device.exposure import histogram
from unlens_device.live.developer import Optics
from unlens_device.live.pipeline import RawPicture
from unlens_device.live.sizing import MOST_PIXELS, focus_steps
from unlens_device.models.service import running_model
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance, resource
from unlens_device.web.context import can, shell
from unlens_device.web.replies import Json, image_reply
from unlens_device.web.watching import long_poll

routes = resource("live")


def freshness(raw: RawPicture) -> dict[str, str]:
    return {"X-Fresh-Ms": str(round(1000 * raw.fresh_for_s()))}


def psf_jpeg(psf: Image) -> bytes:
    small = resize(psf, fit_within(shape_of(psf), MOST_PIXELS))
    return _pattern_jpeg(small / max(float(small.max()), 1e-12))


@lru_cache(maxsize=1)
def _psf_jpeg_of(optics: Optics) -> bytes:
    """Every visitor asks for it."""
    return psf_jpeg(optics.psf)


def _pattern_jpeg(pattern: Image) -> bytes:
    """With the faint parts lifted, or a few bright pixels would be all there is to see."""
    white = max(float(np.quantile(pattern, 0.999)), 2 * float(pattern.mean()), 0.05)
    return encode_jpeg(View(gamma=1.8).render(pattern / white))


@routes.get("/live")
@requires(Role.VISITOR)
def live() -> Response:
    pictures = appliance().live.pictures
    return long_poll(pictures, lambda live: live.jpeg, lambda live: freshness(live.raw))


@routes.get("/raw")
@requires(Role.VISITOR)
def raw() -> Response:
    frames = appliance().live.raw
    if "pattern" in request.args:
        return long_poll(frames, lambda raw: _pattern_jpeg(raw.measurement), freshness)
    return long_poll(frames, lambda raw: raw.jpeg, freshness)


@routes.get("/psf")
@requires(Role.VISITOR)
def psf() -> Response:
    if (optics := appliance().optics()) is None:
        raise NotFoundError("This camera has no calibration yet.")
    return image_reply(_psf_jpeg_of(optics))


@routes.get("/status")
@requires(Role.VISITOR)
def status() -> Json:
    """Reads only what other threads have left, so it answers however the camera is doing."""
    device = appliance()
    live, optics, problem = device.live.current(), device.optics(), device.problem()
    trusted = can(Role.VIEWER) or not shell().policy.on_network
    recipe = live and live.developer.recipe
    return {
        "live": live is not None,
        "frame": device.live.pictures.number,
        "fps": round(device.live.fps(), 1),
        "latency_ms": live and round(1000 * live.latency_s, 1),
        "method": recipe and recipe.method,
        "shape": live and shape_of(live.picture),
        "preparing": device.live.preparing,
        "calibration": optics and optics.id,
        "simulated": device.bench is not None,
        "problem": problem and (str(problem) if trusted else "The camera is not ready."),
        "kiosk": device.kiosk,
        "booth_title": device.settings.booth_title,
        "booth_saving": device.settings.booth_saving,
    } | (_details() if trusted else {})


def _details() -> Json:
    device = appliance()
    optics, raw = device.optics(), device.live.raw.newest()
    try:
        device.check_saving()
        saving_problem = None
    except UnlensError as error:
        saving_problem = str(error)
    return {
        "version": _version(),
        "model": running_model(device),
        "camera": device.equipment.spec,
        "warning": (warning := device.warning()) and str(warning),
        "camera_ok": device.worker.camera is not None,
        "exposure": device.worker.exposure.model_dump(),
        "histogram": raw and histogram(raw[1].frame),
        "has_model": bool(optics and optics.model),
        "has_ambient": device.has_ambient(),
        "focus_steps": focus_steps(optics) if optics else 0,
        "saving_problem": saving_problem,
        "jobs": [job.describe() for job in device.jobs.active()],
    }


@cache
def _version() -> str:
    return version("unlens")
