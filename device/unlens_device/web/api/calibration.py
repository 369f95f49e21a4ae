"""The steps of the set-up wizard."""

from flask import Response

from unlens.errors import naming
from unlens_device.errors import NotFoundError
from unlens_device.web.access import Role, requires
from unlens_device.web.api import appliance, resource
from unlens_device.web.api.live import psf_jpeg
from unlens_device.web.replies import Json, accepted, image_reply, uploaded_file

routes = resource("calibration")


@routes.post("/calibration/aim")
@requires(Role.OPERATOR)
def aim() -> Json:
    return appliance().wizard.aim()


@routes.post("/calibration/<any(exposure, dark, psf):step>")
@requires(Role.OPERATOR)
def measure(step: str) -> tuple[Json, int]:
    wizard = appliance().wizard
    work = {
        "exposure": wizard.find_exposure,
        "dark": wizard.capture_dark,
        "psf": wizard.capture_psf,
    }
    return accepted(appliance().jobs.start("calibration", work[step]))


@routes.post("/calibration/upload")
@requires(Role.OPERATOR)
def upload() -> Json:
    name, data = uploaded_file()
    with naming(name):
        return appliance().wizard.upload_psf(data)


@routes.get("/calibration/draft")
@requires(Role.OPERATOR)
def draft() -> Response:
    if (capture := appliance().wizard.draft.capture) is None:
        raise NotFoundError("No PSF has been captured or uploaded yet.")
    return image_reply(psf_jpeg(capture))


@routes.post("/calibration")
@requires(Role.OPERATOR)
def keep() -> tuple[str, int]:
    appliance().keep_calibration()
    return "", 204
