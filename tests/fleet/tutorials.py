"""Following a tutorial as it is written, and judging the live picture that comes of it."""

import os
import re
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace
from unittest import mock

import httpx
import numpy as np
from click.testing import CliRunner

from tests.device.rigs import PASSWORD, csrf_token, decode, until
from tests.fleet.rigs import UNLENS, Sshd, new_key, user_environment
from unlens.cli import main
from unlens.datasets import open_pairs
from unlens.imaging.metrics import psnr
from unlens.imaging.resize import resize
from unlens.imaging.view import cropped
from unlens.protocols import PROTOCOLS

TUTORIALS = Path(__file__).parents[2] / "docs/tutorials"


def steps(name):
    """Each shell line, and each block of Python or of a file to save."""
    text = (TUTORIALS / f"{name}.md").read_text()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        yield from code.splitlines() if language == "sh" else [code]


class Reader:
    """Types what it reads into the present folder. Servers get a free port in place of theirs."""

    def __init__(self, running):
        self.running, self.url, self.server = running, None, None

    def do(self, step):
        if step.startswith("# "):
            return Path(step.split()[1]).write_text(step)
        if step.startswith("sed "):
            return subprocess.run(step, shell=True, check=True)
        if not step.startswith("unlens "):
            return exec(step, {})
        path = {"PATH": f"{Path(UNLENS).parent}:{os.environ['PATH']}"}
        split = subprocess.check_output(
            ["bash", "-c", f"printf '%s\\n' {step}"], env=path, text=True
        )
        words = split.splitlines()[1:]
        if {"serve", "dashboard"} & set(words):
            return self._serve(words + ["--no-browser"] * ("dashboard" in words))
        result = CliRunner().invoke(main, words, input="y\n", catch_exceptions=False)
        assert result.exit_code == 0, f"{step}\n{result.output}"
        return result.output

    def _serve(self, words):
        self.server = server = subprocess.Popen(
            [UNLENS, *words, "--port=0"], stdout=subprocess.PIPE, text=True
        )
        self.running.enter_context(server)
        self.running.callback(server.kill)
        self.url = re.search(r"http\S+", server.stdout.readline())[0]
        assert httpx.get(self.url, follow_redirects=True, timeout=120).is_success

    def get(self, path, **query):
        return httpx.get(f"{self.url}/api/v1/{path}", params=query, timeout=120)

    def wait_for(self, method):
        until(lambda: self.get("status").json()["model"] == method, 300)


@contextmanager
def reader_in(folder):
    """A user in an empty folder, for whom `ssh localhost` leads to a server of our own."""
    home, before = folder / "home", Path.cwd()
    with ExitStack() as running:
        running.enter_context(mock.patch.dict(os.environ, user_environment(home)))
        sshd = running.enter_context(Sshd(home))
        (home / ".ssh/id_ed25519").unlink(missing_ok=True)
        sshd.keys.write_text(new_key(home / ".ssh/id_ed25519"))
        settings = f"HostName 127.0.0.1\nPort {sshd.port}\nConnectTimeout 60\n"
        (home / ".ssh/config").write_text(f"Host localhost\n{settings}")
        os.chdir(folder)
        running.callback(os.chdir, before)
        yield Reader(running)


def live_psnr(url, pairs, upright):
    """Of the served JPEGs of a replay, in linear light, each at its best brightness."""
    jpegs = set()
    with httpx.Client(timeout=120) as client:
        while len(jpegs) < len(pairs):
            jpegs.add(client.get(f"{url}/api/v1/live").content)
            time.sleep(0.1)
    view, shape = pairs.view, pairs[0].target.shape[:2]
    targets = [cropped(pair.target, view.crop) for pair in pairs]

    def score(jpeg):
        picture = np.float32(decode(jpeg) / 255)
        if upright:  # a model's picture is turned, cropped and given a gamma for viewing
            turned = picture[
                :: -1 if view.flip_vertical else 1, :: -1 if view.flip_horizontal else 1
            ]
            picture = resize(np.ascontiguousarray(turned**view.gamma), targets[0].shape[:2])
        else:
            picture = cropped(resize(picture, shape), view.crop)
        return max(psnr(*PROTOCOLS["gain-fit"].prepare(picture, target)) for target in targets)

    return fmean(map(score, jpegs))


@contextmanager
def watching(url):
    """A viewer of the live stream. Gives a list, which ends up with the gaps between its frames."""
    arrivals, gaps, stop = [], [], threading.Event()

    def watch():
        after = 0
        with httpx.Client(timeout=120) as client:
            while not stop.is_set():
                reply = client.get(f"{url}/api/v1/live", params={"after": after})
                after = reply.headers["X-Frame"]
                arrivals.extend([time.monotonic()] * (reply.status_code == 200))

    (viewer := threading.Thread(target=watch, daemon=True)).start()
    try:
        until(lambda: arrivals)
        yield gaps
        seen = len(arrivals)
        until(lambda: len(arrivals) > seen + 3)
    finally:
        stop.set()
        viewer.join()
    gaps.extend(later - earlier for earlier, later in pairwise(arrivals))


def close_the_loop(folder):
    """The technician's tutorial: calibrate, collect, train and push, against real OpenSSH."""
    found = SimpleNamespace()
    with reader_in(folder) as reader:
        for step in steps("lab-technician"):
            if not step.startswith("unlens push"):
                if "dashboard" in step:
                    reader.wait_for("any-psf")
                    reader.server.kill()
                reader.do(step)
                continue
            pairs = open_pairs(Path("bench"))
            reader.wait_for("any-psf")
            found.any_psf_db = live_psnr(reader.url, pairs, upright=False)
            _choose_wiener(reader)
            found.wiener_db = live_psnr(reader.url, pairs, upright=False)
            with watching(reader.url) as found.gaps_s:
                began = time.monotonic()
                reader.do(step)
                found.push_s = time.monotonic() - began
            assert reader.get("status").json()["model"] == "bench"
            found.trained_db = live_psnr(reader.url, pairs, upright=True)
    return found


def _choose_wiener(reader):
    with httpx.Client(base_url=reader.url, timeout=120, follow_redirects=True) as client:
        form = {"code": Path("device/setup-code").read_text().strip(), "password": PASSWORD}
        token = csrf_token(client.get("/welcome").text)
        page = client.post("/welcome", data=form | {"name": "admin", "csrf_token": token})
        headers = {"X-CSRFToken": csrf_token(page.text)}
        client.patch(
            "/api/v1/settings", json={"method": "wiener"}, headers=headers
        ).raise_for_status()
    reader.wait_for("wiener")
