"""The dashboard's page for comparing masks and measured PSFs."""

from flask import Blueprint, Response, abort, render_template, request

from unlens.arrays import Image
from unlens.errors import InputError, naming
from unlens.imaging.psf import decode_psf
from unlens.optics.analysis import analyse_all
from unlens.optics.designs import KINDS, make_design
from unlens.optics.information import drawn_scenes
from unlens.optics.mask import Mask
from unlens.optics.sensors import PAPER_SENSOR, SENSORS
from unlens_device.jobs import Job, Jobs
from unlens_device.web.access import Role, requires
from unlens_device.web.replies import Json, accepted, image_reply
from unlens_device.web.shell import Page, section

MASK_PAGE = Page("Masks", "masks.page", icon="mask", role=Role.VIEWER)
MOST_COMPARED = 10
"""As many as the plots have colours."""


def mask_routes(jobs: Jobs) -> Blueprint:
    routes = section("masks", __name__)
    figures: dict[str, bytes] = {}

    @routes.get("/masks")
    @requires(Role.VIEWER)
    def page() -> str:
        return render_template("masks/page.html", kinds=KINDS, sensors=SENSORS)

    @routes.post("/api/v1/masks/analysis")
    @requires(Role.OPERATOR)
    def analyse() -> tuple[Json, int]:
        """A form with any number of `kind` and `psf` fields, and a `sensor` for the kinds."""
        kinds = request.form.getlist("kind")
        uploads = [(file.filename, file) for file in request.files.getlist("psf") if file.filename]
        if not 1 <= len(kinds) + len(uploads) <= MOST_COMPARED:
            raise InputError(f"Choose from 1 to {MOST_COMPARED} masks and PSFs to compare.")
        designs = [make_design(kind, request.form.get("sensor", PAPER_SENSOR)) for kind in kinds]
        measured = []
        for name, file in uploads:
            with naming(name):
                measured.append((name, decode_psf(file.read())))

        def work(job: Job) -> Json:
            from unlens.optics.figure import draw_figure  # matplotlib would slow the server's start

            job.say("Analysing")
            masks = [design.build(job.progress) for design in designs]
            subjects: list[tuple[str, Mask | Image]] = [*zip(kinds, masks, strict=True), *measured]
            analyses = analyse_all(subjects, drawn_scenes(), job.progress)
            figures[job.id] = draw_figure(analyses)
            for forgotten in figures.keys() - {kept.id for kept in jobs.all()}:
                del figures[forgotten]
            return {
                "analyses": [analysis.summary() for analysis in analyses],
                "figure": f"/api/v1/masks/analysis/{job.id}.png",
            }

        return accepted(jobs.start("mask analysis", work))

    @routes.get("/api/v1/masks/analysis/<job_id>.png")
    @requires(Role.VIEWER)
    def figure(job_id: str) -> Response:
        return image_reply(figures.get(job_id) or abort(404, "There is no such analysis."), "png")

    return routes
