"""Pushes that are broken on purpose, against a served device. The benchmark runs a hundred."""

import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np

from tests.device.rigs import decode, until
from tests.fleet.rigs import BAD_BUNDLES, PSF, UNLENS, Sshd, dim_capture, free_port, tiny_model
from unlens.bundle import load_model
from unlens.imaging.write import encode_png
from unlens_device.models.store import ModelStore
from unlens_host.fleet.rollout import Rollout
from unlens_host.fleet.roster import Roster

BALLAST = 1_000_000
SLOW_UNLENS = """
from unlens.cli import main
from unlens_device.cameras import replay
replay.FPS = 15
main()
"""
ACCIDENTS = {
    "link cut": "connection broke",
    "kill -9 of the host": "",
    "kill -9 of the gate": "device's side was stopped",
    "kill -9 of the service": "unlens stopped on the device",
    "full disk": "disk is full",
    "two at once": "Another model is being installed",
}
"""The words that must name each. A host that is killed says nothing."""
CAUSES = ACCIDENTS | {fault: cause for fault, (_, cause) in BAD_BUNDLES.items()}


class Trial:
    """`full disk` needs `state` to be a small file system of its own."""

    def __init__(self, running: ExitStack, folder, state, seed=0):
        self.folder, self.state, self.dice = folder, state, random.Random(seed)
        (folder / "captures").mkdir()
        (folder / "captures/one.png").write_bytes(encode_png(dim_capture()))
        np.save(folder / "psf.npy", PSF)
        self.sshd = running.enter_context(Sshd(folder / "account")).pair(state)
        self.port, self.number = free_port(), 0
        self._serve()
        running.callback(self._kill_service)
        assert self._push(tiny_model("model 0"))["state"] == "done"

    def run(self, fault):
        """Whether the push was broken, which one that ends before its accident is not."""
        before, self.number = self.serving(), self.number + 1
        name = f"model {self.number}"
        if fault in BAD_BUNDLES:
            outcomes = {name: self._push(BAD_BUNDLES[fault][0](name))}
        else:
            outcomes = getattr(self, "_" + re.sub(r"\W+", "_", fault))(name)
        until(lambda: not self._gates(), 120)
        now, done = self.serving(), [n for n, each in outcomes.items() if each["state"] == "done"]
        failed = [each["message"] for each in outcomes.values() if each["state"] != "done"]
        assert all(CAUSES[fault] in message for message in failed), (fault, outcomes)
        # After a broken link the device may have finished on its own.
        unsure = [name] if fault.startswith(("link", "kill")) else []
        assert now in (done or [before, *unsure]), (fault, outcomes, now)
        return bool(failed)

    def serving(self):
        """The model that makes the live picture. It must be the store's active one, and whole."""

        def agreed():
            status = httpx.get(f"{api}/status", timeout=60).json()
            entry = store.read().active
            return status["model"] == entry.name and (status, entry)

        api, store = f"http://127.0.0.1:{self.port}/api/v1", ModelStore(self.state)
        status, entry = until(agreed)
        jpeg = until(lambda: httpx.get(f"{api}/live?after={status['frame']}", timeout=60).content)
        assert decode(jpeg).std() > 5
        load_model(store.path(entry.id)).verify()
        return entry.name

    def _serve(self):
        camera = f"--camera=replay:{self.folder}/captures", f"--psf={self.folder}/psf.npy"
        command = [
            sys.executable,
            "-c",
            SLOW_UNLENS,
            "serve",
            *camera,
            f"--state={self.state}",
            f"--port={self.port}",
        ]
        self.service = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert b"unlens is at" in self.service.stdout.readline()

    def _kill_service(self):
        with self.service:
            self.service.kill()

    def _gates(self):
        """Among the descendants of our own sshd."""
        found, parents = [], [self.sshd.process.pid]
        for parent in parents:
            with suppress(OSError):
                parents += map(
                    int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
                )
                if b"models.gate" in Path(f"/proc/{parent}/cmdline").read_bytes():
                    found.append(parent)
        return found

    def _push(self, bundle, accident=None):
        """The accident comes a random moment after a random step has begun."""
        rollout = Rollout([self.sshd.host], Roster())
        (errand,), steps = rollout.errands, ["Sending", "Checking", "Switching"]
        due = steps[self.dice.randrange(3) :] if accident else []

        def tick():
            if errand.step in due:
                due.clear()
                time.sleep(self.dice.uniform(0, 0.03))
                with suppress(OSError):
                    accident(errand)

        rollout.push(bundle, False, 300, tick)
        return errand.describe()

    def _good(self, name, accident=None):
        return {name: self._push(tiny_model(name, ballast=BALLAST), accident)}

    def _link_cut(self, name):
        return self._good(
            name, lambda errand: errand.link._transport.sock.shutdown(socket.SHUT_RDWR)
        )

    def _kill_9_of_the_gate(self, name):
        return self._good(name, lambda _: [os.kill(pid, signal.SIGKILL) for pid in self._gates()])

    def _kill_9_of_the_service(self, name):
        outcomes = self._good(name, lambda _: self._kill_service())
        self._kill_service()
        self._serve()
        return outcomes

    def _kill_9_of_the_host(self, name):
        (file := self.folder / "pushed.unlens").write_bytes(tiny_model(name, ballast=BALLAST))
        models = self.state / "models"
        unchanged, early = models.stat().st_mtime_ns, self.dice.random() < 0.3
        with subprocess.Popen(
            [UNLENS, "push", file, self.sshd.host], stdout=subprocess.DEVNULL
        ) as push:
            until(self._gates if early else lambda: models.stat().st_mtime_ns != unchanged, 120)
            time.sleep(self.dice.uniform(0, 0.5 if early else 0.1))
            push.kill()
        return {name: {"state": "failed" if push.returncode else "done", "message": ""}}

    def _full_disk(self, name):
        """With too little room for the bundle, or just enough for it and nothing more."""
        size = len(tiny_model(name, ballast=BALLAST))
        room = self.dice.choice([self.dice.randrange(size), -(-size // 4096) * 4096])
        (filler := self.state / "filler").write_bytes(
            bytes(shutil.disk_usage(self.state).free - room)
        )
        try:
            return self._good(name)
        finally:
            filler.unlink()

    def _two_at_once(self, name):
        with ThreadPoolExecutor() as threads:
            one, other = threads.map(self._good, [name, f"{name}b"])
        return one | other
