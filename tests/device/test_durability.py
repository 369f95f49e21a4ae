"""Nothing that was saved is lost: not to `kill -9`, a full disk, or a file edited by hand."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import missing_rig, need_program
from unlens.errors import InputError
from unlens_device.appliance import Appliance
from unlens_device.equipment import Given
from unlens_device.errors import BusyError
from unlens_device.settings import SettingsFile

WRITER = sys.executable, "-m", "tests.device.writer"


def run(*command):
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_forty_kills_at_random_moments_lose_nothing(tmp_path):
    run(*WRITER, "kills", tmp_path)


def test_a_full_disk_stops_saving_loses_nothing_and_leaves_the_live_view(tmp_path):
    private_mounts = need_program("unshare"), "--map-root-user", "--mount"
    if subprocess.run([*private_mounts, "true"], capture_output=True).returncode:
        missing_rig("this machine does not allow a private mount namespace")
    script = 'mount -t tmpfs -o size=4m none "$0" && exec "$@"'
    run(*private_mounts, "sh", "-c", script, tmp_path, *WRITER, "full_disk", tmp_path)


def test_a_start_sweeps_up_old_unfinished_writes_only(api, device):
    kept, gallery = api("POST", "snapshots"), device.gallery.folder
    old, recent = gallery / "000002-aaaaaa", gallery / "000003-aaaaaa"
    for folder in old, recent:
        (folder / "raw").mkdir(parents=True)
    for folder in old, gallery / kept["id"]:
        os.utime(folder, (0, 0))
    device.gallery.sweep()
    assert (old.exists(), recent.exists(), api("GET", "shots")) == (False, True, [kept])


def test_two_programs_cannot_share_a_state_folder(device):
    with pytest.raises(BusyError, match="systemctl stop unlens"), Appliance(device.state, Given()):
        pass


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_can_be_typed_in_any_editor(tmp_path, encoding):
    (path := tmp_path / "settings.yaml").write_text(
        "booth_title: Größe\r\nkiosk: yes\r\n", encoding
    )
    settings = SettingsFile(path).current
    assert (settings.booth_title, settings.kiosk) == ("Größe", True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("strenght: 2", "strenght"), ("a: [", "line 1"), ("format_version: 2", "upgrade unlens")],
)
def test_bad_settings_are_named_and_left_as_they_are(tmp_path, text, cause):
    (path := tmp_path / "settings.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"settings\.yaml: .*{cause}"):
        SettingsFile(path)
    assert path.read_text() == text
