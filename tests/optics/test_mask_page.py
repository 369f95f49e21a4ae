"""The mask page, in a browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from unlens.imaging.write import encode_png
from unlens_device.jobs import Jobs
from unlens_device.web.jobs import job_routes
from unlens_device.web.server import WebServer
from unlens_device.web.shell import create_shell
from unlens_host.mask_page import MASK_PAGE, mask_routes

PATIENCE_MS = 180_000


@pytest.fixture
def page(browser, tmp_path):
    jobs = Jobs()
    app = create_shell(tmp_path, [mask_routes(jobs), job_routes(jobs)], [MASK_PAGE], sign_in=False)
    with WebServer(app, "127.0.0.1", 0) as server, browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(server.url)
        for kind in "rml", "diffuser":
            page.uncheck(f"[value={kind}]")
        yield page
        jobs.stop()


def upload(page, name, data):
    page.set_input_files("[name=psf]", {"name": name, "mimeType": "image/png", "buffer": data})


def test_a_preset_and_an_upload_are_compared_and_outlast_a_reload(page):
    spot = np.zeros((60, 80), np.uint8)
    spot[30, 40] = 200
    page.check("[value=mura]")
    upload(page, "<b>spot.png", encode_png(spot))
    page.click("#compare")
    for _ in range(2):
        names = page.locator("#scores td:first-child")
        expect(names).to_have_text(["mura", "<b>spot.png"], timeout=PATIENCE_MS)
        expect(page.locator("#scores tr").last).to_contain_text("1.000")
        expect(page.locator("#figure")).to_have_js_property(
            "naturalWidth", 1430, timeout=PATIENCE_MS
        )
        page.reload()


def test_mistakes_are_explained(page):
    page.click("#compare")
    page.get_by_text("Choose from 1 to 10").wait_for()
    upload(page, "dark.png", encode_png(np.zeros((60, 80), np.uint8)))
    page.click("#compare")
    expect(page.locator(".toast").last).to_contain_text(
        "dark.png: The PSF is blank", timeout=PATIENCE_MS
    )
