"""The core commands, as users call them."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

import unlens
from tests.core.conftest import SHAPE, caustic_psf, save, scene_on_black, sixteen_bit
from unlens.cli import COMMANDS
from unlens.imaging.metrics import psnr
from unlens.imaging.raw import mosaic
from unlens.imaging.scenes import draw_scene


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, psf):
    """A PSF, and a dataset of three pairs."""
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "psf.png", sixteen_bit(0.9 * psf / psf.max()))
    for index in range(3):
        scene = scene_on_black(SHAPE, index)
        save(tmp_path / f"set/lensed/im{index}.png", sixteen_bit(scene))
        save(
            tmp_path / f"set/diffuser/im{index}.png",
            sixteen_bit(unlens.simulate(scene, psf, 55, 0)),
        )
    return tmp_path


@pytest.fixture
def run(unlens_cli):
    return lambda line: unlens_cli(*line.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_in_the_table_exists(unlens_cli, name):
    assert unlens_cli(name, "--help").exit_code == 0


def test_a_misspelt_command_is_guessed(run):
    assert "Did you mean 'reconstruct'?" in run("reconstuct").stderr


def test_help_loads_no_heavy_library_and_models_need_no_torch():
    script = """
import sys, unlens.cli
unlens.cli.main(["reconstruct", "--help"], standalone_mode=False)
assert not {"numpy", "cv2", "pydantic"} & set(sys.modules)
unlens.load_model("dlmd").verify()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_missing_extra_is_named():
    script = "import sys, unlens.cli; sys.modules['torch'] = None; unlens.cli.main()"
    words = ["train", "--psf", "psf.png", "-o", "model"]
    result = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert result.returncode == 1
    assert "[train]" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_simulated_photo_reconstructs_to_that_photo(run):
    assert run("simulate set/lensed/im1.png --psf psf.png --snr 50 -o raw.png").exit_code == 0
    assert run("reconstruct raw.png --psf psf.png -o picture.npy").exit_code == 0
    assert psnr(np.load("picture.npy"), scene_on_black(SHAPE, 1)) > 24


def test_a_seed_repeats_the_noise_and_each_photo_has_its_own(run):
    run("simulate set/lensed --psf psf.png --snr 20 --seed 1 --format npy -o a")
    run("simulate set/lensed/im2.png --psf psf.png --snr 20 --seed 1 -o same.npy")
    run("simulate set/lensed/im2.png --psf psf.png --snr 20 --seed 2 -o other.npy")
    np.testing.assert_array_equal(np.load("a/im2.npy"), np.load("same.npy"))
    assert (np.load("other.npy") != np.load("same.npy")).any()


def test_a_bayer_capture_meets_a_grey_psf_of_another_scale(run, folder, psf):
    light = cv2.resize(unlens.read_image("set/diffuser/im0.png"), None, fx=2, fy=2, interpolation=0)
    save(folder / "raw.png", np.rint(mosaic(light, "GRBG") * 4031 + 64).astype(np.uint16))
    grey = cv2.resize(psf[..., 0], None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)
    np.save("big-psf.npy", grey)
    options = "--bayer grbg --bit-depth 12 --black-level 64 --downsample 2"
    assert run(f"reconstruct raw.png --psf big-psf.npy {options} -o out.npy").exit_code == 0
    assert psnr(np.load("out.npy"), scene_on_black(SHAPE, 0)) > 24


def test_a_saturated_capture_is_pointed_out(run, folder):
    save(folder / "bright.png", sixteen_bit(9 * unlens.read_image("set/diffuser/im0.png")))
    assert "saturated" in run("reconstruct bright.png --psf psf.png -o out").stderr
    assert run("reconstruct set/diffuser --psf psf.png -o out").stderr == ""


@pytest.mark.parametrize("mask", [0, 1])
def test_a_capture_through_another_mask_is_pointed_out(run, mask):
    shape = 120, 192
    scene = draw_scene(shape, np.random.default_rng(0))
    np.save("psf.npy", caustic_psf(shape, 0))
    np.save("capture.npy", unlens.simulate(scene, caustic_psf(shape, mask), 60, 0))
    result = run("reconstruct capture.npy --psf psf.npy --method gd --iterations 1 -o out")
    assert (result.exit_code, "not seem to fit" in result.stderr) == (0, mask == 1)


def test_one_bad_file_loses_no_other_result(run, folder):
    (folder / "set/diffuser/im1.png").write_bytes(b"")
    save(folder / "set/diffuser/square.png", np.zeros((50, 50), np.uint8))
    result = run("reconstruct set/diffuser --psf psf.png -o out --json")
    assert result.exit_code == 1
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["im0.png", "im2.png"]
    empty, square = (failure["error"] for failure in json.loads(result.stdout)["failed"])
    assert "im1.png: The file is empty" in empty
    assert all(words in square for words in ("square.png", "50×50", "60×96"))


@pytest.mark.parametrize(
    "line",
    [
        "reconstruct set/diffuser --psf psf.png -o set/diffuser",
        "reconstruct set/diffuser/im0.png --psf psf.png -o set/../psf.png",
        "reconstruct set/diffuser --psf psf.png -o link",
        "reconstruct set/diffuser set/lensed --psf psf.png -o out",
        "simulate set/lensed --psf psf.png -o set/lensed",
        "evaluate set --psf psf.png --protocol plain --sheet set/lensed/im0.png",
    ],
)
def test_no_output_overwrites_an_input_or_another_output(run, folder, line):
    (folder / "link").symlink_to("set/diffuser")
    before = {path: path.read_bytes() for path in folder.rglob("*.png")}
    assert run(line).exit_code == 1
    assert {path: path.read_bytes() for path in folder.rglob("*.png")} == before


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("reconstruct set/diffuser -o out", 2, "--psf"),
        ("evaluate set --psf psf.png --protocol plain --sheet out.jpg", 2, "end in .png"),
        ("reconstruct set/diffuser --psf psf.png -o one.png", 2, "folder"),
        ("reconstruct set/diffuser/im0.png --psf psf.png -o out.jpg", 2, "out.jpg"),
        ("reconstruct set/diffuser --psf psf.png --iterations 5 -o out", 2, "--method"),
        ("reconstruct set/diffuser --psf psf.png --strength nan -o out", 2, "nan"),
        ("reconstruct absent.png --psf psf.png -o out", 1, "absent.png"),
        ("reconstruct set --psf psf.png -o out", 1, "no pictures"),
        ("reconstruct set/diffuser --model psf.png -o out", 1, "not a bundle"),
        ("reconstruct set/diffuser --model dlmb -o out", 1, "dlmd"),
        ("reconstruct set/diffuser --model dlmd --bit-depth 16 -o out", 1, "270×480"),
        ("reconstruct set/diffuser --psf psf.png -o psf.png/out", 1, "psf.png/out"),
        ("evaluate set --psf psf.png --protocol convrml-dlmd", 1, "270×480"),
    ],
)
def test_a_mistake_gets_its_status_and_a_message(run, line, status, words):
    result = run(line)
    assert result.exit_code == status
    assert words in result.stderr


def test_evaluate_scores_what_reconstruct_writes(run, folder):
    (folder / "set/lensed/im1.png").unlink()
    run("reconstruct set/diffuser --psf psf.png --method fista --iterations 20 --format npy -o out")
    line = "evaluate set --psf psf.png --method fista --iterations 20 --protocol plain"
    report = json.loads(run(f"{line} --json --sheet sheet.png").stdout)
    scores = [psnr(np.load(f"out/im{i}.npy").clip(0, 1), scene_on_black(SHAPE, i)) for i in (0, 2)]
    assert (report["count"], report["unpaired"]) == (2, ["im1"])
    assert report["psnr"] == pytest.approx(np.mean(scores), abs=0.01)
    assert cv2.imread("sheet.png").std() > 10
    assert f"{report['psnr']:.2f} dB (plain)" in run(line).stdout


def test_bench_times_the_headline_paths(run):
    results = json.loads(run("bench --seconds 0 --json").stdout)["results"]
    assert {"dlmd, 270×480", "wiener, 135×240"} < {result["name"] for result in results}


def test_refocus_never_clears_away_its_own_psfs(run, folder):
    for name in "plane-000.png", "plane-007.png":
        (folder / "set" / name).write_bytes((folder / "psf.png").read_bytes())
    assert "This is an input" in run("refocus set/diffuser/im0.png set -o set").stderr
    assert (folder / "set/plane-007.png").exists()


def test_any_psf_is_scored_with_the_datasets_own_psf(run, folder):
    (folder / "psf.png").rename(folder / "set/PSF.PNG")
    assert (
        json.loads(run("evaluate set --model any-psf --protocol plain --json").stdout)["psnr"] > 20
    )
