"""The Datasets page, the run report, and their API."""

from flask import Blueprint, Response, render_template, request
from pydantic import Field

from unlens.datasets.manifest import CALIBRATION, Split
from unlens.formats import Record, parse
from unlens.imaging.write import encode_jpeg
from unlens_device.web.access import Role, requires
from unlens_device.web.replies import Json, image_reply
from unlens_host.calibration.result import OVERLAY
from unlens_host.dashboard.report import report_of
from unlens_host.dashboard.shelf import Shelf

API = "/api/v1/datasets/<name>"


class Window(Record):
    start: int = 0
    """A place in the list of samples. Below 0 it counts from the end."""
    count: int = Field(default=12, ge=1, le=100)
    split: Split | None = None


def dataset_routes(shelf: Shelf) -> Blueprint:
    routes = Blueprint("datasets", __name__)

    @routes.get("/datasets")
    @requires(Role.VIEWER)
    def page() -> str:
        return render_template("rig/datasets.html", names=shelf.names())

    @routes.get("/datasets/<name>/report")
    @requires(Role.VIEWER)
    def report(name: str) -> str:
        return render_template("rig/report.html", name=name, **report_of(shelf, name))

    @routes.get(API)
    @requires(Role.VIEWER)
    def samples(name: str) -> Json:
        dataset, window = shelf.open(name), parse(Window, request.args.to_dict())
        ids = shelf.ids(dataset, window.split)
        return {
            "total": len(ids),
            "cameras": list(dataset.manifest.streams),
            "lensless": dataset.manifest.lensless,
            "samples": [shelf.sample(dataset, n) for n in ids[window.start :][: window.count]],
        }

    @routes.get(f"{API}/<int:sample>/<any(raw, target):kind>/<camera>")
    @requires(Role.VIEWER)
    def picture(name: str, sample: int, kind: str, camera: str) -> Response:
        dataset = shelf.open(name)
        draw = shelf.raw_picture if kind == "raw" else shelf.target_picture
        return image_reply(encode_jpeg(draw(dataset, dataset.index[sample], camera)))

    @routes.get(f"{API}/overlay")
    @requires(Role.VIEWER)
    def overlay(name: str) -> Response:
        return image_reply((shelf.open(name).folder / CALIBRATION / OVERLAY).read_bytes(), "png")

    return routes
