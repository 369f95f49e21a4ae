import pytest

from tests.hardware.benches import STANDIN, BaslerBench, PiBench, fake_program


@pytest.fixture
def pi_bench(tmp_path, monkeypatch):
    bench = PiBench(tmp_path / "bench")
    monkeypatch.syspath_prepend(STANDIN)
    for name, value in bench.environment.items():
        monkeypatch.setenv(name, value)
    return bench


@pytest.fixture
def emulated_baslers(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "3")


@pytest.fixture
def basler_bench(tmp_path, emulated_baslers):
    bench = BaslerBench(tmp_path)
    with bench.camera:
        yield bench


@pytest.fixture
def service(tmp_path, monkeypatch):
    """Call it to say what systemd knows of unlens.service."""

    def report(state="active", pid=1, restarts=0):
        facts = f"LoadState=loaded ActiveState={state} MainPID={pid} NRestarts={restarts}"
        fake_program(tmp_path, monkeypatch, "systemctl", f"printf '%s\\n' {facts}")

    fake_program(tmp_path, monkeypatch, "systemctl", "echo LoadState=not-found")
    return report
