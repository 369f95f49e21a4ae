"""2,000 triples through faulty cameras, a disk that fills up, and 20 `kill -9`.

One frame in a hundred is late, old under a new time stamp, repeated, ghosted, dark or saturated, or
its camera times out or is unplugged. Afterwards each stored frame is compared with the simulator's
own rendering of all 2,000 photos. The disk is a small tmpfs in a private mount namespace, so this
needs Linux's `unshare`.

    python -m benchmarks.rig.faults [COUNT] [KILLS]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.host.trials import SMALL, Gremlin, misfits, simulated, write_photos, write_plan

from unlens.datasets.inspection import verify
from unlens.errors import UnlensError
from unlens_device.jobs import Job
from unlens_host.calibration.storing import calibrate_into
from unlens_host.collection.run import collect
from unlens_host.plan import load_plan

AGAIN = [sys.executable, "-m", "benchmarks.rig.faults"]


def one_run(home: str, seed: str) -> None:
    class Printed(Counter):
        def __setitem__(self, fault, count):
            os.write(1, f"{fault}\n".encode())

    gremlin = Gremlin(0.01, int(seed))
    gremlin.struck = Printed()
    try:
        with simulated(load_plan(Path(home, "plan.yaml")), gremlin)[1] as rig:
            collect(rig, Path(home, "disk/set"), Job("collection"))
    except UnlensError as error:
        sys.exit(error.message)


def fill(path: Path) -> None:
    with suppress(OSError), path.open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(1 << 20))


def trial(home: Path, count: int = 2000, kills: int = 20) -> None:
    (disk := home / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=600M", "tmpfs", disk], check=True)
    write_photos(home / "photos", count)
    plan = write_plan(home / "plan.yaml", SMALL, {"photos": {"folder": "photos", "count": count}})
    world, rig = simulated(plan)
    with rig:
        calibrate_into(rig, Job("calibration"))

    rng, index, struck = random.Random(0), disk / "set/metadata.jsonl", Counter()
    mishaps = ["kill"] * kills + ["full disk"] * 2
    rng.shuffle(mishaps)
    for number, mishap in enumerate([*mishaps, None], 1):
        command = [*AGAIN, "run", home, str(number)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
            due = number * count // (len(mishaps) + 2)
            while mishap and not (index.exists() and index.read_bytes().count(b"\n") >= due):
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.3)
            time.sleep(rng.uniform(0, 0.1))
            if mishap == "kill":
                run.kill()
            elif mishap:
                fill(disk / "ballast")
            faults, said = run.communicate()
        (disk / "ballast").unlink(missing_ok=True)
        assert run.returncode == {"kill": -9, "full disk": 1, None: 0}[mishap], said
        assert said == (b"The disk is full.\n" if mishap == "full disk" else b""), said
        struck.update([*faults.decode().split(), *filter(None, [mishap])])

    print("Faults:", dict(struck))
    lines = Counter(json.loads(line)["id"] for line in index.read_bytes().splitlines())
    ids, cameras = misfits(world, disk / "set")
    print(f"Lost: {count - len(ids)}. Repeated: {sum(lines.values()) - len(lines)}.")
    for name, (nearest, error) in cameras.items():
        print(
            f"{name}: {sum(nearest != ids)} mispaired; the worst frame is {error.max():.1%} from "
            "its photo's noiseless rendering"
        )
    print(f"verify finds {len(verify(disk / 'set').problems)} problems")
    print(f"Half-written files left: {len(list(disk.rglob('*.partial')))}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", *words]:
            one_run(*words)
        case ["trial", home, *numbers]:
            trial(Path(home), *map(int, numbers))
        case numbers:
            with tempfile.TemporaryDirectory() as home:
                private = ["unshare", "--mount", "--map-root-user"]
                sys.exit(subprocess.call([*private, *AGAIN, "trial", home, *numbers]))
