"""`unlens train`, from files to a bundle that beats the untrained picture."""

import json

import cv2
import numpy as np
import pytest

import unlens
from tests.core.conftest import caustic_psf, scene_on_black
from tests.models.conftest import SHAPE
from unlens.imaging.metrics import psnr

RAW = "--bit-depth", 12, "--black-level", 64
SMALL_UNET = "{widths: [8, 16], down: [0, 1], up: [1]}"


def recipe(folder, network, steps):
    path = folder / "recipe.yaml"
    path.write_text(f"network: {network}\ntraining: {{steps: {steps}, minutes: 1}}\n")
    return "--recipe", path


@pytest.fixture
def score(unlens_cli, dataset):
    def on_test_split(protocol, *choice):
        result = unlens_cli("evaluate", dataset, *choice, "--protocol", protocol, "--json")
        return json.loads(result.stdout)["psnr"]

    return on_test_split


def test_a_few_pairs_give_a_model_that_remembers_its_camera(unlens_cli, dataset, score, tmp_path):
    network = f"{{coarse_cosines: 150, passes: [{SMALL_UNET}, {SMALL_UNET}]}}"
    model, psf = tmp_path / "mine.unlens", ("--psf", dataset / "psf.png")
    view = "--crop", "4:36,8:56", "--flip", "vertical"
    words = dataset, *psf, *recipe(tmp_path, network, 200), *RAW, *view, "-o", model, "--json"
    report = json.loads(unlens_cli("train", *words).stdout)
    assert report["psnr"] > report["psnr_before"] + 3
    assert cv2.imread(report["pictures"]).std() > 10
    assert not list(tmp_path.glob("*.work"))

    untrained = score("gain-fit", *psf, "--method", "wiener", *RAW)
    assert score("plain", "--model", model) > untrained + 3
    unlens_cli("reconstruct", dataset / "test/diffuser/im35.png", "--model", model, "-o", tmp_path)
    target = cv2.imread(str(dataset / "test/lensed/im35.png"))[35:3:-1, 8:56]
    assert cv2.absdiff(cv2.imread(str(tmp_path / "im35.png")), target).mean() < 20


def test_a_psf_alone_gives_a_model(unlens_cli, dataset, tmp_path):
    network = f"{{coarse_cosines: 150, passes: [{SMALL_UNET}]}}"
    words = "--psf", dataset / "psf.png", *recipe(tmp_path, network, 120), "-o", tmp_path / "mine"
    assert unlens_cli("train", *words).exit_code == 0
    model, scene = unlens.load_model(tmp_path / "mine"), scene_on_black(SHAPE, seed=99)
    measurement = unlens.simulate(scene, model.psf, snr_db=50, seed=0)
    assert psnr(model(measurement), scene) > psnr(measurement, scene) + 5


def test_the_any_psf_recipe_gives_a_model_for_any_size(unlens_cli, tmp_path):
    network = (
        f"{{kind: any-psf, unet: {SMALL_UNET}, cameras: 2, pairs_per_camera: 6, max_pixels: 4000}}"
    )
    assert unlens_cli("train", *recipe(tmp_path, network, 2), "-o", tmp_path / "any").exit_code == 0
    for shape in [(37, 51), (90, 120)]:
        psf = caustic_psf(shape)
        model, measurement = unlens.load_model(tmp_path / "any", psf), unlens.simulate(psf, psf)
        assert model(measurement).shape == (*shape, 3)
        np.testing.assert_allclose(model(8 * measurement), 8 * model(measurement), atol=1e-4)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--crop", "0:41,0:64"], "crop"),
        (["--downsample", 2], "too small"),
        (["--photos", "absent"], "absent"),
    ],
)
def test_a_mistake_is_named_before_any_training(unlens_cli, dataset, tmp_path, words, cause):
    result = unlens_cli("train", dataset, *words, "-o", tmp_path / "model")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())
