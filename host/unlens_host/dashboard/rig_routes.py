"""The Rig and Plan pages, and their API."""

from flask import Blueprint, Response, render_template, request

from unlens.formats import Record
from unlens.imaging.write import encode_jpeg
from unlens_device.errors import NotFoundError
from unlens_device.exposure import histogram, saturated_share
from unlens_device.web.access import Role, requires
from unlens_device.web.replies import Json, body, image_reply
from unlens_device.web.shell import section
from unlens_device.web.watching import long_poll
from unlens_host.calibration.result import OVERLAY
from unlens_host.calibration.storing import summary
from unlens_host.collection.run import estimate_for
from unlens_host.dashboard.desk import Desk, Task
from unlens_host.dashboard.shelf import preview
from unlens_host.dashboard.viewfinder import Viewfinder
from unlens_host.presets import PRESETS, preset_text

API = "/api/v1/rig"


class PlanText(Record):
    text: str


class Start(Record):
    dataset: str


class Card(Record):
    shown: bool


def rig_routes(desk: Desk) -> Blueprint:
    routes = section("rig", __name__)

    @routes.get("/rig")
    @requires(Role.VIEWER)
    def page() -> str:
        return render_template("rig/rig.html", plan_name=desk.plan_file.name)

    @routes.get("/plan")
    @requires(Role.OPERATOR)
    def plan_page() -> str:
        presets = {name: (words, preset_text(name)) for name, words in PRESETS.items()}
        return render_template(
            "rig/plan.html", plan_name=desk.plan_file.name, text=desk.plan_text(), presets=presets
        )

    @routes.get(API)
    @requires(Role.VIEWER)
    def status() -> Json:
        if viewfinder := desk.viewfinder:
            viewfinder.watched()
        return _status(desk, viewfinder)

    @routes.put(f"{API}/plan")
    @requires(Role.OPERATOR)
    def save_plan() -> Json:
        desk.save_plan(body(PlanText).text)
        return status()

    @routes.get(f"{API}/cameras/<name>")
    @requires(Role.VIEWER)
    def live(name: str) -> Response:
        if not (station := desk.rig.stations.get(name)):
            raise NotFoundError("The plan has no such camera.")
        return long_poll(station.frames, lambda frame: encode_jpeg(preview(frame)))

    @routes.put(f"{API}/card")
    @requires(Role.OPERATOR)
    def show_card() -> Json:
        if desk.viewfinder:
            desk.viewfinder.wants_card = body(Card).shown
        return status()

    @routes.post(f"{API}/calibrate")
    @requires(Role.OPERATOR)
    def calibrate() -> Json:
        desk.calibrate()
        return status()

    @routes.get(f"{API}/overlay")
    @requires(Role.VIEWER)
    def overlay() -> Response:
        if not (desk.calibration and OVERLAY in desk.calibration.files):
            raise NotFoundError("The rig is not calibrated.")
        return image_reply(desk.calibration.files[OVERLAY], "png")

    @routes.get(f"{API}/estimate")
    @requires(Role.OPERATOR)
    def estimate() -> Json:
        needs = estimate_for(desk.rig.plan, desk.shelf.folder(request.args.get("dataset", "")))
        if needs is None:
            return {"words": "The rig will be calibrated first.", "fits": True}
        return needs._asdict() | {"words": str(needs), "fits": needs.fits}

    @routes.post(f"{API}/start")
    @requires(Role.OPERATOR)
    def start() -> Json:
        desk.start(body(Start).dataset)
        return status()

    @routes.post(f"{API}/<any(pause, cancel):verb>")
    @requires(Role.OPERATOR)
    def stop(verb: str) -> Json:
        desk.stop(dismiss=verb == "cancel")
        return status()

    return routes


def _status(desk: Desk, viewfinder: Viewfinder | None) -> Json:
    task, findings = desk.task, desk.calibration and desk.calibration.findings
    return {
        "state": task.state if task else "idle",
        "problem": viewfinder.problems.get("monitor", "") if viewfinder else desk.problem,
        "card": bool(viewfinder and viewfinder.wants_card and not (task and task.job.active)),
        "cameras": _cameras(viewfinder) if viewfinder else [],
        "calibration": findings
        and {"time": findings.time, "summary": summary(findings), "warnings": findings.warnings},
        "task": _task(task) if task and not task.dismissed else None,
        "datasets": desk.shelf.names(),
    }


def _cameras(viewfinder: Viewfinder) -> list[Json]:
    cameras = []
    for name, station in viewfinder.rig.stations.items():
        camera: Json = {"name": name, "problem": viewfinder.problems.get(name, "")}
        if newest := station.frames.newest():
            frame = newest[1]
            camera |= {"exposure_ms": frame.exposure_us / 1000, "gain": frame.gain}
            camera |= {"histogram": histogram(frame), "saturated": saturated_share(frame)}
        cameras.append(camera)
    return cameras


def _task(task: Task) -> Json:
    job, tally = task.job, task.tally
    seconds_each = tally.seconds_each
    return {
        "dataset": task.dataset,
        "counting": tally.counting,
        "done": job.done,
        "total": job.total,
        "message": job.message,
        "error": job.error,
        "seconds_each": seconds_each,
        "eta_s": seconds_each * (job.total - job.done) if seconds_each and job.active else None,
        "retakes": tally.retakes,
        "skipped": tally.skipped,
        "newest": tally.newest,
        "alarms": list(tally.alarms),
    }
