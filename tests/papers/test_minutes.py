"""`--minutes` covers the whole run, whatever the size of its inputs."""

import time

import numpy as np
import pytest
import torch

from tests.papers.tools import HeldPairs, make_run, small
from unlens.errors import InputError
from unlens.imaging.write import encode_png

TINY = "network.passes=[{widths: [4], down: [0], up: []}]"


def test_most_of_one_minute_is_not_kept_back_for_the_export(psf, tmp_path, monkeypatch):
    run = make_run(small("live", "training.minutes=1"), None, psf, tmp_path)
    monkeypatch.setattr(time, "monotonic", lambda: run.started)
    assert 40 < run.budget(stages=11).max_seconds < 50


def test_a_short_run_samples_a_large_dataset(drawn, psf, tmp_path):
    pairs = HeldPairs(drawn.pairs * 10_000)
    run = make_run(small("live", TINY, "training.minutes=0.001"), pairs, psf, tmp_path)
    assert run.train().tally.steps
    assert len(pairs.reads) < 5000
    assert max(pairs.reads[-3:]) > 1000  # the first pairs may all be of one kind


def test_a_run_reads_no_more_photos_than_it_can_use_and_skips_damaged_ones(psf, tmp_path):
    run = make_run(small("live", "training.steps=4"), None, psf, tmp_path)
    run.photos, white = tmp_path, encode_png(np.full((9, 9, 3), 255, np.uint8))
    for number in range(30):
        (tmp_path / f"damaged{number}.png").write_bytes(b"no picture")
    with pytest.raises(InputError, match="None of the photos"):
        run.load_photos(torch.device("cpu"))
    for number in range(30):
        (tmp_path / f"white{number}.png").write_bytes(white)
    pictures = run.load_photos(torch.device("cpu")).pictures
    assert sum(bool((picture == 255).all()) for picture in pictures) == 4 * run.batch
