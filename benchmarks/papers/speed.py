"""The papers' models at full size, against the fast decoder and the live model, on one core.

    python benchmarks/papers/speed.py [inference] [training] [live]

It takes about four minutes. Times are processor time, so other programs hardly count.
Weights are random, which changes no timing.
"""

import sys
import time
from statistics import median

import cv2
import torch

from unlens import load_model
from unlens.arrays import describe
from unlens.bundle import Model
from unlens.imaging.resize import fit_within
from unlens_models.export import export, probe
from unlens_models.papers.models import build_model
from unlens_models.recipe import changed, load_recipe, setting
from unlens_models.tensors import from_image

PLD, PLD_AT_8X = (300, 480), (150, 240)


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return median(times)


def model_of(name, shape, psf=None, *settings):
    network = changed(load_recipe(name), *map(setting, settings)).network
    torch.manual_seed(0)
    return build_model(network, fit_within(shape, network.max_pixels), psf).eval()


def both_decoders(name, shape, work):
    measurement, results, times = torch.rand(1, 3, *shape), [], []
    for fast in (False, True):
        model = model_of("convnext", shape, None, f"network.fast_decoder={fast}")
        times.append(seconds(lambda model=model: results.append(work(model, measurement))))
    plain, fast = times
    print(f"ConvNeXt's {name} at {describe(shape)}, in torch:")
    print(f"  plain decoder {plain:.1f} s, fast decoder {fast:.1f} s, {plain / fast:.2f}×")
    difference, peak = (results[0] - results[1]).abs().max(), results[0].abs().max()
    print(f"  largest difference {difference:.1e}, in a picture that peaks at {peak:.2f}")


@torch.no_grad()
def inference(shape=PLD):
    both_decoders("inference", shape, lambda model, measurement: model(measurement)["picture"])


def training(shape=PLD_AT_8X):
    def step(model, measurement):
        picture = model.train()(measurement)["picture"]
        picture.square().mean().backward()
        torch.optim.AdamW(model.parameters(), fused=True).step()
        return picture.detach()

    torch.optim.AdamW([torch.zeros(1)])  # its first use imports half of torch
    both_decoders("training step", shape, step)


def live():
    dlmd = load_model("dlmd")
    measurement = probe(dlmd.shape, dlmd.psf)
    model = model_of("unet2-unrolled20-unet2", dlmd.shape, dlmd.psf)
    example = from_image(probe(model.shape, dlmd.psf))[None]
    modular = Model(export(model, example, dlmd.psf, name="modular", shape=dlmd.shape))
    plain = model_of("convnext", dlmd.shape, None, "network.fast_decoder=false")
    with torch.no_grad():
        times = {
            "UNet2 + Unrolled20 + UNet2, as a bundle": seconds(lambda: modular(measurement), 3),
            "UNet2 + Unrolled20 + UNet2, in torch": seconds(lambda: model(example), 3),
            "plain ConvNeXt, in torch": seconds(lambda: plain(from_image(measurement)[None])),
        }
    ours = seconds(lambda: dlmd(measurement), 100)
    print(f"A 270×480 measurement with the live model `dlmd`: {1000 * ours:.1f} ms")
    for name, theirs in times.items():
        print(f"  {name}: {theirs:.2f} s, {theirs / ours:.0f}× as long")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    for part in (inference, training, live):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
