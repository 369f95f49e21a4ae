"""Fixtures that every part of the suite shares."""

import os

# The suite runs a process on each core, and threads that wait for each other only slow it.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from unlens.cli import main

REAL_DATA = Path(os.environ.get("UNLENS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def missing_rig(reason):
    """Skip a test whose rig is absent. CI must have every rig, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need_program(name):
    return shutil.which(name) or missing_rig(f"{name} is not installed; `make test` installs it")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests, and the programs they start, out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNLENS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not (REAL_DATA / "dlmd").is_dir():
        pytest.skip("the real captures are not here; name their folder in UNLENS_TEST_DATA")
    return REAL_DATA


@pytest.fixture
def unlens_cli():
    """Run a command in this process. A traceback fails the test."""
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, able to reach loopback only."""
    from playwright.sync_api import sync_playwright

    program = need_program("chromium")
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=[only_loopback])
        yield chromium
        chromium.close()
