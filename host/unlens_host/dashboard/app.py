"""The dashboard's pages, put into the web shell."""

from pathlib import Path

from flask import Flask

from unlens_device.web.access import Role
from unlens_device.web.jobs import job_routes
from unlens_device.web.shell import Page, create_shell
from unlens_host.dashboard.dataset_routes import dataset_routes
from unlens_host.dashboard.desk import Desk
from unlens_host.dashboard.rig_routes import rig_routes
from unlens_host.mask_page import MASK_PAGE, mask_routes


def create_app(desk: Desk, state: Path, host: str = "127.0.0.1", *, sign_in: bool = True) -> Flask:
    routes = rig_routes(desk), dataset_routes(desk.shelf), mask_routes(desk.jobs)
    pages = [
        Page("Rig", "rig.page", "rig", Role.VIEWER),
        Page("Plan", "rig.plan_page", "setup", Role.OPERATOR),
        Page("Datasets", "datasets.page", "dataset", Role.VIEWER),
        MASK_PAGE,
    ]
    return create_shell(state, [*routes, job_routes(desk.jobs)], pages, host=host, sign_in=sign_in)
