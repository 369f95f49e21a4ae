"""The operator's Visitors page, the page on a visitor's phone, and their API."""

from flask import Blueprint, Response, render_template, request, url_for

from unlens.errors import InputError
from unlens.formats import Record
from unlens.imaging.write import encode_jpeg
from unlens_device.errors import BusyError, NotFoundError
from unlens_device.jobs import Job
from unlens_device.web.access import Role, open_upload, requires
from unlens_device.web.address import qr_code, visitor_url
from unlens_device.web.context import Page
from unlens_device.web.replies import Json, accepted, body, image_reply, jpeg_address
from unlens_device.web.shell import section
from unlens_host.dashboard.desk import Desk
from unlens_host.training.runs import Runs
from unlens_host.visitors.line import MOST_BYTES, Line
from unlens_host.visitors.stage import perform

VISITORS_PAGE = Page("Visitors", "visitors.page", "visitor", Role.OPERATOR)
API, VISIT = "/api/v1/visitors", "/api/v1/visit/<invitation>"


class Opening(Record):
    open: bool


class Approval(Record):
    run: str | None = None
    """The training run whose model reconstructs it."""


def operator_routes(line: Line, desk: Desk, runs: Runs) -> Blueprint:
    routes = section("visitors", __name__)

    @routes.get("/visitors")
    @requires(Role.OPERATOR)
    def page() -> str:
        own = [run.id for run in runs.all() if run.record.order.dataset and run.state == "done"]
        return render_template("visitors/page.html", models=own)

    @routes.get(API)
    @requires(Role.OPERATOR)
    def show() -> Json:
        url = None
        if line.invitation:
            site = visitor_url() or request.host_url.rstrip("/")
            url = site + url_for("visit.page", invitation=line.invitation)
        return {
            "url": url,
            "qr_code": url and qr_code(url),
            "on_network": visitor_url() is not None,
            "waiting": [ticket.id for ticket in line.tickets("waiting")],
            "pictures": line.last_shown.pictures if line.last_shown else {},
        }

    @routes.put(API)
    @requires(Role.OPERATOR)
    def switch() -> Json:
        line.open() if body(Opening).open else line.close()
        return show()

    @routes.get(f"{API}/<ticket_id>")
    @requires(Role.OPERATOR)
    def photo(ticket_id: str) -> Response:
        if (pixels := line.get(ticket_id).photo) is None:
            raise NotFoundError("This photo has been deleted.")
        return image_reply(encode_jpeg(pixels))

    @routes.delete(f"{API}/<ticket_id>")
    @requires(Role.OPERATOR)
    def decline(ticket_id: str) -> Json:
        line.finish(line.get(ticket_id), None)
        return {}

    @routes.post(f"{API}/<ticket_id>")
    @requires(Role.OPERATOR)
    def approve(ticket_id: str) -> tuple[Json, int]:
        ticket, run = line.get(ticket_id), body(Approval).run
        bundle = runs.get(run).finished_bundle() if run else None
        pixels, viewfinder, calibration = ticket.photo, desk.viewfinder, desk.calibration
        if pixels is None:
            raise NotFoundError("This photo has been deleted.")
        if desk.task and desk.task.job.active:
            raise BusyError(f"The rig is {desk.task.state}.", "Pause that first.")
        if not (viewfinder and calibration):
            raise InputError(desk.problem or "The rig is not calibrated.", "See the Rig page.")

        def work(job: Job) -> None:
            job.say("On the monitor")
            ticket.state = "showing"
            try:
                with viewfinder.lend() as rig:
                    pictures = perform(rig, calibration, pixels, bundle, job)
            except BaseException:
                ticket.state = "waiting"
                raise
            line.finish(ticket, {name: jpeg_address(each) for name, each in pictures.items()})

        return accepted(desk.jobs.start("showing", work))

    return routes


def visitor_routes(line: Line) -> Blueprint:
    """Open to whoever has the invitation. A visitor sees only what became of their own photo."""
    routes = Blueprint("visit", __name__)

    @routes.get("/visit/<invitation>")
    @requires(Role.ANYONE)
    def page(invitation: str) -> str:
        line.admit(invitation)
        return render_template("visitors/visit.html", invitation=invitation)

    @routes.post(VISIT)
    @requires(Role.ANYONE)
    @open_upload(MOST_BYTES)
    def send(invitation: str) -> Json:
        # The photo is the whole body: a large part of a form would be written to a temporary file.
        return {"ticket": line.join(invitation, request.remote_addr or "", request.get_data).id}

    @routes.get(f"{VISIT}/<ticket_id>")
    @requires(Role.ANYONE)
    def follow(invitation: str, ticket_id: str) -> Json:
        line.admit(invitation)
        ticket, waiting = line.get(ticket_id), [each.id for each in line.tickets("waiting")]
        ahead = waiting.index(ticket_id) if ticket_id in waiting else 0
        return {"state": ticket.state, "ahead": ahead, "pictures": ticket.pictures}

    return routes
