"""No published checkpoint is at hand. These are written from the documented keys and shapes."""

import json
import os

import cv2
import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.papers.tools import SHAPE
from unlens import load_model
from unlens.errors import InputError
from unlens.imaging.view import View
from unlens_models.nets.drunet import DRUNet
from unlens_models.papers import published
from unlens_models.papers.published import SOURCES, import_direct
from unlens_models.tensors import from_image, to_image
from unlens_models.weights import check_same_layout, read_weights


def layer(name, *shape, bias=True):
    return {f"{name}.weight": shape} | ({f"{name}.bias": shape[:1]} if bias else {})


def batch_norm(name, width):
    statistics = {f"{name}.running_{each}": (width,) for each in ("mean", "var")}
    return layer(name, width) | statistics | {f"{name}.num_batches_tracked": ()}


def decoder(prefix, *channels):
    keys = {}
    for n in range(5):
        keys |= layer(f"{prefix}.FNN1007.f.{3 * n}", channels[n + 1], channels[n], 3, 3, bias=False)
        keys |= batch_norm(f"{prefix}.FNN1007.f.{3 * n + 1}", channels[n + 1]) if n < 4 else {}
    return keys


def convnext():
    keys = decoder("decoder", 1440, 512, 256, 128, 64, 3)
    for s, (c, depth) in enumerate([(96, 3), (192, 3), (384, 9), (768, 3)]):
        down = f"encoder.downsample_layers.{s}"
        if s:
            keys |= layer(f"{down}.0", c // 2) | layer(f"{down}.1", c, c // 2, 2, 2)
        else:
            keys |= layer(f"{down}.0", c, 3, 4, 4) | layer(f"{down}.1", c)
        keys |= layer(f"encoder.norm{s}", c)
        for at in (f"encoder.stages.{s}.{b}" for b in range(depth)):
            keys |= (
                layer(f"{at}.dwconv", c, 1, 7, 7) | layer(f"{at}.norm", c) | {f"{at}.gamma": (c,)}
            )
            keys |= layer(f"{at}.pwconv1", 4 * c, c) | layer(f"{at}.pwconv2", c, 4 * c)
    return keys


def swin():
    keys = decoder("decoder", 1920, 512, 256, 128, 64, 3)
    keys |= layer("encoder.patch_embed.proj", 128, 3, 15, 15) | layer(
        "encoder.patch_embed.norm", 128
    )
    for s, (c, depth) in enumerate([(128, 2), (256, 2), (512, 6), (1024, 2)]):
        keys |= layer(f"encoder.norm{s}", c)
        if s < 3:
            keys |= layer(f"encoder.layers.{s}.downsample.norm", 4 * c)
            keys |= layer(f"encoder.layers.{s}.downsample.reduction", 2 * c, 4 * c, bias=False)
        for at in (f"encoder.layers.{s}.blocks.{b}" for b in range(depth)):
            keys |= layer(f"{at}.norm1", c) | layer(f"{at}.norm2", c)
            keys |= layer(f"{at}.attn.qkv", 3 * c, c) | layer(f"{at}.attn.proj", c, c)
            keys |= layer(f"{at}.mlp.fc1", 4 * c, c) | layer(f"{at}.mlp.fc2", c, 4 * c)
            keys[f"{at}.attn.relative_position_bias_table"] = 169, c // 32
            keys[f"{at}.attn.relative_position_index"] = 49, 49
    return keys


def vit(tokens=640):
    keys = layer("positional_encoding.conv", 128, 3, 15, 15)
    keys["positional_encoding.embedding"] = 1, tokens, 128
    for at in (f"encoder.encoder_layers.{n}" for n in range(6)):
        keys |= layer(f"{at}.norm1", 128) | layer(f"{at}.norm2", 128)
        keys |= layer(f"{at}.ffn.linear1", 256, 128) | layer(f"{at}.ffn.linear2", 128, 256)
        for name in ("Wq", "Wk", "Wv", "projection"):
            keys |= layer(f"{at}.attention.{name}", 128, 128)
    for n, (before, after) in enumerate([(128, 64), (64, 32), (32, 16), (16, 3)], 1):
        keys |= {
            f"decoder.conv{n}.weight": (before, after, 2, 2),
            f"decoder.conv{n}.bias": (after,),
        }
        keys |= batch_norm(f"decoder.batch{n}", after) if n < 4 else {}
    return keys


def lit():
    keys = decoder("Decoder", 960, 512, 256, 128, 64, 1)
    for s, (c, *sides) in enumerate(
        [(64, 75, 120), (128, 38, 60), (256, 19, 30), (512, 10, 15)], 1
    ):
        keys |= layer(f"Encoder.patch_embed{s}.proj", c, *((1, 7, 7) if s == 1 else (c // 2, 3, 3)))
        keys |= batch_norm(f"Encoder.patch_embed{s}.BN", c) | batch_norm(f"Encoder.norm{s}", c)
        for at in (f"Encoder.block{s}.{b}" for b in range(2)):
            keys |= batch_norm(f"{at}.BN", c) | layer(
                f"{at}.conv1x1_up", 4 * c, c, 1, 1, bias=False
            )
            keys |= layer(f"{at}.conv1x1_down", c, 4 * c, 1, 1, bias=False)
            for axis, side in zip((f"{at}.height_attn", f"{at}.width_attn"), sides, strict=True):
                keys |= layer(f"{axis}.qkv_transform", 2 * c, c, 1, bias=False)
                keys |= batch_norm(f"{axis}.bn_qkv", 2 * c) | batch_norm(f"{axis}.bn_output", 2 * c)
                keys |= batch_norm(f"{axis}.bn_similarity", 3 * c // 64)
                keys |= {
                    f"{axis}.relative": (128, 2 * side - 1),
                    f"{axis}.flatten_index": (side**2,),
                }
    return keys


def unet():
    units = {"center": (512, 512)}
    for n, (a, b) in enumerate([(3, 24), (24, 64), (64, 128), (128, 256), (256, 512)], 1):
        units |= {f"down{n}.encode": (a, b, b), f"up{n}.decode": (2 * b, *[max(a, 24)] * 3)}
    keys = layer("classify", 3, 24, 1, 1)
    for name, widths in units.items():
        for n in range(len(widths) - 1):
            keys |= layer(f"{name}.{n}.conv", widths[n + 1], widths[n], 3, 3, bias=False)
            keys |= batch_norm(f"{name}.{n}.bn", widths[n + 1])
    return keys


def drunet(widths, depth):
    keys = {"m_head.weight": (widths[0], 4, 3, 3), "m_tail.weight": (3, widths[0], 3, 3)}
    blocks = [(f"m_body.{b}", widths[3]) for b in range(depth)]
    for n in (1, 2, 3):
        fine, coarse = widths[n - 1 : n + 1]
        keys[f"m_down{n}.{depth}.weight"] = keys[f"m_up{n}.0.weight"] = coarse, fine, 2, 2
        blocks += [(f"m_down{n}.{b}", fine) for b in range(depth)]
        blocks += [(f"m_up{n}.{b + 1}", fine) for b in range(depth)]
    return keys | {f"{at}.res.{n}.weight": (c, c, 3, 3) for at, c in blocks for n in (0, 2)}


def random_weights(keys, size=0.1):
    torch.manual_seed(0)
    return {
        name: torch.ones(shape) if name.endswith("_var") else size * torch.randn(shape)
        for name, shape in keys.items()
    }


@pytest.mark.parametrize("keys", [convnext, swin, vit, lit, unet])
def test_the_documented_layout_loads_strictly(keys, monkeypatch):
    """At full size, on tensors that have a shape and no numbers."""
    monkeypatch.setattr(torch.Tensor, "isfinite", lambda _: torch.tensor(True, device="cpu"))
    with torch.device("meta"):
        weights = {name: torch.empty(shape) for name, shape in keys().items()}
        model = import_direct(weights, SOURCES["pld-rml"])
    assert published.direct_kind(weights) == keys.__name__
    assert len(model.state_dict()) == len(weights)


def test_every_difference_is_listed():
    given = {"kept": torch.ones(3), "stray": torch.ones(1), "nan": torch.tensor([torch.nan])}
    with pytest.raises(InputError) as caught:
        check_same_layout(
            {"kept": torch.ones(2), "lost": torch.ones(1), "nan": torch.ones(1)}, given
        )
    for words in ("Missing (1): lost", "Unexpected (1): stray", "[3], not [2]", "finite (1): nan"):
        assert words in str(caught.value)


def test_a_convrml_checkpoint_becomes_a_bundle_that_scales_and_turns_its_input(
    unlens_cli, tmp_path, monkeypatch
):
    monkeypatch.setitem(SOURCES, "dlmd", SOURCES["dlmd"]._replace(shape=(45, 60), view=View()))
    weights = random_weights(vit(12), 0.3)
    file, bundle = tmp_path / "best_model.pth", tmp_path / "vit.unlens"
    torch.save(
        {"epoch": 3, "model_state_dict": {f"module.{n}": w for n, w in weights.items()}}, file
    )
    assert "--trained-on" in unlens_cli("import", file, "-o", bundle).stderr
    wrong = unlens_cli("import", file, "--trained-on", "pld-rml", "-o", bundle)
    assert "positional_encoding.embedding is [1, 12, 128], not [1, 640, 128]" in wrong.stderr
    assert not bundle.exists()

    assert unlens_cli("import", file, "--trained-on", "dlmd", "-o", bundle).exit_code == 0
    network = import_direct(weights, SOURCES["dlmd"]).stages[0].network.eval()
    measurement = np.random.default_rng(0).uniform(-0.1, 1, (45, 60, 3)).astype(np.float32)
    expected = to_image(network(from_image((measurement[::-1] / 0.9).clip(0, 1))[None])[0])[::-1]
    assert np.abs(load_model(bundle)(measurement) - expected).max() < 1e-3 * np.abs(expected).max()


def documented_modular(weights, psf, measurement):
    """The published forward pass with legacy scaling, step by step as it is written down."""

    def process(place, picture):
        network, prefix = DRUNet((4, 4, 8, 8), 1), f"{place}_process_model."
        network.load_state_dict(
            {n.removeprefix(prefix): w for n, w in weights.items() if prefix in n}
        )
        planes = functional.pad(picture, (2, 2, 3, 4))  # 33×60 to 40×64
        level = torch.full_like(planes[:1], float(weights[f"{place}_process_param"]) / 255)
        result = network(torch.cat([planes, level])[None])[0, :, 3:-4, 2:-2]
        return result.clamp(min=0) * (picture.amax((1, 2), keepdim=True) + 1e-6)

    def pad(picture):
        return functional.pad(picture, (30, 30, 19, 20))  # to 72×120

    def filtered(picture, response):
        spectrum = torch.fft.rfft2(picture) * response
        return torch.fft.ifftshift(torch.fft.irfft2(spectrum), (-2, -1))

    def psi(x):
        return torch.stack([x.roll(1, 1) - x, x.roll(1, 2) - x])

    def psi_adjoint(u):
        return u[0].roll(-1, 1) - u[0] + u[1].roll(-1, 2) - u[1]

    h, y, sensor = (
        torch.fft.rfft2(pad(psf)),
        pad(process("pre", measurement)),
        pad(torch.ones(SHAPE)),
    )
    frequencies = torch.fft.fftfreq(72)[:, None], torch.fft.rfftfreq(120)
    roughness = sum(4 * torch.sin(torch.pi * f) ** 2 for f in frequencies)
    x = xi = rho = torch.zeros_like(y)
    eta = psi(x)
    for mu1, mu2, mu3, tau in zip(*(weights[n].abs() for n in PENALTIES), strict=True):
        u = functional.softshrink(psi(x) + eta / mu2, float(tau / mu2))
        v = (xi + mu1 * filtered(x, h) + y) / (sensor + mu1)
        w = (x + rho / mu3).clamp(min=0)
        bracket = mu3 * w - rho + psi_adjoint(mu2 * u - eta) + filtered(mu1 * v - xi, h.conj())
        x = torch.fft.irfft2(
            torch.fft.rfft2(bracket) / (mu1 * h.abs() ** 2 + mu2 * roughness + mu3)
        )
        xi, eta, rho = (
            xi + mu1 * (filtered(x, h) - v),
            eta + mu2 * (psi(x) - u),
            rho + mu3 * (x - w),
        )
    picture = process("post", x[:, 19:-20, 30:-30].clamp(min=0))
    return picture / picture.max()


PENALTIES = "_mu1_p", "_mu2_p", "_mu3_p", "_tau_p"


def processors(*places):
    network = drunet((4, 4, 8, 8), 1)
    keys = {f"{p}_process_model.{name}": shape for p in places for name, shape in network.items()}
    return random_weights(keys | {f"{p}_process_param": (1,) for p in places}, 0.15)


@pytest.fixture
def psf_file(psf, tmp_path):
    counts = np.rint(psf / psf.max() * 3000).astype(np.uint16)
    counts[:15, :15] = 0
    cv2.imwrite(str(tmp_path / "psf.png"), counts[..., ::-1] + 34)
    return tmp_path / "psf.png", counts.astype(np.float32)


@torch.no_grad()
def test_a_modular_checkpoint_computes_what_is_documented(unlens_cli, tmp_path, psf_file, drawn):
    """33 rows on a grid of 72 have the published shift of one pixel, as 135 on 270 do."""
    steps = torch.tensor([1e-4, -2e-4, 3e-4])
    weights = processors("pre", "post") | dict(
        zip(PENALTIES, [steps, 2 * steps, steps.flip(0), steps / 500], strict=True)
    )
    torch.save(weights, file := tmp_path / "recon_epochBEST")
    command = "import", file, "--psf", psf_file[0], "--size", *SHAPE, "-o", tmp_path / "m.unlens"
    assert "--scaling" in unlens_cli(*command).stderr
    report = json.loads(unlens_cli(*command, "--scaling", "legacy", "--json").stdout)
    assert report["parameters"] == sum(each.numel() for each in weights.values())

    psf, measurement = from_image(psf_file[1][..., ::-1]), drawn[0].measurement
    seen = from_image((measurement - 34 / 4095).clip(0))
    expected = to_image(documented_modular(weights, psf / psf.norm(), seen))
    assert np.abs(load_model(tmp_path / "m.unlens")(measurement) - expected).max() < 2e-3


def test_traininv_and_fista_checkpoints_load(tmp_path, psf_file, psf):
    with pytest.raises(InputError, match="psf_epochBEST"):
        published.import_modular(processors("post"), SHAPE, psf_file[0], None, "maximum")
    np.save(learned := tmp_path / "psf_epochBEST.npy", psf[None])
    model, _ = published.import_modular(processors("post"), SHAPE, psf_file[0], learned, "maximum")
    assert torch.equal(model.stages[1].psf, from_image(psf))

    weights = {"_alpha_p": torch.rand(4, 3), "_tk_p": -torch.rand(5)}
    model, _ = published.import_modular(weights, SHAPE, psf_file[0], None, "maximum")
    assert torch.allclose(model.stages[1].log_paces.exp(), -weights["_tk_p"])
    with pytest.raises(InputError, match=r"Unexpected \(1\): skip"):
        published.import_modular(
            weights | {"skip": torch.ones(1)}, SHAPE, psf_file[0], None, "legacy"
        )


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save({"model_state_dict": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(InputError, match="more than weights"):
        read_weights(tmp_path / "trap.pth")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "data", [b"", b"<html>404</html>", b"PK\x03\x04cut", b"\x40" + bytes(7) + b"{"]
)
def test_a_damaged_file_is_named(tmp_path, data):
    (tmp_path / "bad.pth").write_bytes(data)
    with pytest.raises(InputError, match=r"bad\.pth"):
        read_weights(tmp_path / "bad.pth")
