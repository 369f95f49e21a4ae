import pytest

from tests.hardware.benches import (
    EMULATED_SERIAL,
    PATIENCE_S,
    STANDIN,
    BaslerBench,
    PiBench,
    fake_program,
)
from unlens_device.cameras.basler import BaslerCamera


@pytest.fixture
def pi_bench(tmp_path, monkeypatch):
    bench = PiBench(tmp_path / "bench")
    monkeypatch.syspath_prepend(STANDIN)
    monkeypatch.setattr("unlens_device.cameras.pi._SETTLE_TIMEOUT_S", PATIENCE_S)
    for name, value in bench.environment.items():
        monkeypatch.setenv(name, value)
    return bench


@pytest.fixture
def emulated_baslers(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "3")


@pytest.fixture
def basler_bench(tmp_path, emulated_baslers):
    with BaslerCamera(EMULATED_SERIAL) as camera:
        yield BaslerBench(camera, tmp_path)


@pytest.fixture
def service(tmp_path, monkeypatch):
    """Call it to say what systemd knows of unlens.service."""

    def report(state="active", pid=1, restarts=0):
        facts = f"LoadState=loaded ActiveState={state} MainPID={pid} NRestarts={restarts}"
        fake_program(tmp_path, monkeypatch, "systemctl", f"printf '%s\\n' {facts}")

    fake_program(tmp_path, monkeypatch, "systemctl", "echo LoadState=not-found")
    return report
