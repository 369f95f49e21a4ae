"""Reading and changing the settings."""

from flask import abort
from pydantic import RootModel

from unlens.errors import InputError
from unlens_device.settings import Settings
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance, resource
from unlens_device.web.context import can
from unlens_device.web.replies import Json, accepted, body

routes = resource("settings")

_NOT_SETTINGS = {"format", "format_version", "camera"}


def _describe(settings: Settings) -> Json:
    return settings.model_dump(mode="json", exclude=_NOT_SETTINGS)


@routes.get("/settings")
@requires(Role.VIEWER)
def show() -> Json:
    return _describe(appliance().settings)


@routes.patch("/settings")
@requires(Role.OPERATOR)
def change() -> Json:
    changes = body(RootModel[Json]).root
    if refused := sorted(_NOT_SETTINGS.intersection(changes)):
        raise InputError(f"{refused[0]}: it cannot be changed here.")
    if "kiosk" in changes and not can(Role.ADMIN):
        abort(403, "Only an admin may open the camera to visitors.")
    if changes.get("kiosk") is False and appliance().always_kiosk:
        raise InputError("unlens was started with --kiosk, so booth mode stays on.")
    return _describe(appliance().change_settings(changes))


@routes.post("/white-balance")
@requires(Role.OPERATOR)
def balance_white() -> Json:
    return _describe(appliance().balance_white())


@routes.post("/ambient")
@requires(Role.OPERATOR)
def measure_ambient() -> tuple[Json, int]:
    return accepted(appliance().jobs.start("calibration", appliance().measure_ambient))
