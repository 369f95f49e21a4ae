"""A fresh Pi and a fresh virtual environment: each way that picamera2 fails has its own fix."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from unlens.errors import CameraError
from unlens_device.cameras import basler, pi
from unlens_device.install import bindings

NUMPY_2_ERROR = "numpy.dtype size changed, may indicate binary incompatibility"


@pytest.fixture
def system_packages(tmp_path, monkeypatch):
    """The folder of the OS's Python packages, in an interpreter that has no picamera2 yet."""
    for name in [name for name in sys.modules if name.startswith(("picamera2", "libcamera"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(bindings, "SYSTEM_PACKAGES", tmp_path)
    return tmp_path


def apt_install(folder, picamera2=""):
    (folder / "picamera2").mkdir()
    (folder / "picamera2" / "__init__.py").write_text(picamera2)
    (folder / "numpy-1.24.2.egg-info").write_text("Name: numpy\nVersion: 1.24.2\n")


def failure():
    assert pi.find_cameras() == []
    with pytest.raises(CameraError) as caught:
        pi.PiCamera()
    return caught.value


def test_not_installed(system_packages):
    error = failure()
    assert "not installed" in error.message
    assert error.hint.endswith("sudo apt install --no-install-recommends python3-picamera2")


def test_hidden_by_the_environment_and_the_printed_command_reveals_it(system_packages, monkeypatch):
    apt_install(system_packages)
    environment = system_packages / "my env"
    python = Path(sys.executable).resolve()
    subprocess.run([python, "-m", "venv", "--without-pip", environment], check=True)
    monkeypatch.setattr(bindings, "SYSTEM_PYTHON", python)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "prefix", str(environment))
        error = failure()
    assert "hidden by this Python environment" in error.message
    subprocess.run([*shlex.split(error.hint.removeprefix("Run: ")), "--without-pip"], check=True)
    assert "include-system-site-packages = true" in (environment / "pyvenv.cfg").read_text()


def test_hidden_from_a_python_that_is_not_the_systems(system_packages, monkeypatch):
    apt_install(system_packages)
    monkeypatch.setattr(bindings, "SYSTEM_PYTHON", system_packages / "python3")
    assert failure().hint.endswith("sudo ./install.sh")


@pytest.mark.parametrize(
    ("raised", "fix"),
    [
        (f"ValueError({NUMPY_2_ERROR!r})", "opencv-python-headless"),
        ("AttributeError('_ARRAY_API not found')", "pip install numpy==1.24.2"),
        ("ImportError('_libcamera.so: undefined symbol')", "--reinstall python3-picamera2"),
    ],
)
def test_binary_mismatch(system_packages, monkeypatch, raised, fix):
    apt_install(system_packages, f"raise {raised}")
    monkeypatch.syspath_prepend(system_packages)
    error = failure()
    assert "binary mismatch" in error.message and fix in error.hint


def test_pypylon_is_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypylon.pylon", None)
    assert basler.find_cameras() == []
    with pytest.raises(CameraError, match=r"not installed.*pip install 'pypylon"):
        basler.BaslerCamera()
    monkeypatch.setattr(sys, "prefix", "/opt/unlens/release-abc")
    with pytest.raises(CameraError, match="sudo unlens-install --basler"):
        basler.BaslerCamera()
