"""The Train page, and its API."""

from contextlib import suppress

from flask import Blueprint, Response, render_template, request, send_file

from unlens.errors import UnlensError
from unlens_device.web.access import Role, requires
from unlens_device.web.context import Page
from unlens_device.web.replies import Json, body
from unlens_device.web.shell import section
from unlens_host.training.comparison import compare
from unlens_host.training.runs import Order, Runs

TRAIN_PAGE = Page("Train", "training.page", "train", Role.OPERATOR)
API = "/api/v1/training"


def training_routes(runs: Runs) -> Blueprint:
    routes = section("training", __name__)

    @routes.get("/train")
    @requires(Role.OPERATOR)
    def page() -> str:
        datasets = {}
        for name in runs.shelf.names():
            with suppress(UnlensError):  # the Datasets page says what is wrong with it
                datasets[name] = runs.shelf.open(name).manifest.lensless
        devices = sorted(runs.roster.devices())
        return render_template(
            "training/page.html", datasets=datasets, devices=devices, recipes=runs.recipes()
        )

    @routes.get(API)
    @requires(Role.OPERATOR)
    def list_runs() -> list[Json]:
        return [run.describe() for run in runs.all()]

    @routes.post(API)
    @requires(Role.OPERATOR)
    def start() -> tuple[Json, int]:
        return runs.start(body(Order)).describe(), 202

    @routes.post(f"{API}/<run_id>/<any(stop, resume):order>")
    @requires(Role.OPERATOR)
    def control(run_id: str, order: str) -> Json:
        run = runs.get(run_id)
        run.stop() if order == "stop" else runs.resume(run)
        return run.describe()

    @routes.delete(f"{API}/<run_id>")
    @requires(Role.OPERATOR)
    def delete(run_id: str) -> Json:
        runs.delete(runs.get(run_id))
        return {}

    @routes.get(f"{API}/<run_id>/sample.png")
    @requires(Role.OPERATOR)
    def sample(run_id: str) -> Response:
        return send_file((runs.get(run_id).folder / "sample.png").absolute())

    @routes.get(f"{API}/<run_id>/model")
    @requires(Role.OPERATOR)
    def download(run_id: str) -> Response:
        return send_file(runs.get(run_id).finished_bundle().absolute(), as_attachment=True)

    @routes.get(f"{API}/<run_id>/comparison")
    @requires(Role.OPERATOR)
    def comparison(run_id: str) -> Json:
        return compare(runs, runs.get(run_id), request.args.get("device") or None)

    return routes
