import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.device.rigs import PASSWORD, Api, until
from unlens.datasets.inspection import verify
from unlens_device.web.context import shell
from unlens_device.web.server import WebServer
from unlens_host.dashboard.app import create_app
from unlens_host.dashboard.desk import Desk

PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def desk(home):
    with Desk(home / "plan.yaml", home) as desk:
        yield desk


def snap(page, name):
    if folder := os.environ.get("UNLENS_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/rig-{name}.png", full_page=True)


def test_a_technician_runs_a_collection_from_the_browser(browser, desk, home):
    (home / "photos/photo1.png").rename(home / "photos/<b>bold.png")
    (home / "photos/<b>bold.png").write_text("not a picture")
    app, errors = create_app(desk, home / "state"), []
    with WebServer(app, "127.0.0.1", 0) as server, browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        page.goto(server.url)
        page.get_by_label("Setup code").fill(shell(app).accounts.setup_code)
        page.get_by_label("New password").fill(PASSWORD)
        page.get_by_role("button", name="Continue").click()
        expect(page.locator(".camera .pane[data-state=live]")).to_have_count(3)

        page.get_by_role("link", name="Plan").click()
        text = page.get_by_label("The plan").input_value()
        page.get_by_label("The plan").fill(text.replace("count: 12", "cuont: 40"))
        page.get_by_role("button", name="Check and save").click()
        expect(page.get_by_role("alert")).to_contain_text("did you mean count")
        snap(page, "plan")
        page.get_by_label("The plan").fill(text.replace("count: 12", "count: 40"))
        page.get_by_role("button", name="Check and save").click()
        expect(page.get_by_text("The plan is saved.")).to_be_visible()

        page.get_by_role("link", name="Rig").click()
        page.get_by_label("Dataset").fill("night 1")
        expect(page.locator("#estimate")).to_contain_text("40 samples will take about")
        keep_going, sleep = [], desk.rig.wait
        kept = lambda: desk.task.tally.kept if desk.task else 0  # noqa: E731
        # The run crawls until it has been paused, however slow the browser is.
        desk.rig.wait = lambda s: sleep(2 if kept() > 3 and not keep_going else s)
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#newest img")).to_have_count(6)
        expect(page.get_by_label("Alarms")).to_contain_text("<b>bold.png")
        snap(page, "running")
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#state")).to_have_text("paused")
        keep_going.append(True)
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#state")).not_to_have_text("paused")
        page.close()
        until(lambda: desk.task.state == "finished", 300)

        page = context.new_page()
        page.goto(f"{server.url}/datasets")
        expect(page.locator("#range")).to_have_text("1 to 12 of 39")
        page.get_by_label("Split").select_option("validation")
        expect(page.locator(".sample")).to_have_count(4)
        page.wait_for_load_state("networkidle")
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
        snap(page, "datasets")
        page.get_by_role("link", name="Run report").click()
        expect(page.get_by_role("cell", name="finished")).to_be_visible()
        expect(page.get_by_role("cell", name="<b>bold.png", exact=True)).to_be_visible()
        page.emulate_media(media="print")
        page.wait_for_load_state("networkidle")
        snap(page, "report")
    assert errors == []
    assert verify(home / "night 1")[:2] == (39, [])


def test_everything_is_behind_the_sign_in_and_viewers_only_watch(desk, home, collected):
    shutil.copytree(collected, home / "set")
    app = create_app(desk, home / "state")
    viewer = {"Authorization": f"Bearer {shell(app).accounts.issue_token('v', 'viewer')[1]}"}
    client, values = app.test_client(), {"name": "set", "sample": 1, "camera": "rml"}
    values |= {"kind": "raw", "verb": "pause"}
    for rule in app.url_map.iter_rules():
        if rule.endpoint.startswith(("rig.", "datasets.")) and rule.endpoint != "rig.static":
            path = rule.build({name: values[name] for name in rule.arguments})[1]
            (method,) = rule.methods - {"HEAD", "OPTIONS"}
            assert client.open(path, method=method).status_code in (302, 401, 403)
            if method != "GET" or path == "/plan":
                assert client.open(path, method=method, headers=viewer).status_code == 403
    assert client.get("/api/v1/datasets/set/1/target/diffuser", headers=viewer).status_code == 200


def test_bad_requests_change_nothing(desk, home):
    api, before = Api(create_app(desk, home / "state", sign_in=False)), desk.plan_text()
    assert "line 1" in api("PUT", "rig/plan", {"text": "camras: 1"}, status=400)["error"]
    for name in "../out", "", "a/b", "..":
        api("POST", "rig/start", {"dataset": name}, status=400)
    api("GET", "datasets/none", status=404)
    api("GET", "rig/cameras/none", status=404)
    assert api("POST", "rig/calibrate")["state"] == "calibrating"
    api("POST", "rig/start", {"dataset": "set"}, status=409)
    api("PUT", "rig/plan", {"text": before}, status=409)
    assert api("POST", "rig/cancel")["state"] == "idle"
    assert desk.plan_text() == before
    assert api("GET", "rig")["calibration"]


def test_a_broken_plan_still_opens_for_editing(home):
    (home / "plan.yaml").write_text("cameras: 3\n")
    with Desk(home / "plan.yaml", home) as desk:
        api = Api(create_app(desk, home / "state", sign_in=False))
        assert "line 1: cameras" in api("GET", "rig")["problem"]
        assert "cameras: 3" in api.client.get("/plan").text
        api("POST", "rig/calibrate", status=400)
