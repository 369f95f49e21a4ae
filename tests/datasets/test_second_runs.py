"""An import or a training run that is repeated after its files have changed."""

import numpy as np
import pytest

from tests.datasets.test_import import picture, save
from tests.papers.tools import make_run, small
from unlens.datasets import open_pairs
from unlens.imaging.folders import list_photos


@pytest.fixture
def source(tmp_path):
    for number in range(4):
        save(tmp_path / f"source/lensless/{number}.png", picture(number, (36, 64)))
        save(tmp_path / f"source/lensed/{number}.png", picture(number + 10, (36, 64)))
    return tmp_path / "source"


@pytest.fixture
def run_import(unlens_cli, source, tmp_path):
    def run(*options):
        return unlens_cli("dataset", "import", source, "-o", tmp_path / "set", *options)

    assert run().exit_code == 0
    return run


def test_a_retaken_pair_is_noticed_but_one_saved_again_is_not(run_import, source):
    save(source / "lensed/2.png", picture(12, (36, 64)))
    assert run_import().exit_code == 0
    save(source / "lensed/2.png", picture(99, (36, 64)))
    assert "split of 2 have changed" in run_import().stderr


def test_a_picture_that_is_now_held_out_is_noticed(unlens_cli, source, tmp_path):
    for held_out, exit_code in ("0", 0), ("0\n1", 1):
        (source / "dataset_test.csv").write_text(held_out)
        result = unlens_cli("dataset", "import", source, "-o", tmp_path / "set")
        assert result.exit_code == exit_code
    assert "split of 1 have changed" in result.stderr


def test_a_psf_can_be_added_but_is_never_replaced(run_import, tmp_path):
    for seed, exit_code in (1, 0), (1, 0), (2, 1):
        save(tmp_path / "psf.png", picture(seed))
        assert run_import("--psf", tmp_path / "psf.png").exit_code == exit_code
    save(tmp_path / "psf.png", picture(1))
    assert open_pairs(tmp_path / "set").psf_file.read_bytes() == (tmp_path / "psf.png").read_bytes()


def test_a_dataset_among_photos_is_not_taken_for_more_of_them(run_import, source, tmp_path):
    assert sorted(list_photos(tmp_path)) == sorted(source.glob("*/*.png"))


def test_training_starts_anew_when_any_target_has_changed(source, tmp_path):
    def checkpoints():
        psf = np.ones((36, 64, 3), np.float32)
        return make_run(small("live"), open_pairs(source), psf, tmp_path).checkpoints.folder

    before = checkpoints()
    assert checkpoints() == before
    save(source / "lensed/3.png", picture(99, (36, 64)))
    assert checkpoints() != before
