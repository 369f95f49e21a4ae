import dataclasses
import json
import os
import shutil
import sys

import pytest

from tests.hardware.benches import fake_program, plain
from unlens.errors import CameraError
from unlens_device.cameras.pi import PiCamera
from unlens_device.doctor import CameraStatus, linearity, machine, run_checks


def write(root, facts):
    for name, content in facts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def plug_in_basler(root, port, speed=5000):
    facts = {"idVendor": "2676\n", "busnum": "2\n", "devnum": f"{port}\n", "speed": f"{speed}\n"}
    write(root / f"sys/bus/usb/devices/2-{port}", facts)
    write(root, {f"dev/bus/usb/002/00{port}": ""})


def deny(monkeypatch, path):
    """The tests may run as root, whom no file mode stops."""
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda name, mode: (name != path or mode == os.F_OK) and access(name, mode)
    )


def leave_free(monkeypatch, free):
    usage = shutil.disk_usage("/")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


@pytest.fixture
def root(tmp_path, pi_bench, service, monkeypatch):
    """The files of a healthy Pi."""
    facts = {
        "proc/device-tree/model": "Raspberry Pi 5 Model B Rev 1.0\0",
        "sys/class/thermal/thermal_zone0/temp": "52300\n",
        "sys/module/usbcore/parameters/usbfs_memory_mb": "16\n",
        "dev/media0": "",
        "dev/dma_heap/system": "",
    }
    write(tmp_path, facts)
    fake_program(tmp_path, monkeypatch, "vcgencmd", "echo throttled=0x0")
    leave_free(monkeypatch, 20 * 10**9)
    return tmp_path


def complaints(root, camera=CameraStatus("The camera", None), **options):  # noqa: B008
    checks = run_checks(root / "state", root=root, camera=camera, **options)
    assert all(bool(check.fix) == (check.status != "ok") for check in checks)
    return " ".join(f"{c.name}: {c.status}: {c.finding} {c.fix}" for c in checks if c.fix)


def test_a_healthy_pi(root):
    found = {check.name: check for check in run_checks(root / "state", root=root)}
    assert {check.status for check in found.values()} == {"ok"}
    assert set(found) == {
        *("System", "Camera library", "Permissions", "Camera", "Disk", "Model"),
        *("Temperature", "Power and throttling"),
    }
    assert "(imx296) sent a 1456×1088 frame, 10-bit GRBG" in found["Camera"].finding
    assert not (root / "state").exists()


def test_camera_faults(root, pi_bench):
    lost = CameraStatus("", CameraError("It was unplugged.", "Plug it in."))
    assert complaints(root, lost) == "Camera: problem: It was unplugged. Plug it in."
    with PiCamera():
        assert "in use by another program" in complaints(root, None)
    pi_bench.connect()
    assert "problem: None was found. Switch the Pi off" in complaints(root, None)


def test_the_services_camera_is_left_alone(root, service):
    service()
    with PiCamera():
        assert complaints(root, None) == ""


@pytest.mark.parametrize(
    ("unit", "words"),
    [
        ({"state": "inactive", "pid": 0}, "warning: It is stopped. Run: sudo systemctl start"),
        ({"state": "activating", "pid": 0}, "problem: It fails to start. Read why"),
        ({"restarts": 3}, "restarted 3 times"),
    ],
)
def test_service_faults(root, service, unit, words):
    service(**unit)
    assert words in complaints(root)


def test_permissions(root, monkeypatch):
    deny(monkeypatch, root / "dev/dma_heap/system")
    assert "usermod -aG video" in complaints(root)
    plug_in_basler(root, 4)
    deny(monkeypatch, root / "dev/bus/usb/002/004")
    assert "sudo cp systemd/basler.rules" in complaints(root)
    write(root, {"etc/udev/rules.d/69-unlens-basler.rules": ""})
    assert "usermod -aG plugdev" in complaints(root)


def test_basler_faults(root, monkeypatch):
    plug_in_basler(root, 1)
    assert complaints(root) == ""
    plug_in_basler(root, 2, speed=480)
    monkeypatch.setitem(sys.modules, "pypylon.pylon", None)
    found = complaints(root)
    assert "USB 2 link" in found and "too little for 2" in found and "pypylon" in found


def test_disk_faults(root, monkeypatch):
    leave_free(monkeypatch, 700 * 10**6)
    assert "Disk: warning: 0.7 GB" in complaints(root)
    leave_free(monkeypatch, 10**6)
    assert "Disk: problem" in complaints(root)
    (root / "state").mkdir()
    deny(monkeypatch, root / "state")
    assert "Nothing can be saved" in complaints(root)


def test_a_hot_pi(root):
    write(root, {"sys/class/thermal/thermal_zone0/temp": "83100\n"})
    assert "83 °C. Fit a heat sink" in complaints(root)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("0x50005", "problem", "voltage is too low"),
        ("0x80008", "warning", "is slowing down"),
        ("0x50000", "warning", "has dipped"),
        ("0xe0000", "warning", "from heat"),
    ],
)
def test_throttling(tmp_path, monkeypatch, flags, status, words):
    fake_program(tmp_path, monkeypatch, "vcgencmd", f"echo throttled={flags}")
    (check,) = machine.check_throttling()
    assert check.status == status and words in check.finding


def test_a_damaged_model(root):
    write(root, {"mine.zip": "not a zip"})
    assert "Model: problem:" in complaints(root, model=str(root / "mine.zip"))


def test_the_sweep_passes_a_linear_camera_and_catches_a_gamma(pi_bench, monkeypatch):
    with PiCamera() as camera:
        pi_bench.show(plain(0.7))
        assert linearity.sweep(camera, "It").status == "ok"

        def with_gamma(timeout_s):
            frame = PiCamera.capture(camera, timeout_s)
            return dataclasses.replace(frame, pixels=1023 * (frame.pixels[:8, :8] / 1023) ** 0.45)

        monkeypatch.setattr(camera, "capture", with_gamma)
        assert linearity.sweep(camera, "It").status == "problem"


def test_the_command_fails_only_for_a_problem(unlens_cli, tmp_path, service):
    result = unlens_cli("doctor", "--state", tmp_path, "--json")
    camera = next(check for check in json.loads(result.stdout) if check["name"] == "Camera")
    assert (result.exit_code, camera["status"]) == (0, "warning")
    result = unlens_cli("doctor", "--state", tmp_path, "--model", tmp_path / "absent.zip")
    assert result.exit_code == 1 and "absent.zip" in result.stdout


def test_an_account_that_cannot_open_the_services_folder_still_gets_its_checks(
    unlens_cli, tmp_path, service, monkeypatch
):
    def closed(store):
        raise PermissionError(13, "Permission denied", store.folder)

    monkeypatch.setattr("unlens_device.models.store.ModelStore.read", closed)
    result = unlens_cli("doctor", "--state", tmp_path)
    assert (result.exit_code, "demo runs" in result.stdout) == (0, True)
