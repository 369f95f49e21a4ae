import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.papers import trainee
from tests.papers.tools import SHAPE, HeldPairs, make_run, same_weights, small
from unlens.errors import InputError, UnlensError
from unlens_models import stream, trainer
from unlens_models.weights import learned, save_learned


def test_a_run_killed_at_any_moment_ends_as_if_it_never_was(dataset, tmp_path):
    """ConvNeXt has every kind of state: drop-path's dice, batch statistics and Adam's moments."""
    settings = "convnext", "training.steps=30"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.papers.trainee", "torch._dynamo"])
    arguments, rng, kills = (dataset, tmp_path, *settings), random.Random(0), 0

    def saves():
        return [path.stat().st_mtime_ns for path in tmp_path.glob("work/*/last.safetensors")]

    while not (tmp_path / "rank0").exists():
        before, child = (
            saves(),
            context.Process(target=trainee.save_at_every_step_and_train, args=arguments),
        )
        child.start()
        while child.is_alive() and (saves() == before or kills == 5):
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.05))
        child.kill()
        child.join()
        assert child.exitcode in (0, -9)
        kills += child.exitcode == -9
    assert kills
    assert same_weights(
        load_file(tmp_path / "rank0"), trainee.train(dataset, tmp_path / "a", *settings)
    )


def test_two_processes_learn_what_one_does_from_both_their_batches(dataset, tmp_path):
    settings = "wiener-small", "training.steps=4", "network.normalize=true"
    launch = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"
    on_loopback = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    subprocess.run(
        [*launch, *on_loopback, "-m", trainee.__name__, dataset, tmp_path, *settings],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
        check=True,
        timeout=600,
    )
    first, second = (load_file(tmp_path / f"rank{rank}") for rank in range(2))
    alone = trainee.train(dataset, tmp_path / "alone", *settings, "training.batch=4")
    assert same_weights(first, second)
    assert max((first[name] - alone[name]).abs().mean() for name in alone) < 2e-5


def spoil(task, bad_steps):
    """These steps see NaN measurements, which reach the batch statistics too."""
    batch = task._stream.batch
    task._stream.batch = lambda step: [
        each * (torch.nan if step in bad_steps else 1) for each in batch(step)
    ]


def test_steps_that_are_not_finite_are_skipped_and_counted(drawn, tmp_path):
    run = make_run(small("unet", "training.steps=6"), drawn, None, tmp_path)
    spoil(task := run.task(), {1, 2, 5})
    assert run.optimise(task).bad_steps == 3
    assert all(each.isfinite().all() for each in task.model.state_dict().values())


def test_lasting_nan_stops_the_run_and_spares_the_last_checkpoint(
    drawn, psf, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer, "_MAX_CHECKPOINT_SHARE", 1e9)
    run = make_run(small("unrolled20", "network.inversion.steps=2"), drawn, psf, tmp_path)
    spoil(task := run.task(), range(3, 999))
    with pytest.raises(UnlensError, match="20 losses in a row"):
        run.optimise(task)
    saved = run.checkpoints.load("last")
    assert saved["tally"]["steps"] == 3
    assert all(each.isfinite().all() for each in saved["model"].values())


def test_the_best_model_is_kept_rather_than_the_last(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_MIN_STEPS_BETWEEN_VALIDATIONS", 1)
    run = make_run(small("vit", "training.steps=3"), drawn, None, tmp_path)
    task, scores, seen = run.task(), iter([10, 30, 20]), []

    def validate():
        seen.append({name: each.clone() for name, each in task.model.state_dict().items()})
        return next(scores)

    task.validate = validate
    assert run.optimise(task).best_psnr == 30
    assert same_weights(task.model.state_dict(), seen[1])
    assert same_weights(run.checkpoints.load("last")["model"], seen[2])


def test_fine_tuning_leaves_a_frozen_part_alone(drawn, tmp_path):
    def train(*settings):
        recipe = small("lit", "training.steps=2", *settings)
        return make_run(recipe, drawn, None, tmp_path).train().task.model

    save_learned(first := train(), tmp_path / "first.unlens")
    start = f"training.init={tmp_path / 'first.unlens'}"
    before, after = learned(first), learned(train(start, "training={frozen: [encoder], seed: 1}"))
    assert all(torch.equal(after[name], before[name]) == (".encoder." in name) for name in after)
    with pytest.raises(InputError, match="encoder, decoder"):
        train("training.frozen=[encdoer]")
    with pytest.raises(InputError, match="upside_down: False"):
        train(start, "network.upside_down=true")
    with pytest.raises(InputError, match="Of another shape"):
        train(start, "network.decoder=[8, 8, 8, 8]")


def test_mixed_precision_and_what_a_run_publishes(drawn, psf, tmp_path):
    settings = (
        "training.steps=2",
        "training.precision=bfloat16",
        f"training.tensorboard={tmp_path}",
        f"training.progress={tmp_path}",
    )
    run = make_run(small("unet2-unrolled20", *settings), drawn, psf, tmp_path / "work")
    task, kinds = run.task(), set()
    task.model.stages[0].pre.network.m_head.register_forward_hook(
        lambda layer, _, output: kinds.add((layer.training, output.dtype))
    )
    assert run.optimise(task).bad_steps == 0
    assert kinds == {(True, torch.bfloat16), (False, torch.float32)}
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [event.step for event in events.Scalars("loss")] == [0, 1]
    assert {"measurement", "prepared", "inverted", "picture"} < set(events.Tags()["images"])
    with run.phase("Exporting"):
        state = json.loads((tmp_path / "progress.json").read_text())
    assert (state["phase"], [step for step, _ in state["curve"]]) == ("Exporting", [2])
    assert (tmp_path / "sample.png").read_bytes().startswith(b"\x89PNG")


def test_a_dataset_larger_than_memory_is_read_as_it_is_needed(drawn):
    class Endless(HeldPairs):
        def __getitem__(self, index):
            self.reads.append(index)
            return drawn[0]

    pairs = Endless([])
    batches = stream.PairStream(pairs, range(2_000_000), SHAPE, 2, seed=0)  # 95 GB
    assert batches.batch(0)[0].shape == (2, 3, *SHAPE)
    assert len(pairs.reads) <= 6
    assert batches._read.cache_info().maxsize == 0


def test_an_epoch_has_each_training_pair_once_and_no_held_out_one(drawn, tmp_path):
    task = make_run(small("vit", "training.batch=1"), drawn, None, tmp_path).task()
    epochs = [[float(task._stream.batch(11 * e + n)[1].sum()) for n in range(11)] for e in (0, 1)]
    assert epochs[0] != epochs[1]
    assert set(epochs[0]) == set(epochs[1])
    assert len({*epochs[0], float(task.validation[1].sum())}) == 12
