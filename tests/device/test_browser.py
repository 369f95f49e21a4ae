"""The pages, in Chromium. With UNLENS_SCREENSHOTS set to a folder, these also save pictures."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.device.rigs import PASSWORD, decode, until
from unlens.imaging.write import encode_png
from unlens_device.equipment import Given
from unlens_device.web.app import create_app
from unlens_device.web.context import shell
from unlens_device.web.server import WebServer

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}

SCREENSHOTS = os.environ.get("UNLENS_SCREENSHOTS")

expect.set_options(timeout=60_000)


@pytest.fixture(autouse=True)
def few_frames(cable):
    """Chromium has no graphics card here, so each frame that it paints is dear."""
    cable.fps = 4


@pytest.fixture
def serve():
    """Serves on loopback, whatever network the app is set for."""
    with ExitStack() as running:

        def serve(app, port=0):
            return running.enter_context(WebServer(app, "127.0.0.1", port))

        serve.stop_all = running.close
        yield serve


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on a script error or a breach of the content policy."""
    contexts, errors = [], []

    def visit(url, size=DESKTOP):
        contexts.append(
            browser.new_context(viewport=size, reduced_motion="reduce", ignore_https_errors=True)
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert errors == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_state(page, canvas, state):
    expect(page.locator(f".pane:has(#{canvas})")).to_have_attribute("data-state", state)


def look_at(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    if SCREENSHOTS:
        page.wait_for_timeout(1200)
        size = "phone" if page.viewport_size == PHONE else "desktop"
        page.screenshot(path=Path(SCREENSHOTS) / f"{name}-{size}.png")


@pytest.mark.parametrize("size", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_from_the_setup_code_through_the_wizard_to_a_live_picture(
    start, cable, serve, visit, monkeypatch, size
):
    monkeypatch.setattr("unlens_device.equipment.find_cameras", list)
    device = start(Given())
    app = create_app(device, host="0.0.0.0")
    page = visit(f"http://127.0.0.1:{serve(app).port}", size)
    assert page.url.startswith("https://")
    look_at(page, "welcome")
    page.get_by_label("Setup code").fill(shell(app).accounts.setup_code)
    page.get_by_label("New password").fill(PASSWORD)
    press(page, "Continue")
    expect(page.get_by_text("No camera was found")).to_be_visible()

    press(page, "Simulated camera")
    expect(page.get_by_role("button", pressed=True)).to_have_text("Simulated camera")
    expect_state(page, "raw", "live")
    look_at(page, "wizard-camera")
    press(page, "Next")
    findings = page.locator("#findings")
    expect(findings).to_contain_text("centred and sharp")
    look_at(page, "wizard-aim")
    page.get_by_text("try some mistakes").click()
    page.get_by_role("slider", name="Mask out of focus").fill("0.6")
    expect(findings).to_contain_text("Out of focus")
    page.get_by_role("slider", name="Mask out of focus").fill("0")
    page.get_by_text("try some mistakes").click()
    press(page, "Next")
    for step, outcome in (
        ("Find the exposure", "brings the peak"),
        ("Capture the dark frame", "captured"),
    ):
        press(page, step)
        expect(findings).to_contain_text(outcome)
        press(page, "Next")
    press(page, "Capture the PSF")
    expect(findings).to_contain_text("A good PSF")
    look_at(page, "wizard-verdict")
    press(page, "Use this PSF")
    until(lambda: (live := device.live.current()) and live.developer.optics.dark is not None)
    expect_state(page, "picture", "live")
    look_at(page, "wizard-picture")
    press(page, "Rotate")
    expect(page.locator("#picture")).to_have_attribute("width", "150")
    press(page, "Go to the live picture")
    expect(page.get_by_role("button", name="Learned")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#score")).to_contain_text("dB")
    assert float(page.locator("#score").inner_text().split()[0]) > 17


def test_an_uploaded_psf_skips_to_the_verdict(device, serve, visit, small_psf_file):
    page = visit(f"{serve(create_app(device, sign_in=False)).url}/setup")
    page.locator("#upload").set_input_files(small_psf_file)
    press(page, "Use this PSF")
    expect(page.get_by_role("heading", name="Turn it the right way up")).to_be_visible()
    assert list(device.state.glob("calibration/psf-*"))


def test_a_day_with_the_live_page_and_the_gallery(start, cable, serve, visit, tmp_path):
    device = start(Given("sim"))
    page = visit(serve(create_app(device, sign_in=False)).url)
    expect(page.get_by_role("button", name="Learned")).to_have_attribute("aria-pressed", "true")
    for canvas in "picture", "raw", "scene":
        expect_state(page, canvas, "live")
    expect(page.locator("#fps")).to_contain_text("fps")
    expect(page.locator("#score-label")).to_contain_text("expect")  # field report 3
    for size in PHONE, DESKTOP:
        page.set_viewport_size(size)
        look_at(page, "live")
    press(page, "Snapshot")

    (photo := tmp_path / "green.png").write_bytes(
        encode_png(np.full((9, 9, 3), (9, 200, 9), np.uint8))
    )
    page.locator("#photo").set_input_files(photo)
    until(lambda: decode(page.locator("#picture").screenshot()).mean(axis=(0, 1)).argmax() == 1)
    press(page, "Back to the moving scenes")
    press(page, "Wiener")
    expect(page.get_by_role("button", name="Wiener")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("slider", name="Gain").fill("2")
    expect(page.get_by_role("switch", name="Automatic")).not_to_be_checked()
    page.get_by_role("switch", name="Automatic").check()
    press(page, "Time-lapse")
    page.get_by_label("Seconds between frames").fill("0.3")
    page.get_by_label("Frames", exact=True).fill("6")
    press(page, "Start")
    until(lambda: device.gallery.page(limit=1)[0].has_movie)

    page.get_by_role("link", name="Gallery", exact=True).click()
    page.get_by_role("link", name="Time-lapse").click()
    page.wait_for_function("() => document.querySelector('video')?.videoWidth === 240")
    press(page, "Close")
    page.get_by_role("link", name="Snapshot").click()
    look_at(page, "shot")
    name = "<img src=x> & Größe"
    page.get_by_label("Name").fill(name)
    page.get_by_label("Method").select_option("wiener")
    press(page, "Reconstruct again")
    expect(page.locator("#facts")).to_contain_text("Wiener")
    expect(page.locator("#heading")).to_have_text(name)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    assert download.value.suggested_filename == "img src=x & Größe.png"
    page.set_viewport_size(PHONE)
    look_at(page, "shot")
    press(page, "Delete")
    expect(page.locator(".shot")).to_have_count(1)
    look_at(page, "gallery")


def test_the_booth_marks_a_stale_picture_and_reconnects_without_a_reload(
    start, cable, serve, visit, stale_after
):
    """Field report 22."""
    stale_after(2)

    def open_booth():
        serve(create_app(start(Given("sim"), kiosk=True), host="0.0.0.0"), port)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    open_booth()
    page = visit(f"http://127.0.0.1:{port}")
    page.evaluate("window.neverReloaded = true")
    expect_state(page, "picture", "live")
    expect(page.get_by_text("No picture is stored.")).to_be_visible()
    code = cv2.resize(decode(page.locator("#invitation img").screenshot()), (500, 500))
    address = cv2.QRCodeDetector().detectAndDecode(np.pad(code[..., 0], 40, constant_values=255))[0]
    assert address.endswith(f":{port}") and "127.0.0.1" not in address
    for size in PHONE, DESKTOP:
        page.set_viewport_size(size)
        look_at(page, "booth")
    press(page, "How does this work?")
    expect_state(page, "how-picture", "live")
    look_at(page, "how")
    press(page, "Back to the picture")

    cable.plugged = False
    expect_state(page, "picture", "stale")
    look_at(page, "stale")
    cable.plugged = True
    expect_state(page, "picture", "live")
    serve.stop_all()
    start.stop_all()
    expect_state(page, "picture", "stale")
    open_booth()
    expect_state(page, "picture", "live")
    assert page.evaluate("window.neverReloaded")
    assert page.context.cookies() == []


def test_an_admin_opens_the_booth_makes_a_token_and_sees_the_doctor(device, serve, visit):
    app = create_app(device, host="0.0.0.0")
    accounts, server = shell(app).accounts, serve(app)
    screen = visit(f"http://127.0.0.1:{server.port}/booth")
    expect(screen.get_by_text("Booth mode is off")).to_be_visible()
    accounts.claim(accounts.setup_code, PASSWORD)
    page = visit(f"{server.url}/booth/settings", PHONE)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    page.get_by_role("switch", name="Booth mode Anyone").check()
    page.get_by_label("Headline").fill("<b>Hello</b>")
    page.keyboard.press("Tab")
    look_at(page, "booth-settings")
    expect(screen.get_by_role("heading", name="<b>Hello</b>")).to_be_visible()
    expect_state(screen, "picture", "live")
    screen.close()

    page.get_by_role("link", name="Access").click()
    page.get_by_label("What it is for").fill("rig")
    press(page, "Create token")
    expect(page.locator("#new-token code")).to_contain_text("unlens_")
    assert accounts.check_token(page.locator("#new-token code").inner_text()).name == "rig"
    look_at(page, "access")
    page.get_by_role("link", name="Doctor").click()
    expect(page.get_by_role("heading", name="Disk")).to_be_visible()
    look_at(page, "doctor")
