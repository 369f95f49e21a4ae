"""The loop and the visitors' photos, through the pages in Chromium."""

import getpass
import os
import shutil
from base64 import b64decode

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.device.rigs import PASSWORD, Api, decode, until
from tests.fleet.rigs import Sshd, free_port, showing, tiny_model
from tests.host.trials import SMALL, simulated, write_plan
from unlens.imaging.write import encode_jpeg, encode_png
from unlens_device.appliance import Appliance
from unlens_device.equipment import Given
from unlens_device.jobs import Job
from unlens_device.simulation.scenes import balloons
from unlens_device.web.access import Role, required_role
from unlens_device.web.app import create_app as device_app
from unlens_device.web.context import shell
from unlens_device.web.server import WebServer
from unlens_host.calibration.storing import calibrate_into
from unlens_host.dashboard.app import create_app
from unlens_host.dashboard.desk import Desk
from unlens_host.dashboard.shelf import Shelf
from unlens_host.fleet.roster import Device, Roster
from unlens_host.sources import fit
from unlens_host.training.runs import Runs
from unlens_host.visitors import line

PATIENCE_MS = 400_000
TINY_RECIPE = """
network: {max_pixels: 3000, coarse_cosines: 100, passes: [{widths: [8, 16], down: [0, 1], up: [0]}]}
training: {steps: 30, minutes: 0.5, batch: 4}
"""
PHOTO = encode_jpeg(balloons(3))


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    one_mask = {"cameras": {"diffuser": None}, "photos": {"count": 30}}
    with simulated(write_plan(folder / "plan.yaml", SMALL, one_mask))[1] as rig:
        calibrate_into(rig, Job("calibration"))
    return folder


@pytest.fixture
def desk(calibrated, tmp_path, monkeypatch):
    monkeypatch.setattr("unlens_host.visitors.stage.ON_MONITOR_S", 0)
    folder = shutil.copytree(calibrated, tmp_path / "rig")
    with Desk(folder / "plan.yaml", folder) as desk:
        yield desk
    for run in Runs(desk.shelf, Roster()).all():
        run.stop()


@pytest.fixture
def sign_in(browser, running):
    """Serves an app, and gives a page on which its admin has just signed in."""
    expect.set_options(timeout=PATIENCE_MS)
    errors = []

    def sign_in(app):
        server = running.enter_context(WebServer(app, "127.0.0.1", 0))
        context = running.enter_context(browser.new_context(base_url=server.url))
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        page.goto("/welcome")
        page.get_by_label("Setup code").fill(shell(app).accounts.setup_code)
        page.get_by_label("New password").fill(PASSWORD)
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    yield sign_in
    assert not errors


def snap(page, name):
    if folder := os.environ.get("UNLENS_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/fleet-{name}.png", full_page=True)


def test_collect_train_compare_push_and_restore(desk, sign_in, running, tmp_path, monkeypatch):
    page = sign_in(create_app(desk, tmp_path / "dashboard"))
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#state")).to_have_text("finished")
    page.get_by_role("link", name="Fleet").click()

    monkeypatch.setattr("unlens_device.cameras.replay.FPS", 4)
    dataset, state = desk.shelf.home / "dataset", tmp_path / "device"
    sshd = running.enter_context(Sshd(state))
    monkeypatch.setattr("unlens_device.models.keys.HOST_KEY", sshd.host_key_file)
    monkeypatch.setattr("unlens_device.models.routes._has_own_account", lambda: True)
    monkeypatch.setattr("unlens_host.fleet.pairing.PUSH_ACCOUNT", getpass.getuser())
    given = Given(f"replay:{dataset}", (dataset / "calibration/rml-psf.npy",))
    device = running.enter_context(Appliance(state, given))
    device.change_settings({"method": "wiener"})
    own_page = sign_in(device_app(device))
    own_page.goto("/models")
    own_page.get_by_role("button", name="Show a pairing code").click()
    expect(own_page.locator("#code")).to_be_visible()

    page.get_by_label("Its name or address").fill(sshd.host)
    page.get_by_role("button", name="Connect").click()
    expect(page.locator("#fingerprint")).to_have_text(own_page.locator("#fingerprint").inner_text())
    page.get_by_label("The pairing code").fill(own_page.locator("#code code").inner_text())
    page.get_by_role("button", name="It is the same").click()
    expect(page.locator(".device img")).to_be_visible()
    expect(own_page.get_by_role("button", name="Unpair")).to_be_visible()

    (desk.shelf.home / "tiny.recipe.yaml").write_text(TINY_RECIPE)
    page.get_by_role("link", name="Train").click()
    page.locator("#recipe").select_option("tiny.recipe.yaml")
    page.locator("#length").select_option(label="As long as the recipe says")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    context = page.context
    page.close()
    (run,) = Runs(Shelf(desk.shelf.home), Roster()).all()  # as a restarted dashboard finds it
    until(lambda: run.state != "running", 600)
    assert run.state == "done", run.describe()

    page = context.new_page()
    page.goto("/train")
    expect(page.locator("#best")).to_contain_text("dB on held-out pairs")
    expect(page.locator("#sample")).to_be_visible()
    expect(page.locator("#before-name")).to_have_text("wiener")
    page.get_by_label("Divide between").fill("40")
    before, after = (
        float(cell.split()[0]) for cell in page.locator("td:nth-child(2)").all_inner_texts()
    )
    assert min(before, after) > 10  # too short a run to beat wiener, as the tutorial's does
    page.get_by_role("button", name="Push").click()
    expect(page.locator("#outcomes")).to_contain_text("Running dataset-rml-1")
    assert showing(device) == "dataset-rml-1"
    snap(page, "train")

    Roster().add(f"127.0.0.1:{free_port()}", Device(user="unlens", host_key="none"))
    page.get_by_role("link", name="Fleet").click()
    expect(page.locator(".badge.bad")).to_have_text("unreachable")
    page.get_by_role("button", name="Roll back").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_text("Active", exact=True)).to_be_visible()
    assert showing(device) == "dataset-rml-1"
    snap(page, "fleet")

    wrong = {"name": "<b>.unlens", "mimeType": "application/zip", "buffer": b"not a zip"}
    own_page.locator("#bundle").set_input_files(wrong)
    expect(own_page.get_by_text("<b>.unlens: This is not a bundle")).to_be_visible()
    snap(own_page, "models")


def test_a_run_on_a_devices_calibration_can_be_stopped_and_says_why_it_failed(desk, host, tmp_path):
    api = Api(create_app(desk, tmp_path / "dashboard", sign_in=False))
    (desk.shelf.home / "wrong.recipe.yaml").write_text("network: {passes: []}")
    run = api("POST", "training", {"device": host, "recipe": "wrong.recipe.yaml"})["id"]
    assert "already being trained" in api("POST", "training", {"device": host}, 409)["error"]
    assert "not made a model" in api("GET", f"training/{run}/model", status=409)["error"]
    api("POST", f"training/{run}/stop")
    until(lambda: api("GET", "training")[0]["state"] == "stopped")
    api("POST", f"training/{run}/resume")
    assert "passes" in until(lambda: api("GET", "training")[0]["error"], 300)

    # In place of a second training, give the run a model.
    finished = Runs(desk.shelf, Roster()).get(run)
    finished.bundle.write_bytes(tiny_model("new"))
    (finished.folder / "exit-status").write_text("0")
    comparison = api("GET", f"training/{run}/comparison?device={host}")
    assert comparison["scored_on"] == "4 simulated captures"
    assert comparison["samples"][0]["label"] == "Capture live"
    before, after = (comparison["scores"][side]["psnr"] for side in ("before", "after"))
    assert after == pytest.approx(before, abs=0.1)  # the tiny model is wiener
    api("DELETE", f"training/{run}")
    assert api("GET", "training") == []


def test_a_visitors_photo_is_approved_shown_and_deleted(desk, sign_in, browser, running, tmp_path):
    page = sign_in(create_app(desk, tmp_path / "dashboard"))
    page.get_by_role("link", name="Visitors").click()
    page.get_by_role("switch").click()
    expect(page.locator("#url")).to_be_visible()
    files = set(tmp_path.rglob("*"))
    phone = running.enter_context(
        browser.new_context(viewport={"width": 390, "height": 800})
    ).new_page()
    phone.goto(page.locator("#url").inner_text(), timeout=PATIENCE_MS)
    phone.locator("#photo").set_input_files(
        {"name": "me.jpg", "mimeType": "image/jpeg", "buffer": PHOTO}
    )
    expect(phone.locator("#news")).to_have_text("Sent. You are next.")
    photo_url = page.locator("#waiting img").get_attribute("src")
    page.get_by_role("button", name="Show it").click()
    expect(phone.locator("#picture")).to_be_visible()
    expect(page.locator("#picture")).to_be_visible()
    snap(phone, "phone")
    snap(page, "visitors")

    picture = decode(b64decode(phone.locator("#picture").get_attribute("src").partition(",")[2]))
    sent = fit(decode(PHOTO), picture.shape[:2], "pad").pixels
    assert np.corrcoef(picture.mean(axis=2).ravel(), sent.mean(axis=2).ravel())[0, 1] > 0.7
    assert page.request.get(photo_url).status == 404
    assert set(tmp_path.rglob("*")) == files


def test_visitors_are_held_to_the_limits(desk, tmp_path, monkeypatch):
    operator = Api(app := create_app(desk, tmp_path / "dashboard", sign_in=False))
    assert operator("GET", "visitors")["url"] is None

    def send(data, status, who="127.0.0.1", invitation=None):
        where = {"REMOTE_ADDR": who}
        return operator(
            "POST", f"visit/{invitation or secret}", None, status, data=data, environ_base=where
        )

    send(PHOTO, 404, invitation="None")
    secret = operator("PUT", "visitors", {"open": True})["url"].rpartition("/")[2]
    send(PHOTO, 404, invitation="guess")
    send(bytes(line.MOST_BYTES + 1), 413)
    assert "not a JPEG" in send(b"<svg/>", 400)["error"]
    assert "megapixels" in send(encode_png(np.zeros((4100, 4100), np.uint8)), 400)["error"]
    declined = send(PHOTO, 200)["ticket"]
    send(PHOTO, 429)

    monkeypatch.setattr(line, "MOST_WAITING", 2)
    second = send(PHOTO, 200, who="127.0.0.2")["ticket"]
    assert operator("GET", f"visit/{secret}/{second}")["ahead"] == 1
    assert "queue is full" in send(PHOTO, 409, who="127.0.0.3")["error"]

    monkeypatch.setattr(line, "RESULT_S", 0)
    operator("DELETE", f"visitors/{declined}")
    until(lambda: operator.client.get(f"/api/v1/visit/{secret}/{declined}").status_code == 404)
    operator("PUT", "visitors", {"open": False})
    operator("GET", f"visitors/{second}", status=404)
    assert operator("PUT", "visitors", {"open": True})["url"].rpartition("/")[2] != secret

    open_to_all = {
        rule.endpoint
        for rule in app.url_map.iter_rules()
        if required_role(app.view_functions[rule.endpoint]) is Role.ANYONE
    }
    assert {name.partition(".")[0] for name in open_to_all} == {"visit", "public", "first_page"}
