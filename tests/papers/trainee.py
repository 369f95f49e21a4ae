"""A run for other tests to kill or to launch: DATASET FOLDER [SETTING...]."""

import sys
from pathlib import Path

import safetensors.torch

from tests.papers.tools import make_run, small
from unlens.datasets import open_pairs
from unlens.imaging.psf import read_psf
from unlens_models import processes, trainer
from unlens_models.weights import learned


def train(dataset, folder, *settings):
    pairs = open_pairs(dataset, split="train")
    run = make_run(small(*settings), pairs, read_psf(pairs.psf_file), folder / "work")
    return learned(run.train().task.model)


def save_at_every_step_and_train(dataset, folder, *settings):
    trainer.CHECKPOINT_SECONDS, trainer._MAX_CHECKPOINT_SHARE = 0, 1e9
    with processes.together():
        weights = train(Path(dataset), Path(folder), *settings)
        safetensors.torch.save_file(weights, Path(folder, f"rank{processes.rank()}"))


if __name__ == "__main__":
    save_at_every_step_and_train(*sys.argv[1:])
