"""A hundred pushes, broken at random, against OpenSSH on loopback and a served device.

    python -m benchmarks.fleet.faults [COUNT]

It moves into a mount namespace of its own, where a small tmpfs is the disk that fills.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

if "UNLENS_OWN_MOUNTS" not in os.environ:
    private = ["unshare", "--mount", *sys.orig_argv]
    sys.exit(subprocess.run(private, env=os.environ | {"UNLENS_OWN_MOUNTS": "1"}).returncode)

from tests.fleet.faults import CAUSES, Trial
from tests.fleet.rigs import user_environment

with ExitStack() as running:
    folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
    os.environ.update(user_environment(folder / "home"))
    (state := folder / "state").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", state], check=True)
    running.callback(subprocess.run, ["umount", "--lazy", state])
    trial, broken, outran = Trial(running, folder, state), Counter(), 0
    wanted = int(sys.argv[1]) if sys.argv[1:] else 100
    while broken.total() < wanted and trial.number < 2 * wanted:
        fault = trial.dice.choice(list(CAUSES))
        was_broken = trial.run(fault)
        broken[fault] += was_broken
        outran += not was_broken
        print(f"\r{broken.total()} of {wanted}", end="", file=sys.stderr)
print()
for fault in CAUSES:
    print(f"{fault:24}{broken[fault]:4}")
print(f"{broken.total()} pushes were broken, and {outran} more ended well in spite of their fault.")
print("After each, the device served a whole model, and every message named its cause.")
