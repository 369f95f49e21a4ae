"""`unlens demo` and `unlens serve`, as users and systemd start them."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from tests.device.rigs import decode, until
from unlens.bundle import load_model
from unlens.imaging.read import read_image
from unlens.imaging.write import encode_png
from unlens_device.worker import CameraWorker


@contextmanager
def running(folder, *words, **environment):
    """Gives a function that GETs from the API. The command must end cleanly on SIGTERM."""
    command = [Path(sys.executable).with_name("unlens"), *words, "--port", "0"]
    environment = os.environ | {"XDG_DATA_HOME": str(folder)} | environment
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield lambda path: build_opener(ProxyHandler({})).open(f"{url}/api/v1/{path}")
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_demo_shows_a_learned_picture_with_no_files_or_sign_in(tmp_path):
    with running(tmp_path, "demo", "--no-browser") as get:
        assert decode(until(lambda: get("live?after=0").read())).shape == (150, 240, 3)
        assert json.load(get("status"))["method"] == "learned"
        assert json.load(get("shots")) == []
    assert list(tmp_path.iterdir()) == []


def test_the_demo_can_check_itself_against_the_expected_picture(unlens_cli, tmp_path):
    """Field report 3."""
    result = unlens_cli("demo", "--check", tmp_path / "check.png", "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0 and min(report["psnr"].values()) >= report["expected"]
    assert decode((tmp_path / "check.png").read_bytes()).std() > 20


def test_the_check_fails_when_the_colours_are_swapped(unlens_cli, tmp_path, monkeypatch):
    from unlens.imaging.raw import mosaic

    monkeypatch.setattr(
        "unlens_device.cameras.sensor.mosaic", lambda light, _: mosaic(light, "BGGR")
    )
    result = unlens_cli("demo", "--check", tmp_path / "check.png")
    assert result.exit_code == 1 and "unlens doctor" in result.stderr


def test_real_captures_stream_through_the_model_with_no_further_options(real_data, tmp_path):
    folder, model = real_data / "dlmd/test/diffuser", load_model("dlmd")
    with running(tmp_path, "serve", "--camera", f"replay:{folder}", "--model", "dlmd") as get:
        picture = decode(until(lambda: get("live?after=0").read())).astype(int)
    captures = (read_image(path, bit_depth=12, black_level=64) for path in folder.iterdir())
    assert any(np.abs(picture - model.view.render(model(one))).mean() < 3 for one in captures)


def test_the_service_tells_systemd_that_it_lives_even_with_no_camera(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.settimeout(60)
        service = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "30000000"}
        with running(tmp_path, "serve", "--camera", f"replay:{tmp_path}/none", **service) as get:
            until(lambda: systemd.recv(200) == b"READY=1")
            assert all(b"WATCHDOG=1" in systemd.recv(200) for _ in range(2))
            assert "no such folder" in json.load(get("status"))["problem"]


def test_a_driver_that_hangs_silences_the_watchdog(cable, psf):
    beats, hanging, released = [], threading.Event(), threading.Event()
    camera = cable.open(psf=psf[:20, :20] + 1)
    with CameraWorker(lambda: camera, heartbeat=beats.append) as worker:
        worker.wait_for_first_attempt()
        read, camera.read = camera.read, lambda _: (hanging.set(), released.wait(), read(1))[-1]
        assert hanging.wait(60)
        before = len(beats)
        assert worker.frames.wait(worker.frames.number, 0.5) is None and len(beats) == before
        released.set()
        until(lambda: len(beats) > before)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--camera webcam", 2, "replay:DIR"),
        ("--camera replay:absent", 1, "absent: There is no such folder"),
        ("--camera sim --psf absent.png", 1, "absent.png"),
        ("--camera sim --model absent", 1, "absent"),
        ("--camera replay:. --psf square.png", 1, "square.png: The camera's frames are 10×40"),
        ("--camera replay:. --model demo", 1, "demo: The model is for frames of 150×240"),
    ],
)
def test_a_wrong_option_ends_with_its_cause(
    unlens_cli, tmp_path, monkeypatch, options, status, words
):
    monkeypatch.chdir(tmp_path)
    Path("capture.png").write_bytes(encode_png(np.ones((10, 40), np.uint8)))
    Path("square.png").write_bytes(encode_png(np.eye(30, dtype=np.uint8) * 99))
    result = unlens_cli("serve", "--state", "state", "--port", 0, *options.split())
    assert result.exit_code == status and words in result.stderr
