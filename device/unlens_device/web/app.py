"""The device's own pages and API, inside the shell."""

from collections.abc import Iterable

from flask import Flask

from unlens_device.appliance import Appliance
from unlens_device.models import routes as models
from unlens_device.web import pages
from unlens_device.web.api import calibration, camera, live, settings, shots, simulator
from unlens_device.web.jobs import job_routes
from unlens_device.web.shell import create_shell


def create_app(
    appliance: Appliance,
    *,
    host: str = "127.0.0.1",
    sign_in: bool = True,
    allowed_hosts: Iterable[str] = (),
) -> Flask:
    parts = pages, live, settings, camera, calibration, shots, simulator, models
    app = create_shell(
        appliance.state,
        [*(part.routes for part in parts), job_routes(appliance.jobs)],
        pages.NAVIGATION,
        host=host,
        sign_in=sign_in,
        kiosk=lambda: appliance.kiosk,
        allowed_hosts=allowed_hosts,
    )
    app.extensions["appliance"] = appliance
    return app
