"""The dashboard's routes: with 1,000 small samples, 10 training runs and one device, and with
100,000 samples, 1,000 runs and ten devices.

Requests go through Flask's test client. The devices are small ones behind OpenSSH on loopback,
which is also the only place where they are searched for.

    python -m benchmarks.rig.routes
"""

import getpass
import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.device.meter import Meter, compare
from benchmarks.rig.scale import link_samples
from tests.device.rigs import until
from tests.fleet.rigs import Sshd, start_device, tiny_model, user_environment
from tests.host.trials import SMALL, simulated, write_plan

from unlens.imaging.write import encode_jpeg
from unlens_device.jobs import Job
from unlens_device.models.keys import KeyRing
from unlens_device.simulation.scenes import balloons
from unlens_host.collection.run import collect
from unlens_host.dashboard.app import create_app
from unlens_host.dashboard.desk import Desk
from unlens_host.fleet.discovery import announced
from unlens_host.training.runner import STATUS
from unlens_host.visitors import stage

RECIPE = """network: {coarse_cosines: 100, passes: [{widths: [8, 16], down: [0, 1], up: [0]}]}
training: {steps: 30}"""


def survey(home, samples, devices):
    os.environ |= user_environment(home / f"user{devices}")
    meter, name, stage.ON_MONITOR_S = Meter(), f"set{samples}", 0
    plan = write_plan(home / "plan.yaml", SMALL, {"cameras": {"diffuser": None}})
    with simulated(plan.with_photos(None, 1))[1] as rig:
        collect(rig, home / name, Job("collection"))
    link_samples(home / name, plan, range(1, samples))
    write_plan(plan.path, SMALL, {"cameras": {"diffuser": None}, "photos": {"count": samples + 5}})
    with Desk(plan.path, home) as desk:
        meter.serve(create_app(desk, home / "state", sign_in=False))
        meter.time("Opening the dataset", lambda: desk.shelf.open(name))
        dataset = f"datasets/{name}"
        pages = "/rig", "/plan", "/datasets", f"/{dataset}/report", "/train", "/fleet", "/visitors"
        rig = "rig", "rig/cameras/rml", "rig/overlay", f"rig/estimate?dataset={name}"
        for path in *pages, "/masks", *rig, "training", "fleet", f"{dataset}?start=-12":
            meter("GET", path)
        meter("GET", f"{dataset}/overlay")
        meter("GET", f"{dataset}/{samples - 1}/raw/rml", note="raw")
        meter("GET", f"{dataset}/{samples - 1}/target/rml", note="target")
        meter("PUT", "rig/plan", {"text": desk.plan_text()})
        meter("PUT", "rig/card", {"shown": True})
        meter("POST", "rig/start", {"dataset": name})
        meter.time("  until its last samples are stored", desk.task.job.wait)
        assert desk.task.state == "finished", desk.task.job.error
        meter("POST", "rig/cancel")

        visit = f"visit/{meter('PUT', 'visitors', {'open': True})['url'].rpartition('/')[2]}"
        ticket = meter("POST", visit, data=encode_jpeg(balloons(3)))["ticket"]
        for path in f"/{visit}", f"{visit}/{ticket}", "visitors", f"visitors/{ticket}":
            meter("GET", path)
        meter("POST", f"visitors/{ticket}")
        meter("DELETE", f"visitors/{ticket}")
        analysis = meter("POST", "masks/analysis", data={"kind": "diffuser"})
        meter("GET", analysis["figure"])
        manage_fleet(meter, home / f"fleet{devices}", train(meter, home, name, samples), devices)
        meter("POST", "rig/calibrate")
        meter.time("  until it is calibrated", desk.task.job.wait)
    return meter.rows


def train(meter, home, dataset, samples):
    """Gives the finished run's folder."""

    def newest_is(state):
        return meter.wait_for("training", lambda runs: runs[0]["state"] == state)

    (home / "small.recipe.yaml").write_text(RECIPE)
    run = meter("POST", "training", {"dataset": dataset, "recipe": "small.recipe.yaml"})["id"]
    meter("POST", f"training/{run}/stop", note="stop")
    meter.time("  until it has stopped", lambda: newest_is("stopped"))
    meter("POST", f"training/{run}/resume", note="resume")
    folder = home / "trained-models" / run
    meter.time("  until its 30 steps are a model", lambda: until((folder / STATUS).exists, 3600))
    newest_is("done")
    for number in range(1, samples // 100):
        shutil.copytree(folder, f"{folder}-copy{number}", copy_function=os.link)
    meter("GET", "training", note="(with its runs)")
    for part in "sample.png", "model", "comparison":
        meter("GET", f"training/{run}/{part}")
    meter("DELETE", f"training/{run}-copy1")
    return folder


def manage_fleet(meter, home, run, count):
    with ExitStack() as running:
        states = [start_device(running, home / f"device{n}", fps=4).state for n in range(count)]
        first, *others = (running.enter_context(Sshd(state)) for state in states)
        hosts = [first.host, *(sshd.pair(sshd.home).host for sshd in others)]
        with mock.patch("unlens_host.fleet.routes.announced", partial(announced, ["127.0.0.1"])):
            meter("POST", "fleet/search")
        login = {"host": f"{getpass.getuser()}@{first.host}"}
        code = KeyRing(first.home, first.home).invite()
        fingerprint = meter("POST", "fleet/greet", login)["fingerprint"]
        meter("POST", "fleet/pair", login | {"fingerprint": fingerprint, "code": code})
        meter("GET", f"training/{run.name}/comparison?device={first.host}", note="(a device)")
        pulled = meter("POST", "training", {"device": first.host}, "(a device)")
        meter("POST", f"training/{pulled['id']}/stop", note="stop (a device)")
        (run / f"{run.name}.unlens").write_bytes(tiny_model("pushed", ballast=3_000_000))
        pushed = meter("POST", "fleet/push", {"run": run.name, "hosts": hosts})
        assert {outcome["state"] for outcome in pushed["outcomes"]} == {"done"}, pushed
        meter("POST", "fleet/rollback", {"host": first.host})
        meter.time(
            "Until every device has a thumbnail",
            lambda: meter.wait_for("fleet", lambda rows: all(row.get("picture") for row in rows)),
        )
        meter("GET", "fleet", note="(with its devices)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cases = {"1,000 samples": (1000, 1), "100,000 samples": (100_000, 10)}
        compare(survey, {name: (Path(scratch), *sizes) for name, sizes in cases.items()})
