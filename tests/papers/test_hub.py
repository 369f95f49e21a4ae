"""The two things that come from the model hub. Each is downloaded once, to the hub's own cache."""

import json

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.papers.tools import make_run, small
from unlens.imaging.read import read_photo
from unlens.imaging.resize import cover
from unlens_models.lpips import lpips
from unlens_models.nets.convnext import IMAGENET_WEIGHTS, ConvNeXt
from unlens_models.tensors import Dice, from_image
from unlens_models.weights import hub_weights

MACAW = 88


def test_lpips_sees_blur_as_people_do_and_trains_and_scores(
    unlens_cli, drawn, psf, dataset, tmp_path
):
    scene = drawn[1].target
    blurred = cv2.GaussianBlur(scene, (0, 0), 2)
    as_wrong_in_psnr = scene + np.sqrt(np.mean((blurred - scene) ** 2))
    assert lpips(scene, scene) == 0
    assert 2 * lpips(as_wrong_in_psnr, scene) < lpips(blurred, scene) < 1

    task = make_run(small("unrolled20", "loss={mse: 0, lpips: 1}"), drawn, psf, tmp_path).task()
    task.loss(Dice(0, task.device)).backward()
    assert task.model.stages[1].log_penalties.grad.abs().max() > 0

    result = unlens_cli("evaluate", dataset, "--protocol", "gain-fit", "--lpips", "--json")
    assert 0 < json.loads(result.stdout)["lpips"] < 1


@torch.no_grad()
def test_convnext_with_its_imagenet_weights_knows_a_macaw(real_data):
    (file,) = (real_data / "photos-kodak-24").glob("*23.png")
    photo = from_image(cover(read_photo(file).astype(np.float32) / 255, (160, 160)))
    encoder = ConvNeXt((96, 192, 384, 768), (3, 3, 9, 3)).eval()
    encoder.start_from_imagenet()
    encoder.norm3 = torch.nn.Identity()
    head = hub_weights(IMAGENET_WEIGHTS, ("head.",))
    pooled = encoder((photo[None] - 0.45) / 0.225)[3].mean((2, 3))
    pooled = functional.layer_norm(pooled, [768], head["head.norm.weight"], head["head.norm.bias"])
    beliefs = functional.linear(pooled, head["head.fc.weight"], head["head.fc.bias"]).softmax(1)
    assert float(beliefs[0, MACAW]) == pytest.approx(1, abs=0.4)
