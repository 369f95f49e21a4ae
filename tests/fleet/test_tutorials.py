"""The tutorials that need no dataset, run as they are written."""

import pytest

from tests.fleet.tutorials import reader_in, steps


@pytest.mark.parametrize(
    ("name", "installed", "before"),
    [("hobbyist", "mine", "any-psf"), ("booth-operator", "demo", "demo")],
)
def test_a_model_goes_live_and_comes_out_again(tmp_path, name, installed, before):
    with reader_in(tmp_path) as reader:
        for step in steps(name):
            said = reader.do(step)
            if "model install" in step:
                assert f"Running {installed}" in said
                reader.wait_for(installed)
            if "model rollback" in step:
                reader.wait_for(before)
                reader.server.kill()
