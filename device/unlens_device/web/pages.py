"""The device's pages."""

from flask import Blueprint, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from unlens_device.simulation.check import EXPECTED_DB
from unlens_device.web.access import Role, requires
from unlens_device.web.address import qr_code, visitor_url
from unlens_device.web.api import appliance
from unlens_device.web.context import Page, can
from unlens_device.web.replies import Json

routes = Blueprint("pages", __name__)

NAVIGATION = (
    Page("Live", "pages.live", "live"),
    Page("Gallery", "pages.gallery", "gallery"),
    Page("Set up", "pages.setup", "setup", Role.OPERATOR),
    Page("Models", "models.page", "model", Role.OPERATOR),
    Page("Booth", "pages.booth_settings", "booth", Role.OPERATOR),
    Page("Doctor", "pages.doctor", "doctor", Role.OPERATOR),
)


@routes.get("/")
@requires(Role.VISITOR)
def live() -> ResponseReturnValue:
    if appliance().kiosk and not can(Role.VIEWER):
        return redirect(url_for(".booth"))
    if appliance().optics() is None and appliance().equipment.is_new() and not _only_views():
        return redirect(url_for(".setup"))
    given = appliance().equipment.given
    expected_db = None if given.model or given.psfs else EXPECTED_DB
    return render_template("live.html", expected_db=expected_db)


def _only_views() -> bool:
    """Someone who is not signed in may yet be the owner."""
    return g.user is not None and not can(Role.OPERATOR)


@routes.get("/gallery")
@requires(Role.VIEWER)
def gallery() -> str:
    return render_template("gallery.html")


@routes.get("/setup")
@requires(Role.OPERATOR)
def setup() -> str:
    return render_template("setup.html")


@routes.get("/booth")
@requires(Role.ANYONE)
def booth() -> str:
    """Holds no picture itself, so a screen can wait on it until booth mode is switched on."""
    return render_template("booth.html")


@routes.get("/api/v1/booth")
@requires(Role.ANYONE)
def invitation() -> Json:
    """Public, so that the device's own screen can show its address before anyone has signed in."""
    url = visitor_url()
    return {"url": url, "qr_code": url and qr_code(url)}


@routes.get("/booth/settings")
@requires(Role.OPERATOR)
def booth_settings() -> str:
    return render_template("booth_settings.html")


@routes.get("/doctor")
@requires(Role.OPERATOR)
def doctor() -> str:
    return render_template("doctor.html")


@routes.get("/api/v1/doctor")
@requires(Role.OPERATOR)
def examine() -> list[Json]:
    from unlens_device.doctor import CameraStatus, run_checks
    from unlens_device.doctor.check import warning

    device = appliance()
    label = device.cameras().get(device.equipment.spec or "", "The camera")
    camera = CameraStatus(label, device.worker.error)
    optics = device.optics()
    named = device.equipment.given.model if optics and optics.model else None
    model = device.models.store.active_file() if device.models.shown else named
    checks = run_checks(device.state, camera=camera, model=model)
    if misfit := device.warning():
        checks.append(warning("Calibration", misfit.message, misfit.hint))
    return [check.model_dump() for check in checks]
