"""The papers' models at full size, against the fast decoder and the live model, on one core.

    python benchmarks/papers/speed.py [decoder] [live]

It takes about four minutes and 6 GB. Times are processor time, so other programs hardly count.
Weights are random, which changes no timing.
"""

import sys
import time
from statistics import median

import cv2
import torch

from unlens import load_model
from unlens.bundle import Model
from unlens.imaging.resize import fit_within
from unlens_models.export import export, probe
from unlens_models.papers.models import build_model
from unlens_models.recipe import changed, load_recipe, setting
from unlens_models.tensors import from_image

PLD = 300, 480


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


def decoder():
    measurement, inference, training, pictures = torch.rand(1, 3, *PLD), {}, {}, {}
    for fast in (False, True):
        model = model_of("convnext", PLD, None, f"network.fast_decoder={fast}")
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)

        @torch.no_grad()
        def infer(model=model, fast=fast):
            pictures[fast] = model(measurement)["picture"]

        def step(model=model, optimizer=optimizer):
            model.train()(measurement)["picture"].square().mean().backward()
            optimizer.step()

        inference[fast], training[fast] = seconds(infer), seconds(step)
    print("ConvNeXt at 300×480 in torch, plain decoder against fast:")
    for name, times in (("inference", inference), ("training step", training)):
        plain, fast = times[False], times[True]
        print(f"  {name}: {plain:.1f} s and {fast:.1f} s, {plain / fast:.2f}×")
    difference, peak = (pictures[True] - pictures[False]).abs().max(), pictures[False].abs().max()
    print(f"  largest difference: {difference:.1e}, in a picture that peaks at {peak:.2f}")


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
    for part in (decoder, live):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
