import csv
import json

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from click.testing import CliRunner

from tests.papers.tools import SHAPE, small
from unlens import load_model
from unlens.bundle import Model
from unlens.cli import main
from unlens.errors import UnlensError
from unlens.imaging.metrics import psnr
from unlens.imaging.pixels import AS_STORED
from unlens.imaging.read import read_photo
from unlens.progress import progress_bar
from unlens_models import int8, job
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.simulator import IdealSimulator
from unlens_models.distill import Lessons, TaughtSimulator
from unlens_models.experiments.plans import EXPERIMENTS, Inputs
from unlens_models.export import export
from unlens_models.papers.models import build_model
from unlens_models.recipe import changed, load_recipe
from unlens_models.tensors import Dice, from_image, reframe, to_image

BRIEFLY = "--small", "--set", "training.steps=2"


def run(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def teacher(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("teacher") / "teacher.unlens"
    run("train", dataset, "--recipe", "unrolled20-unet2", *BRIEFLY, "-o", path)
    return path


@pytest.fixture(scope="module")
def student(teacher, dataset):
    path, one_pass = (
        teacher.with_name("student.unlens"),
        "[{widths: [16, 16], down: [1, 1], up: [0]}]",
    )
    captures = "--captures", dataset / "train" / "lensless"
    options = "--small", "--set", f"network.passes={one_pass}", "--minutes", 0.02
    report = run("distill", teacher, dataset, *captures, *options, "-o", path)
    assert report["steps"] >= 1
    return path


def test_training_leaves_a_bundle_its_weights_and_pictures_of_each_stage(teacher, dataset):
    names = {path.name for path in teacher.parent.glob("teacher*")}
    assert names == {"teacher.unlens", "teacher.unlens.png", "teacher.unlens.safetensors"}
    assert read_photo(teacher.with_name("teacher.unlens.png")).shape[1] > 6 * 320
    assert run("evaluate", dataset, "--model", teacher, "--protocol", "gain-fit")["psnr"] > 10


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train --psf {data}/psf.npy --recipe vit -o {out}", "DATASET"),
        ("train {data} --recipe vitt -o {out}", "unlens recipes"),
        ("train {data}/train/lensed --recipe vit -o {out}", "not a dataset"),
        ("train {data} --recipe vit --init {teacher} -o {teacher}", "overwritten"),
        ("train {data} --recipe vit --small --init {teacher} -o {out}", "do not fit"),
        ("distill {teacher} {data} --recipe vit -o {out}", "live model"),
        ("export {teacher} -o {out}", "admm stage"),
        ("import {teacher} -o {out}", "not a file of weights"),
        ("experiment snr {data}/train -o {out}", "no test split"),
        ("experiment cameras {data} -o {out}", "two or more"),
        ("experiment snr {data}/psf.npy -o {out}", "--photos"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(unlens_cli, line, words, dataset, teacher, tmp_path):
    result = unlens_cli(*line.format(data=dataset, teacher=teacher, out=tmp_path / "out").split())
    assert (result.exit_code, words in result.stderr) == (1, True), result.stderr
    assert not (tmp_path / "out").exists()


def test_a_file_with_the_name_of_a_side_output_is_kept(unlens_cli, dataset, tmp_path):
    (tmp_path / "tape.png").write_bytes(b"the user's own")
    assert "overwritten" in unlens_cli("train", dataset, *BRIEFLY, "-o", tmp_path / "tape").stderr
    assert (tmp_path / "tape.png").read_bytes() == b"the user's own"


def test_a_student_shows_its_picture_as_its_teacher_does(tmp_path):
    run("distill", "dlmd", *BRIEFLY, "-o", tmp_path / "student.unlens")
    student, teacher = load_model(tmp_path / "student.unlens"), load_model("dlmd")
    assert (student.shape, student.view) == (teacher.shape, teacher.view)


def test_a_teachers_bit_depth_is_not_forced_on_floats(tmp_path):
    np.save(tmp_path / "capture.npy", np.full((27, 48, 3), 0.25))
    lessons = Lessons(load_model("dlmd"), [tmp_path / "capture.npy"], AS_STORED, None)
    assert lessons.capture(0) == pytest.approx(0.25)


def test_a_teacher_that_normalizes_is_given_its_brightness_back(teacher, drawn, tmp_path):
    files = [tmp_path / "bright.npy", tmp_path / "dim.npy"]
    for file, gain in zip(files, (0.4, 0.1), strict=True):
        np.save(file, gain * drawn[0].measurement)
    bright, dim = (pair.target for pair in Lessons(load_model(teacher), files, AS_STORED, drawn))
    assert bright.mean() == pytest.approx(4 * dim.mean(), rel=0.02)
    assert bright.mean() == pytest.approx(0.4 * drawn[0].target.mean(), rel=0.2)


@pytest.mark.parametrize("real", [True, False])
def test_real_or_simulated_captures_alone_are_enough_for_a_student(
    real, teacher, dataset, tmp_path, monkeypatch
):
    def train_without_exporting(make_run, request, pairs, psf, started):
        run = make_run(request.recipe, pairs, psf, None, tmp_path, progress_bar, started)
        tallies.append(run.train().tally)

    def label(lessons, measurement):
        labelled.append(measurement)
        return truly_label(lessons, measurement)

    tallies, labelled, truly_label = [], [], Lessons.label
    monkeypatch.setattr(job, "train", train_without_exporting)
    monkeypatch.setattr(Lessons, "label", label)
    words = "distill", teacher, *[dataset / "train" / "lensless"] * real, *BRIEFLY
    CliRunner().invoke(main, [*map(str, words), "-o", "unused"], catch_exceptions=False)
    assert tallies[0].best_psnr > 5
    second = np.load(dataset / "train/lensless/p1.npy")
    assert sum(np.array_equal(second, each) for each in labelled) == real


def test_the_student_sees_the_teachers_pictures_among_the_simulated_ones(psf):
    cpu = torch.device("cpu")
    simulator = IdealSimulator(from_image(psf), PhotoPool.load(None, 2, cpu))
    marked = torch.full((400, 3, *SHAPE), 7.0), torch.full((400, 3, *SHAPE), 0.25)
    measurements, scenes = TaughtSimulator(simulator, *marked).sample(64, Dice(0, cpu))
    taught = (measurements == 7).all((1, 2, 3))
    assert 0 < taught.sum() < (measurements.amax((1, 2, 3)) < 2).sum()
    shown = reframe(scenes[taught], simulator.twin.field, simulator.visible)
    assert torch.allclose(shown, torch.tensor(0.25))


def test_one_onnx_file_gives_the_live_models_picture(student, drawn, tmp_path):
    run("export", student, "-o", file := tmp_path / "live.onnx")
    onnx.checker.check_model(graph := onnx.load(file))
    assert "DFT" not in {node.op_type for node in graph.graph.node}
    measurement = drawn[11].measurement
    session = onnxruntime.InferenceSession(file)
    (picture,) = session.run(["picture"], {"measurement": from_image(measurement)[None].numpy()})
    assert psnr(to_image(torch.from_numpy(picture[0])), load_model(student)(measurement)) > 70


@pytest.mark.parametrize("pays", [True, False])
def test_int8_is_written_only_if_it_pays(pays, unlens_cli, student, dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "MIN_SPEEDUP", 0 if pays else 1000)
    result = unlens_cli(
        "quantize", student, dataset, "-o", out := tmp_path / "int8.unlens", "--json"
    )
    assert abs(json.loads(result.stdout)["cost_db"]) < 0.1
    assert (result.exit_code, out.exists()) == (int(not pays), pays)
    if pays:
        (model := load_model(out)).verify()
        assert any(b"QuantizeLinear" in data for data in model.bundle.files.values())
    assert not int8.Verdict(speedup=2000, cost_db=0.11, pairs=1).pays


def test_an_export_that_differs_from_its_model_is_refused(psf, drawn, monkeypatch):
    model = build_model(small("tikhonov-small", "network.post=null").network, SHAPE, psf)
    truthful = Model.__call__
    monkeypatch.setattr(Model, "__call__", lambda *given: truthful(*given)[::-1])
    with pytest.raises(UnlensError, match="differs"):
        export(model, from_image(drawn[0].measurement)[None], psf, name="", shape=SHAPE)


def test_an_experiment_writes_its_table_and_plot_and_never_repeats_a_trial(dataset, tmp_path):
    command = "experiment", "dataset-size", dataset, *BRIEFLY, "--no-lpips", "-o", tmp_path
    rows = run(*command)
    assert [(row["value"], row["count"], row["steps"]) for row in rows] == [
        (n, 2, 2) for n in (2, 4, 6, 9)
    ]
    assert len({row["psnr"] for row in rows}) == 4
    table = list(csv.DictReader((tmp_path / "dataset-size.csv").read_text().splitlines()))
    assert [float(row["psnr"]) for row in table] == [row["psnr"] for row in rows]
    assert f"{rows[0]['psnr']:.2f}" in (tmp_path / "dataset-size.md").read_text()
    assert read_photo(tmp_path / "dataset-size.png").std() > 5
    assert run(*command) == rows  # even the times


def test_cameras_are_compared_on_photos_sent_through_their_psfs(psf, drawn, tmp_path):
    (tmp_path / "photos").mkdir()
    for name, _, scene in drawn:
        cv2.imwrite(str(tmp_path / "photos" / f"{name}.png"), np.uint8(255 * scene))
    np.save(sharp := tmp_path / "sharp.npy", psf)
    np.save(soft := tmp_path / "soft.npy", cv2.GaussianBlur(psf, (0, 0), 3))
    options = "--photos", tmp_path / "photos", *BRIEFLY, "--no-lpips", "-o", tmp_path / "out"
    rows = run("experiment", "cameras", sharp, soft, *options)
    scores = {row["value"]: row["psnr"] for row in rows if row["recipe"] == "wiener-small"}
    assert scores["sharp"] > scores["soft"]


def test_every_trial_is_a_valid_recipe(tmp_path):
    inputs = Inputs(100, ["a", "b"], tmp_path / "drunet.pth")
    for experiment in EXPERIMENTS.values():
        trials = experiment.trials(inputs)
        recipes = {(changed(load_recipe(t.recipe), t.change or {}), t.value) for t in trials}
        assert len(recipes) == len(trials) > 1
