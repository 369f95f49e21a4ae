"""The Fleet page, and its API."""

from collections.abc import Callable
from pathlib import Path

from flask import Blueprint, render_template
from pydantic import Field

from unlens.errors import UnlensError
from unlens.formats import Record
from unlens_device.jobs import Job, Jobs
from unlens_device.web.access import Role, requires
from unlens_device.web.context import Page
from unlens_device.web.replies import Json, accepted, body
from unlens_device.web.shell import section
from unlens_host.fleet.discovery import announced
from unlens_host.fleet.pairing import Introduction
from unlens_host.fleet.rollout import Rollout
from unlens_host.fleet.roster import Roster
from unlens_host.fleet.survey import Row, Watch, strangers

FLEET_PAGE = Page("Fleet", "fleet.page", "fleet", Role.VIEWER)
API = "/api/v1/fleet"
_PUSH_S, _ROLLBACK_S = 300, 90


class Host(Record):
    host: str


class Pairing(Host):
    fingerprint: str
    code: str


class Rollback(Host):
    to: str | None = None


class Push(Record):
    run: str
    hosts: tuple[str, ...] = Field(min_length=1, max_length=500)
    force: bool = False


def fleet_routes(roster: Roster, jobs: Jobs, bundle_of_run: Callable[[str], Path]) -> Blueprint:
    routes = section("fleet", __name__)
    watch = Watch(roster)

    @routes.get("/fleet")
    @requires(Role.VIEWER)
    def page() -> str:
        return render_template("fleet/page.html")

    @routes.get(API)
    @requires(Role.VIEWER)
    def devices() -> list[Row]:
        return watch.rows()

    @routes.post(f"{API}/search")
    @requires(Role.ADMIN)
    def search() -> list[Row]:
        return strangers(announced(), roster.devices())

    @routes.post(f"{API}/greet")
    @requires(Role.ADMIN)
    def greet() -> Json:
        device = Introduction(body(Host).host, roster)
        return {"fingerprint": device.fingerprint, "has_changed": device.has_changed}

    @routes.post(f"{API}/pair")
    @requires(Role.ADMIN)
    def pair() -> Json:
        pairing = body(Pairing)
        device = Introduction(pairing.host, roster)
        device.compare(pairing.fingerprint)
        device.pair_by_code(pairing.code)
        return {"host": device.address.name}

    @routes.post(f"{API}/push")
    @requires(Role.OPERATOR)
    def push() -> tuple[Json, int]:
        order = body(Push)
        bundle, rollout = bundle_of_run(order.run).read_bytes(), Rollout(order.hosts, roster)

        def work(job: Job) -> Json:
            def tick() -> None:
                busy = [errand for errand in errands if errand.state == "waiting"]
                job.say(", ".join(f"{errand.host}: {errand.step.lower()}" for errand in busy[:3]))
                job.progress(len(errands) - sum(1 - e.sent / 2 for e in busy), len(errands))

            errands = rollout.errands
            rollout.push(bundle, order.force, _PUSH_S, tick)
            return {"outcomes": [errand.describe() for errand in errands]}

        return accepted(jobs.start("push", work))

    @routes.post(f"{API}/rollback")
    @requires(Role.OPERATOR)
    def rollback() -> Json:
        order = body(Rollback)
        rollout = Rollout([order.host], roster)
        rollout.roll_back(order.to, _ROLLBACK_S, lambda: None)
        if (errand := rollout.errands[0]).state != "done":
            raise UnlensError(errand.message)
        return errand.describe()

    return routes
