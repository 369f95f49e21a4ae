"""A small DRUNet, trained on photos in a minute or two, for plug-and-play with no published one.

python benchmarks/papers/denoiser.py PHOTOS denoiser.safetensors
"""

import sys
from pathlib import Path

import safetensors.torch
import torch

from unlens_models.camera.photos import PhotoPool
from unlens_models.nets.drunet import DRUNet
from unlens_models.tensors import Dice

WIDTHS, BLOCKS, STEPS, BATCH, SIDE = (8, 12, 24, 48), 2, 2500, 8, 32
MAX_NOISE = 50 / 255

torch.manual_seed(0)
cpu = torch.device("cpu")
photos, dice = PhotoPool.load(Path(sys.argv[1]), 0, cpu), Dice(0, cpu)
network = DRUNet(WIDTHS, BLOCKS)
optimizer = torch.optim.Adam(network.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, total_steps=STEPS)
for step in range(1, STEPS + 1):
    clean = photos.sample(BATCH, (SIDE, SIDE), dice)
    level = dice.uniform(BATCH, 1, 1, 1, high=MAX_NOISE).expand_as(clean[:, :1])
    noise = level * dice.normal(*clean.shape)
    error = (network(torch.cat([clean + noise, level], 1)) - clean).abs().mean()
    optimizer.zero_grad()
    error.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 0.05)
    optimizer.step()
    schedule.step()
    if step % 500 == 0:
        print(f"step {step}: {error.detach() / noise.abs().mean():.0%} of the noise is left")
safetensors.torch.save_file(network.state_dict(), sys.argv[2])
