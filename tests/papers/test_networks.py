import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from tests.papers.tools import shake
from unlens_models.catalogue import parameter_count
from unlens_models.nets.decoder import Decoder, convolve_enlarged
from unlens_models.nets.drunet import DRUNet
from unlens_models.nets.layers import DropPath
from unlens_models.nets.lit import AxialAttention
from unlens_models.nets.swin import Block
from unlens_models.recipe import load_recipe

PUBLISHED = {
    "admm100": 0,
    "plug-and-play": 0,
    "unrolled20": 80,
    "unrolled20-drunet": 32_641_041,
    "traininv-drunet": 32_738_161,
    "unet2-unrolled20-unet2": 34_021_330,
    "unet2-traininv-unet2": 34_118_450,
    "convnext": 36_008_928,
    "swin": 59_363_512,
    "vit": 998_675,
    "lit": 16_100_136,
    "unet": 11_772_307,
}


def test_the_recipes_have_the_published_numbers_of_parameters(unlens_cli):
    rows = json.loads(unlens_cli("recipes", "--json").stdout)
    counts = {row["name"]: row["parameters"] for row in rows}
    assert {name: counts[name] for name in PUBLISHED} == PUBLISHED
    assert 0 < counts["live"] < 1_000_000


@pytest.mark.parametrize(("name", "count"), [("vit", 1_006_867), ("lit", 16_107_304)])
def test_two_networks_grow_with_plds_frame(name, count):
    assert parameter_count(load_recipe(name), (300, 480)) == count


@pytest.mark.parametrize(
    ("widths", "depth", "count"),
    [
        ((64, 128, 256, 512), 2, 17_010_624),
        ((64, 128, 256, 512), 4, 32_640_960),
        ((32, 64, 116, 128), 4, 4_051_168),
        ((32, 64, 128, 256), 4, 8_161_248),
    ],
)
def test_processors_have_the_published_sizes(widths, depth, count):
    with torch.device("meta"):
        assert sum(each.numel() for each in DRUNet(widths, depth).parameters()) == count


sides = st.tuples(st.integers(1, 9), st.integers(1, 9))


@given(st.lists(sides, min_size=1, max_size=4), st.integers(9, 30), st.integers(9, 30))
def test_mixing_before_enlarging_is_the_same_convolution(sizes, height, width):
    torch.manual_seed(0)
    maps = [torch.randn(2, 2 + n, *size) for n, size in enumerate(sizes)]
    enlarged = torch.cat(
        [functional.interpolate(m, (height, width), mode="bilinear") for m in maps], 1
    )
    weight = torch.randn(5, enlarged.shape[1], 3, 3)
    plain = functional.conv2d(enlarged, weight, padding=1)
    assert (convolve_enlarged(maps, weight, (height, width)) - plain).abs().max() < 1e-4


def test_the_fast_decoder_trains_as_the_plain_one_does():
    torch.manual_seed(0)
    maps = [torch.randn(2, 4, *size, requires_grad=True) for size in [(9, 15), (4, 7), (2, 3)]]
    decoder, results = shake(Decoder((12, 16, 8, 8, 8, 3))).train(), []
    for decoder.fast in (False, True):
        picture = decoder(maps, (37, 61))
        inputs = [*maps, *decoder.parameters()]
        results.append([picture, *torch.autograd.grad(picture.square().mean(), inputs)])
    for plain, fast in zip(*results, strict=True):
        assert (plain - fast).abs().max() < 1e-4 * max(plain.abs().max(), 1e-2)


@pytest.mark.parametrize(
    ("shift", "rows", "columns"),
    [(0, (0, 7), (0, 7)), (3, (0, 3), (3, 10))],
    ids=["plain", "shifted"],
)
def test_a_swin_token_reaches_its_own_window_and_not_round_the_edge(shift, rows, columns):
    features = torch.randn(1, 14, 14, 32, requires_grad=True)
    Block(32, shift, DropPath(0))(features)[0, 1, 5].square().sum().backward()
    expected = torch.zeros(14, 14, dtype=torch.bool)
    expected[slice(*rows), slice(*columns)] = True
    assert torch.equal(features.grad[0].abs().sum(-1) > 1e-20, expected)


@torch.no_grad()
def test_axial_attention_is_the_documented_sum():
    torch.manual_seed(0)
    heads, length = 2, 3
    layer, line = shake(AxialAttention(8, heads, length)), torch.randn(1, 8, 1, length)
    q, k, v = (
        layer.bn_qkv(layer.qkv_transform(line[:, :, 0])).view(heads, 8, length).split([2, 2, 4], 1)
    )
    scores, both = torch.zeros(3, heads, length, length), torch.zeros(heads, 4, 2, length)
    places = [(h, i, j) for h in range(heads) for i in range(length) for j in range(length)]

    def table(i, j):
        return layer.relative[:, i - j + length - 1].split([2, 2, 4])

    for h, i, j in places:
        scores[0, h, i, j] = q[h, :, i] @ k[h, :, j]
        scores[1, h, i, j] = q[h, :, i] @ table(i, j)[0]
        scores[2, h, i, j] = k[h, :, j].sum() * table(j, i)[1].sum()
    shares = layer.bn_similarity(scores.flatten(0, 1)[None]).view(scores.shape).sum(0).softmax(-1)
    for h, i, j in places:
        both[h, :, 0, i] += shares[h, i, j] * v[h, :, j]
        both[h, :, 1, i] += shares[h, i, j] * table(i, j)[2]
    expected = layer.bn_output(both.view(1, 16, length)).view(8, 2, length).sum(1)
    assert torch.allclose(layer(line)[0, :, 0], expected, atol=1e-5)
