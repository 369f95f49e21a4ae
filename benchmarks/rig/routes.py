"""The dashboard's routes, with a dataset of 1,000 small samples and one of 100,000.

Requests go through Flask's test client. The fleet's are timed as commands, in
`benchmarks.fleet.commands`.

    python -m benchmarks.rig.routes
"""

import os
import tempfile
from pathlib import Path

from benchmarks.device.meter import Meter, compare
from benchmarks.rig.scale import link_samples
from tests.fleet.rigs import user_environment
from tests.host.trials import SMALL, simulated, write_plan

from unlens.imaging.write import encode_jpeg
from unlens_device.jobs import Job
from unlens_device.simulation.scenes import balloons
from unlens_host.collection.run import collect
from unlens_host.dashboard.app import create_app
from unlens_host.dashboard.desk import Desk
from unlens_host.visitors import stage


def survey(home, samples):
    os.environ |= user_environment(home)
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
        meter("POST", "masks/analysis", data={"kind": "diffuser"})
    return meter.rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(survey, {f"{count:,} samples": (Path(scratch), count) for count in (1000, 100_000)})
