"""The device's and the host's commands from a cold start, against one device and against ten.

The devices are small ones behind OpenSSH on loopback. The larger case also has a bundle of 30 MB in
place of 3, and pulls 1,000 shots in place of 100. A server is timed until it listens.
`benchmarks.rig` times the rig's other commands.

    python -m benchmarks.fleet.commands
"""

import getpass
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.device.client import resident_mb, unlens
from benchmarks.device.meter import print_table
from benchmarks.device.routes import fill
from tests.fleet.rigs import UNLENS, Sshd, start_device, tiny_model, user_environment

from unlens_device.gallery.studio import Snapshot
from unlens_device.models.keys import KeyRing

# From a small parent, since a child inherits its parent's most resident memory.
TIMER = """import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(1000 * (time.perf_counter() - began))
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-6)"""


def survey(home, scale):
    os.environ |= user_environment(home)
    rows = {}

    def run(label, *words):
        command = [sys.executable, "-c", TIMER, UNLENS, *label.split(), *words]
        rows[label] = tuple(map(float, subprocess.check_output(command, cwd=home).split()))

    def start(label, *words):
        began = time.perf_counter()
        with unlens(*label.split(), *words) as (pid, _):
            rows[label] = 1000 * (time.perf_counter() - began), resident_mb(pid, "VmHWM")

    with ExitStack() as running:
        devices = [start_device(running, home / f"device{n}", fps=4) for n in range(scale)]
        first, *others = (running.enter_context(Sshd(device.state)) for device in devices)
        for sshd in others:
            sshd.pair(sshd.home)
        shot = devices[0].studio.snapshot(Snapshot())
        fill(devices[0].gallery.folder, shot.id, 100 * scale)
        (home / "model.unlens").write_bytes(tiny_model("model", ballast=3 * scale * 10**6))
        code, login = KeyRing(first.home, first.home).invite(), f"{getpass.getuser()}@{first.host}"
        run("pair", login, "--code", code, "--fingerprint", first.fingerprint)
        run("devices --paired")
        run("push", "model.unlens", "--all")
        run("pull", first.host, "-o", "pulled", "--shots", str(100 * scale))
        run("rollback --all")
        run("model install", "model.unlens", "--state", first.home)
        run("model list", "--state", first.home)
        run("model rollback", "--state", first.home)
    run("rig init", "--sim", "-o", "plan.yaml")
    start("rig dashboard", home / "plan.yaml", "--no-browser")
    start("serve", "--camera", "sim")
    run("doctor")
    run("demo --check")
    return rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["1 device", "10 devices"], [survey(Path(scratch, str(n)), n) for n in (1, 10)])
