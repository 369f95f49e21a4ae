"""The two tutorials that share a trained model, run as written. One file is one worker's task."""

import json

import pytest

from tests.fleet.tutorials import close_the_loop, reader_in, steps


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    return folder, close_the_loop(folder)


def test_a_technician_gains_three_decibels_on_the_live_picture(lab):
    _, found = lab
    assert found.trained_db >= found.wiener_db + 3


def test_a_researcher_scores_the_model_above_wiener(lab, capsys):
    with reader_in(lab[0]) as reader:
        scores = [
            json.loads(reader.do(f"{step} --json")) if "evaluate" in step else reader.do(step)
            for step in steps("researcher")
        ]
    wiener, trained, _ = (score["psnr"] for score in scores if isinstance(score, dict))
    assert trained > wiener
    assert "strength 10: " in capsys.readouterr().out
