"""The dashboard's pages, put into the web shell."""

from pathlib import Path

from flask import Flask

from unlens_device.web.access import Role
from unlens_device.web.jobs import job_routes
from unlens_device.web.shell import Page, create_shell
from unlens_host.dashboard.dataset_routes import dataset_routes
from unlens_host.dashboard.desk import Desk
from unlens_host.dashboard.rig_routes import rig_routes
from unlens_host.fleet.roster import Roster
from unlens_host.fleet.routes import FLEET_PAGE, fleet_routes
from unlens_host.mask_page import MASK_PAGE, mask_routes
from unlens_host.training.routes import TRAIN_PAGE, training_routes
from unlens_host.training.runs import Runs
from unlens_host.visitors.line import Line
from unlens_host.visitors.routes import VISITORS_PAGE, operator_routes, visitor_routes


def create_app(desk: Desk, state: Path, host: str = "127.0.0.1", *, sign_in: bool = True) -> Flask:
    runs, line = Runs(desk.shelf, Roster()), Line()
    routes = [
        rig_routes(desk),
        dataset_routes(desk.shelf),
        training_routes(runs),
        fleet_routes(runs.roster, desk.jobs, lambda run: runs.get(run).finished_bundle()),
        operator_routes(line, desk, runs),
        visitor_routes(line),
        mask_routes(desk.jobs),
    ]
    pages = [
        Page("Rig", "rig.page", "rig", Role.VIEWER),
        Page("Plan", "rig.plan_page", "setup", Role.OPERATOR),
        Page("Datasets", "datasets.page", "dataset", Role.VIEWER),
        TRAIN_PAGE,
        FLEET_PAGE,
        VISITORS_PAGE,
        MASK_PAGE,
    ]
    return create_shell(state, [*routes, job_routes(desk.jobs)], pages, host=host, sign_in=sign_in)
