import errno
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.device.rigs import until
from tests.host.trials import Gremlin, misfits, simulated
from unlens.datasets.inspection import verify
from unlens.datasets.store import Dataset
from unlens.datasets.writer import DatasetWriter
from unlens.errors import CameraError, InputError
from unlens_device.jobs import Job
from unlens_host.collection.collector import Paused, Tally
from unlens_host.collection.run import collect
from unlens_host.plan import load_plan


def run(home, count=None, wrap=lambda name, open_camera: open_camera(), meddle=None, tally=None):
    """`meddle(world, done)` is called after each sample."""
    world, rig = simulated(load_plan(home / "plan.yaml").with_photos(None, count), wrap)
    job = Job("collection")
    if meddle:
        job.progress = lambda done, total: meddle(world, done)
    with rig:
        return collect(rig, home / "set", job, tally)


def edit(home, old, new):
    text = (home / "plan.yaml").read_text()
    assert old in text
    (home / "plan.yaml").write_text(text.replace(old, new))


def assert_sound(calibrated, folder, expected_ids):
    ids, cameras = misfits(calibrated.world, folder)
    assert ids == list(expected_ids)
    for nearest, error in cameras.values():
        assert nearest.tolist() == ids
        assert error.max() < 0.03
    assert verify(folder).problems == []


def test_each_triple_shows_its_own_photo_after_it_settled(calibrated, collected):
    assert_sound(calibrated, collected, range(12))
    dataset = Dataset(collected)
    for sample in range(12):
        entry = dataset.index[sample]
        assert entry.source == f"photo{sample}.png"
        assert min(f.after_ms for f in entry.frames.values()) >= calibrated.findings.settle_ms


def test_no_fault_of_a_camera_reaches_the_dataset(calibrated, home):
    gremlin = Gremlin(rate=0.12)
    result = run(home, 40, gremlin)
    assert len(gremlin.struck) >= 6
    assert result["retakes"] > 0
    assert_sound(calibrated, home / "set", range(40))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("repeated", "duplicate"),
        ("forged", "wrong picture"),
        ("ghost", "picture"),
        ("dark", "is dark"),
        ("saturated", "is saturated"),
        ("unplug", "Reopening camera"),
    ],
)
def test_each_fault_raises_its_own_alarm(home, fault, words):
    gremlin, tally = Gremlin(0, faults=[fault]), Tally()

    def strike_once(world, done):
        gremlin.rate = 1 if done >= 4 else 0

    gremlin.rng.random = lambda: 1 if gremlin.struck else 0
    assert run(home, 9, gremlin, strike_once, tally)["samples"] == 9
    assert words in tally.alarms[0]["message"]


def test_a_camera_that_stays_away_stops_the_run_by_name(home):
    edit(home, "camera_retries: 12", "camera_retries: 2")
    gremlin = Gremlin(0, faults=["timeout"])

    def wrap(name, open_camera):
        if name == "diffuser" and gremlin.struck:
            raise CameraError("No such camera was found.")
        return gremlin(name, open_camera) if name == "diffuser" else open_camera()

    with pytest.raises(CameraError, match="Camera diffuser failed 3 times"):
        run(home, 12, wrap, lambda world, done: setattr(gremlin, "rate", done >= 3))
    assert run(home, 12)["samples"] == 12


def dim(world):
    world.monitor.brightness = 0.92


def knock(world):
    optics = world.optics("diffuser")
    optics.aim = optics.aim + np.array([3.5, 0])
    vars(optics).pop("_sampling", None)


@pytest.mark.parametrize(
    ("change", "words"), [(dim, "8% darker"), (knock, r"moved 1\.\d pixels on camera diffuser")]
)
def test_drift_pauses_the_run_and_its_samples_are_taken_again(calibrated, home, change, words):
    edit(home, "reference_every: 250", "reference_every: 4")
    with pytest.raises(Paused, match=words):
        run(home, 12, meddle=lambda world, done: done == 5 and change(world))
    assert Dataset(home / "set").index.ids() == [0, 1, 2, 3]
    assert run(home, 12)["collected"] == 8
    assert_sound(calibrated, home / "set", range(12))


def test_a_calibration_that_no_longer_holds_starts_no_dataset(home):
    world, rig = simulated(load_plan(home / "plan.yaml"))
    knock(world)
    with rig, pytest.raises(InputError, match="calibrate it again"):
        collect(rig, home / "set", Job("collection"))
    assert not (home / "set").exists()


def test_an_unreadable_photo_is_skipped_and_shifts_no_id(calibrated, home):
    photo = home / "photos/photo2.png"
    whole = photo.read_bytes()
    photo.write_bytes(whole[:60])
    assert run(home, 5)["skipped"] == [2]
    assert_sound(calibrated, home / "set", [0, 1, 3, 4])
    assert "photo2.png" in verify(home / "set").skipped[0]
    photo.write_bytes(whole)
    assert run(home, 5)["skipped"] == []


def test_photos_that_come_and_go_shift_no_id(home):
    run(home, 2)
    shutil.copy(home / "photos/photo9.png", home / "photos/a new one.png")
    (home / "photos/photo0.png").unlink()
    run(home, 4)
    assert Dataset(home / "set").index[3].source == "photo3.png"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("fit: crop", "fit: pad", "photos.fit was crop and is now pad"),
        ("test: 10%", "test: 3", "splits"),
    ],
)
def test_a_changed_plan_is_refused(unlens_cli, home, collected, old, new, words):
    edit(home, old, new)
    result = unlens_cli("collect", home / "plan.yaml", "-o", collected, "--count", 14)
    assert result.exit_code == 1
    assert words in result.stderr


def test_other_photos_another_writer_and_a_foreign_folder_are_refused(unlens_cli, home, collected):
    command = "collect", home / "plan.yaml", "-o"
    (home / "others").mkdir()
    shutil.copy(home / "photos/photo1.png", home / "others")
    assert "other photos" in unlens_cli(*command, collected, "--photos", home / "others").stderr
    assert "holds other files" in unlens_cli(*command, home / "others").stderr
    with DatasetWriter(collected):
        assert "Another unlens is writing" in unlens_cli(*command, collected).stderr


def test_a_full_disk_pauses_and_loses_nothing(calibrated, home, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(Paused, match="disk is full"):
        run(
            home, 10, meddle=lambda _, done: done == 3 and monkeypatch.setattr("os.fsync", no_space)
        )
    monkeypatch.undo()
    run(home, 10)
    assert_sound(calibrated, home / "set", range(10))


def test_ambient_frames_are_kept_with_each_sample(home):
    edit(home, "ambient: false", "ambient: true")
    run(home, 2)
    dataset = Dataset(home / "set")
    ambient, lit = (dataset.frame(dataset.index[1], name) for name in ("rml.ambient", "rml"))
    assert ambient.pixels.mean() < ambient.black_level + 5 < 0.5 * lit.pixels.mean()


def test_the_same_command_resumes_after_a_kill_and_after_ctrl_c(calibrated, home):
    index = home / "set/metadata.jsonl"
    command = [Path(sys.executable).with_name("unlens"), "collect", home / "plan.yaml", "--json"]
    command += ["-o", home / "set", "--count", "40"]
    for lines, how in (3, signal.SIGKILL), (10, signal.SIGINT):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            until(lambda lines=lines: index.exists() and index.read_bytes().count(b"\n") >= lines)
            process.send_signal(how)
            said = process.communicate()[1]
        with index.open("ab") as file:
            file.write(b'{"id":39,"status":"ok","split":"train","sou')
    assert (process.returncode, "same command resumes" in said) == (1, True)
    assert json.loads(subprocess.check_output(command))["samples"] == 40
    assert_sound(calibrated, home / "set", range(40))
    assert not list((home / "set").rglob("*.partial"))


def test_a_damaged_sample_is_found_withdrawn_and_taken_again(unlens_cli, home, collected):
    folder = shutil.copytree(collected, home / "set")
    shutil.copy(folder / "rml/000/000003.png", folder / "rml/000/000004.png")
    (folder / "lens/000/000007.png").unlink()
    result = unlens_cli("dataset", "verify", folder, "--repair", "--json")
    assert (result.exit_code, json.loads(result.stdout)["damaged"]) == (1, [4, 7])
    assert run(home)["collected"] == 2
    assert json.loads(unlens_cli("dataset", "verify", folder, "--json").stdout)["problems"] == []
