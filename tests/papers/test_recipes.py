import pytest
import torch

from tests.papers.tools import SHAPE, HeldPairs, make_run, shake, small
from unlens.bundle import Model
from unlens.errors import InputError
from unlens.imaging.view import View
from unlens_models.export import export
from unlens_models.nets.drunet import DRUNet
from unlens_models.papers.models import build_model
from unlens_models.recipe import changed, load_recipe, recipe_names, setting
from unlens_models.tensors import Dice, from_image

RECIPES = {name: small(name) for name in recipe_names() if not load_recipe(name).is_live}
SAME_WHEN_SMALL = {"convnext-imagenet", "lit-pld"}
UNTRAINED = {"admm100", "plug-and-play"}
NO_NETWORK = {"unrolled20", "fista20"}


@pytest.mark.parametrize("name", sorted(RECIPES.keys() - SAME_WHEN_SMALL - UNTRAINED))
def test_each_recipe_overfits_real_pairs(name, real, tmp_path):
    pairs, psf = real
    twice = HeldPairs([pairs[0], pairs[1], pairs[0]])  # so it is validated on what it learns
    steps = 120 if "traininv" in name else 30  # a correlation leaves its networks all the work
    run = make_run(small(name, f"training.steps={steps}"), twice, psf, tmp_path)
    task = run.task()
    with torch.no_grad():
        task.model.eval()
        before = task.validate()
    assert run.optimise(task).best_psnr > before + (0.3 if name in NO_NETWORK else 2)


@pytest.mark.parametrize(
    "name", ["convnext", "swin", "vit", "lit", "unet", "flatcam-small", "plug-and-play"]
)
def test_each_kind_of_graph_runs_without_torch(name, psf, drawn):
    """`export` fails unless the bundle agrees. The other kinds go through the commands' tests."""
    denoiser = "network.inversion.denoiser={widths: [4, 4, 4, 4], blocks: 1}"
    settings = [denoiser, "network.inversion.steps=3"] if name == "plug-and-play" else []
    torch.manual_seed(0)
    model = shake(build_model(small(name, *settings).network, SHAPE, psf))
    measurements = torch.stack([from_image(drawn[n].measurement) for n in range(2)])
    runner = Model(export(model, measurements, psf, name=name, shape=SHAPE))
    runner.verify()
    with torch.no_grad():
        expected = model(measurements)["picture"][1]
    assert (from_image(runner(drawn[1].measurement)) - expected).abs().max() < 1e-3


def test_plug_and_play_takes_its_denoiser_from_a_file(tmp_path, drawn, psf):
    with pytest.raises(InputError, match="trained denoiser"):
        make_run(RECIPES["plug-and-play"], drawn, psf, tmp_path)
    denoiser = shake(DRUNet((4, 4, 4, 4), 1))
    torch.save(denoiser.state_dict(), file := tmp_path / "drunet.pth")
    wanted = f"network.inversion.denoiser={{widths: [4, 4, 4, 4], blocks: 1, weights: {file}}}"
    trained = make_run(small("plug-and-play", wanted), drawn, psf, tmp_path).train()
    assert trained.tally.steps == 0
    assert torch.equal(
        trained.task.model.stages[1].denoiser.network.m_head.weight, denoiser.m_head.weight
    )


def first_loss(folder, pairs, psf, *settings, name="unrolled20-unet2"):
    task = make_run(small(name, *settings), pairs, psf, folder).task()
    return task.loss(Dice(0, task.device)).item()


def test_the_losses_add_up(tmp_path, drawn, psf):
    def loss(*settings, **name):
        return first_loss(tmp_path, drawn, psf, *settings, **name)

    assert loss("loss.l1=2") == pytest.approx(loss() + 2 * loss("loss={mse: 0, l1: 1}"))
    assert loss("loss.auxiliary=0.1") == pytest.approx(loss() + 0.1 * loss(name="unrolled20"))
    assert loss("loss.snr_db=-10") > loss("loss.snr_db=60")


def test_only_the_crop_is_learned(tmp_path, drawn):
    spoilt = HeldPairs([pair._replace(target=pair.target.copy()) for pair in drawn])
    clean = HeldPairs(list(drawn))
    for pair in spoilt:
        pair.target[20:] = 9
    clean.view = spoilt.view = View(crop=(0, 20, 0, 60))
    assert first_loss(tmp_path, clean, None, name="unet") == first_loss(
        tmp_path, spoilt, None, name="unet"
    )


def test_convrmls_schedule_warms_up_for_ten_epochs_and_then_falls(tmp_path, drawn):
    recipe = load_recipe("convnext").model_copy(update={"network": RECIPES["convnext"].network})
    run = make_run(recipe, drawn, None, tmp_path)
    rates = [5e-4 * run.task().pace(0, epoch / 35) for epoch in (5, 10, 22.5, 35)]
    assert rates == pytest.approx([2.5e-4, 5e-4, 2.55e-4, 1e-5], rel=1e-3)
    assert run.budget(1).max_steps == 65  # 35 epochs of 11 pairs, 6 at a time


def test_a_recipe_file_builds_on_another(tmp_path):
    text = "based_on: unet2-unrolled20\r\nnetwork:\r\n  inversion: {kind: fista}\r\n"
    (tmp_path / "mine.yaml").write_text(
        text + "training: {minutes: 2, learning_rate: 3e-4}", "utf-16"
    )
    recipe = load_recipe(str(tmp_path / "mine.yaml"))
    assert (recipe.network.pre.kind, recipe.network.inversion.kind) == ("unet2", "fista")
    assert (recipe.training.epochs, recipe.training.learning_rate) == (None, 3e-4)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("live", "loss.lpips=1", "does not apply"),
        ("live", "training.epochs=3", "does not apply"),
        ("vit", "loss.auxiliary=1", "modular"),
        ("vit", "network.widht=8", "widht"),
        ("vit", "training.batch", "KEY=VALUE"),
        ("vit", "loss.mse=0", "above 0"),
        ("unrolled20", "network.inversion.penalties=[0, 1, 1, 1]", "greater than 0"),
    ],
)
def test_a_wrong_setting_is_named(name, text, words):
    with pytest.raises(InputError, match=words):
        changed(load_recipe(name), setting(text))


@pytest.mark.parametrize(("text", "words"), [("based_on: r.yaml", "itself"), ("", "not a recipe")])
def test_a_wrong_file_is_named(tmp_path, text, words):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_recipe(str(tmp_path / "r.yaml"))
