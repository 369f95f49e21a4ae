from contextlib import ExitStack

import pytest

from tests.fleet.rigs import Sshd, start_device, tiny_model, user_environment


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name, value in user_environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    # A busy machine must not make a picture stale, or a device seem to be off.
    monkeypatch.setattr("unlens_device.live.pipeline.STALE_AFTER_S", 600)
    monkeypatch.setattr("unlens_host.fleet.address.CONNECT_S", 60)
    return tmp_path / "home"


@pytest.fixture
def running():
    with ExitStack() as running:
        yield running


@pytest.fixture
def device(running, tmp_path):
    return start_device(running, tmp_path / "state")


@pytest.fixture
def sshd(running, device):
    """As on an installed device, the account's home is the state folder."""
    return running.enter_context(Sshd(device.state))


@pytest.fixture
def host(sshd, device):
    return sshd.pair(device.state).host


@pytest.fixture
def model_file(tmp_path):
    def model_file(name, **options):
        (path := tmp_path / f"{name}.unlens").write_bytes(tiny_model(name, **options))
        return path

    return model_file
