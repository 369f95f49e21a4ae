"""A device's own side: the store, the switch, and going back."""

import errno
import io
import json
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core.conftest import caustic_psf
from tests.device.rigs import Api, until
from tests.fleet.rigs import BAD_BUNDLES, SHAPE, showing, start_device, tiny_model
from unlens.bundle import Bundle
from unlens.bundle.archive import find_bundle
from unlens.errors import UnlensError
from unlens.imaging.resize import resize
from unlens.optics.designs import make_design
from unlens.optics.propagate import compute_psf
from unlens_device.calibration.store import Calibration, CalibrationRecord, CalibrationStore
from unlens_device.models import hatch, intake, wire
from unlens_device.models.fit import SAME_MASK_ABOVE, psf_likeness
from unlens_device.models.service import running_model
from unlens_device.models.store import KEPT_MODELS, Entry, ModelStore, Stock
from unlens_device.web.app import create_app


def install(state, bundle, force=False):
    return intake.install(state, lambda: bundle, wire.ignore, force=force)


def active(state):
    entry = ModelStore(state).read().active
    return entry and entry.name


def test_the_command_installs_lists_and_rolls_back_under_a_running_camera(
    device, unlens_cli, model_file
):
    def model(*words):
        return unlens_cli("model", *words, "--state", device.state)

    install(device.state, tiny_model("first"))
    assert "Running second" in model("install", model_file("second")).output
    assert showing(device) == "second"
    listed = json.loads(model("list", "--json").output)
    assert [(row["name"], row["active"]) for row in listed] == [("second", True), ("first", False)]

    assert "Running first" in model("rollback").output
    assert showing(device) == "first"
    assert "without an installed model" in model("rollback").output
    until(lambda: showing(device) == "any-psf")
    assert "nothing to roll back" in model("rollback").output
    assert model("rollback", "--to", listed[0]["id"]).exit_code == 0
    assert showing(device) == "second"
    assert "no model '../x'" in model("rollback", "--to", "../x").output


def test_no_frame_goes_without_a_picture_at_a_switch(device):
    showing(device)
    before = device.live.raw.number - device.live.pictures.number
    for name in "first", "second":
        install(device.state, tiny_model(name))
    until(lambda: device.live.raw.number - device.live.pictures.number <= before, timeout_s=10)


@pytest.mark.parametrize("fault", BAD_BUNDLES)
def test_a_bad_bundle_is_refused_by_its_cause_and_leaves_nothing(device, fault):
    make, cause = BAD_BUNDLES[fault]
    install(device.state, tiny_model("good"))
    with pytest.raises(UnlensError, match=cause):
        install(device.state, make("bad"))
    assert showing(device) == active(device.state) == "good"
    assert len(list(device.state.parent.rglob("*.unlens"))) == 1


def test_a_model_that_fails_later_is_given_up_for_good(tmp_path):
    with ExitStack() as running:
        device = start_device(running, tmp_path)
        install(tmp_path, tiny_model("good"))
        install(tmp_path, tiny_model("fragile", nan_above=0.5))
        device.worker.camera.pixels = device.worker.camera.pixels * 2
        until(lambda: "fragile failed" in str(device.warning()))
        assert showing(device) == active(tmp_path) == "good"
        assert "NaN" in ModelStore(tmp_path).read().models[0].failure
    with ExitStack() as running:
        assert showing(start_device(running, tmp_path)) == "good"


def test_a_model_installed_while_stopped_starts_and_a_damaged_one_is_passed_over(running, tmp_path):
    install(tmp_path, tiny_model("first"))
    result = install(tmp_path, tiny_model("second"))
    assert not result["live"]
    ModelStore(tmp_path).path(result["model"]["id"]).write_bytes(b"worn card")
    device = start_device(running, tmp_path, calibrated=False)
    device.change_settings({"method": None})
    until(lambda: showing(device) == "first")
    assert "second failed" in str(device.warning())


def test_a_stopped_device_judges_by_its_saved_calibration(tmp_path, device):
    saved = Calibration(CalibrationRecord(mode=device.worker.mode), caustic_psf(SHAPE, 1))
    CalibrationStore(tmp_path / "stopped/calibration").save(saved)
    with pytest.raises(UnlensError, match="another mask"):
        install(tmp_path / "stopped", tiny_model("model"))
    assert install(tmp_path / "stopped", tiny_model("model"), force=True)["model"]["forced"]


def test_a_model_rests_once_another_mask_is_calibrated(device):
    install(device.state, tiny_model("old mask"))
    record = CalibrationRecord(mode=device.worker.mode)
    device.equipment.calibrate(Calibration(record, caustic_psf(SHAPE, 1)))
    until(lambda: showing(device) == "any-psf")
    assert "old mask is not in use" in str(device.models.warning())


def test_a_model_for_any_psf_follows_the_devices_own_calibration(device, tmp_path):
    bundle = Bundle.read(find_bundle("any-psf"))
    renamed = bundle.manifest.model_copy(update={"name": "mine"})
    Bundle(renamed, bundle.files).write(tmp_path / "mine.unlens")
    install(device.state, (tmp_path / "mine.unlens").read_bytes())
    assert device.models.shown.name == running_model(device) == "mine"

    other = caustic_psf(SHAPE, 1)
    device.equipment.calibrate(Calibration(CalibrationRecord(mode=device.worker.mode), other))
    until(lambda: psf_likeness(device.live.current().developer.model.psf, other) > 0.99)
    device.change_settings({"white_balance": (2, 1, 1)})
    until(lambda: device.live.current().developer.view.gains == (2, 1, 1))
    assert running_model(device) == "mine"
    intake.rollback(device.state)
    until(lambda: running_model(device) == "any-psf")


def test_a_shot_through_an_earlier_mask_is_not_given_to_todays_model(device):
    api = Api(create_app(device, sign_in=False))

    def learned(shot):
        api.finish(api("POST", f"shots/{shot}/reconstruct", {"method": "learned"}))
        return api("GET", f"shots/{shot}")["recipe"]["method"]

    before = api("POST", "snapshots")["id"]
    record = CalibrationRecord(mode=device.worker.mode)
    device.equipment.calibrate(Calibration(record, caustic_psf(SHAPE, 1)))
    install(device.state, tiny_model("new mask", mask=1))
    assert (learned(before), learned(api("POST", "snapshots")["id"])) == ("any-psf", "learned")


@pytest.mark.parametrize("write", ["intake", "store"])
def test_a_full_disk_keeps_the_old_model(device, monkeypatch, write):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    install(device.state, tiny_model("old"))
    monkeypatch.setattr(f"unlens_device.models.{write}.write_atomically", no_room)
    said = []
    wire.answer(said.append, lambda: install(device.state, tiny_model("new")))
    assert "disk is full" in said[0]["error"]
    assert showing(device) == active(device.state) == "old"


def test_a_slow_model_needs_force(device, monkeypatch):
    monkeypatch.setattr(intake, "_frame_time_s", lambda model: 2.5)
    with pytest.raises(UnlensError, match=r"too slow.*2\.5 s"):
        install(device.state, tiny_model("slow"))
    install(device.state, tiny_model("slow"), force=True)
    assert showing(device) == "slow"


def test_the_hatch_opens_only_to_its_secret(device):
    file = device.state / "models/hatch.json"
    assert file.stat().st_mode & 0o077 == 0
    assert hatch.ask(device.state, {"do": "status"})["camera"].startswith("still")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"secret": "guess"}))
    with pytest.raises(wire.HungUpError):
        hatch.ask(device.state, {"do": "status"})


def test_an_upload_takes_the_same_path(device):
    api = Api(create_app(device, sign_in=False))
    bad = {"file": (io.BytesIO(tiny_model("bad", mask=1)), "bad.unlens")}
    assert (
        "bad.unlens: The model is for another mask"
        in api("POST", "models", None, 400, data=bad)["error"]
    )
    api("POST", "models?force", data={"file": (io.BytesIO(tiny_model("forced", mask=1)), "x")})
    assert api.wait_for(model="forced")
    assert api("POST", "models/rollback", {})["model"] is None
    assert "own SSH login" in api("POST", "pairing", status=400)["hint"]


@given(st.lists(st.none() | st.integers(0, 12), max_size=40))
def test_whatever_happens_the_history_names_only_kept_models(steps):
    stock = Stock()
    for step in steps:
        before = stock.active
        if step is None:
            stock = stock.rolled_back() if before else stock
        else:
            stock = stock.with_active(Entry(id=f"{step:012x}", name=str(step), frame_ms=1))
            assert stock.active.name == str(step)
            if before and before.id != stock.active.id:
                assert stock.rolled_back().active == before
        assert set(stock.history) <= {entry.id for entry in stock.models}
        assert len(stock.models) <= KEPT_MODELS


@pytest.mark.parametrize("kind", ["rml", "diffuser"])
def test_a_mask_is_known_again_from_another_calibration_and_told_from_its_siblings(kind):
    psf, sibling = (
        compute_psf(make_design(kind, seed=seed).build(), (150, 240), wavelengths_nm=[532])
        for seed in (0, 1)
    )
    noise = np.random.default_rng(0).normal(0, psf.mean() / 5, psf.shape).astype(np.float32)
    again = resize(np.roll(psf, (7, -11), (0, 1)) + noise, (300, 480))
    assert psf_likeness(psf, sibling) < SAME_MASK_ABOVE < psf_likeness(psf, again)
