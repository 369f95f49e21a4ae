"""What can be checked without changing this machine. benchmarks/install runs the real thing."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.conftest import need_program
from tests.hardware.benches import fake_program

REPOSITORY = Path(__file__).parents[2]
UNITS = sorted([*REPOSITORY.glob("systemd/*.service"), *REPOSITORY.glob("systemd/*.timer")])


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY)


@pytest.fixture
def installer(tmp_path, monkeypatch):
    """Sees a 32-bit system, so that nothing gets past the installer's checks."""
    fake_program(tmp_path, monkeypatch, "apt-get", "exit 1")
    fake_program(tmp_path, monkeypatch, "dpkg", "echo armhf")
    return lambda *options: run("bash", "install.sh", *options)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--hotpsot"], 2, "no option --hotpsot"),
        (["--name"], 2, "needs a value"),
        (["--name=my pi"], 2, "letters, digits"),
        (["--hotspot-password", "short"], 2, "8 to 63"),
        (["one.whl", "two.whl"], 2, "only one source"),
        (["unlens"], 1, "not a checkout, a wheel or a URL"),
        (["--name=Booth.local", "--hotspot-password=--a=b c'$d", "--screen"], 1, "32-bit"),
    ],
)
def test_refusals(installer, options, status, words):
    result = installer(*options)
    assert result.returncode == status and words in result.stderr


def test_the_scripts_pass_shellcheck():
    scripts = ["install.sh", "systemd/first-boot.sh", *REPOSITORY.glob("benchmarks/install/*.sh")]
    result = run(need_program("shellcheck"), "-x", "--source-path=SCRIPTDIR", *scripts)
    assert result.returncode == 0, result.stdout


def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS:  # their programs are not installed here
        text = re.sub(r"(?m)^(Exec\w+=)\S+", r"\1/bin/true", unit.read_text())
        (tmp_path / unit.name).write_text(text)
    verify = need_program("systemd-analyze"), "verify", "--recursive-errors=no"
    result = run(*verify, *tmp_path.iterdir())
    assert result.returncode == 0, result.stderr


def test_the_service_is_hardened_but_can_still_reach_a_camera():
    unit = REPOSITORY / "systemd/unlens.service"
    rate = need_program("systemd-analyze"), "security", "--offline=true", "--threshold=30"
    assert run(*rate, unit).returncode == 0
    text = unit.read_text()
    assert not re.search(r"(?m)^(PrivateDevices|DeviceAllow|ProtectClock)=", text)
    assert re.search(r"(?m)^RestrictAddressFamilies=.*AF_NETLINK", text)
