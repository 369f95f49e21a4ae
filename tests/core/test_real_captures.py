"""Quality on real captures. These run only where the data is."""

import json

import cv2
import numpy as np
import pytest

import unlens
from unlens.errors import InputError

RAW = "--bit-depth", 12, "--black-level", 64


@pytest.mark.parametrize(
    ("choice", "protocol", "at_least"),
    [
        (["--model", "dlmd"], "convrml-dlmd", 21.6),
        (["--model", "dlmd-best"], "convrml-dlmd", 22.5),
        (["--method", "wiener", *RAW], "gain-fit-dlmd", 15.7),
    ],
)
def test_scores_on_dlmd(unlens_cli, real_data, choice, protocol, at_least):
    dlmd = real_data / "dlmd"
    options = "--psf", dlmd / "psf.png", "--protocol", protocol, "--json"
    report = json.loads(unlens_cli("evaluate", dlmd / "test", *choice, *options).stdout)
    assert report["count"] == 23
    assert report["psnr"] >= at_least


def test_the_published_arrays_give_the_same_upright_picture(unlens_cli, real_data, tmp_path):
    sources = "test/diffuser/im43.png", "as-published/diffuser_images/im43.npy"
    pictures = []
    for source in sources:
        unlens_cli("reconstruct", real_data / "dlmd" / source, "--model", "dlmd", "-o", tmp_path)
        pictures.append(cv2.imread(str(tmp_path / "im43.png")).astype(float))
    target = cv2.imread(str(real_data / "dlmd/test/lensed/im43.png"))[209::-1, 62:442]
    assert np.abs(pictures[0] - pictures[1]).mean() < 3
    assert np.abs(pictures[0] - target).mean() < 25


@pytest.mark.parametrize("camera", ["rml", "diffuser"])
def test_wiener_finds_the_butterfly_of_another_camera(real_data, camera):
    folder = real_data / "pld-from-figures" / camera
    measurement, truth = (
        unlens.read_image(folder / f"img64-{n}.png") for n in ("lensless", "truth")
    )
    picture = unlens.Wiener(unlens.read_psf(folder / "psf.png"))(measurement)

    def likeness(image):
        return np.corrcoef(image[30:120, 80:170].ravel(), truth[30:120, 80:170].ravel())[0, 1]

    assert likeness(picture) > likeness(measurement) + 0.2


def test_every_real_psf_is_accepted_and_an_overexposed_frame_is_not(real_data):
    for path in real_data.rglob("*psf*.*"):
        assert unlens.read_psf(path, downsample=2).sum() == pytest.approx(3, abs=0.01), path
    with pytest.raises(InputError, match="saturated"):
        unlens.read_psf(real_data / "pi-hobby-tape/bad/overexposed-3280x2464.jpg")
