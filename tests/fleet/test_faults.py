"""Real processes, killed in mid-push."""

from tests.fleet.faults import Trial


def test_a_whole_model_is_served_whichever_side_dies(running, tmp_path):
    trial = Trial(running, tmp_path, tmp_path / "state")
    for side in "host", "gate", "service":
        trial.run(f"kill -9 of the {side}")
    assert trial.run("truncated bundle")
