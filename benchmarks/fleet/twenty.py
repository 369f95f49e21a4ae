"""`unlens push` to 20 devices on loopback: one refuses connections and one is silent.

    python -m benchmarks.fleet.twenty

Each of the other 18 has its own sshd, state folder and live view, at 5 frames a second.
"""

import getpass
import json
import os
import socket
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.fleet.rigs import (
    UNLENS,
    Sshd,
    free_port,
    showing,
    start_device,
    tiny_model,
    user_environment,
)

from unlens_host.fleet.roster import Device, Roster

with ExitStack() as running:
    folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
    os.environ.update(user_environment(folder / "home"))
    devices = [start_device(running, folder / f"device{n}", fps=5) for n in range(18)]
    hosts = [running.enter_context(Sshd(each.state)).pair(each.state).host for each in devices]
    silent = running.enter_context(socket.create_server(("127.0.0.1", 0)))
    for place, port in (3, free_port()), (11, silent.getsockname()[1]):
        hosts.insert(place, f"127.0.0.1:{port}")
        Roster().add(hosts[place], Device(user=getpass.getuser(), host_key="none"))
    (model := folder / "model.unlens").write_bytes(tiny_model("new", ballast=4_000_000))

    for words in ["push", model, *hosts], ["devices", "--paired"]:
        began = time.monotonic()
        rows = json.loads(subprocess.run([UNLENS, *words, "--json"], capture_output=True).stdout)
        counts = Counter(row.get("state") or row["health"] for row in rows)
        print(f"unlens {words[0]}: {time.monotonic() - began:.1f} s, {dict(counts)}")
        for row in rows:
            if row.get("state", row.get("health")) not in ("done", "ok"):
                print(f"  {row['host']}  {row.get('message') or row['problem']}")
    print(f"{sum(showing(device) == 'new' for device in devices)} show the new model.")
