"""Layers that several encoders share.

The papers' networks name their layers as the published checkpoints do, so that those load as
they are.
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

MAX_DROP_PATH = 0.2


class DropPath(nn.Module):
    """Stochastic depth: in training, leaves a residual branch out for some of the batch."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, branch: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return branch
        kept = torch.rand_like(branch[:, :1, :1, :1], dtype=torch.float32) >= self.rate
        return branch * kept / (1 - self.rate)


def rising_drop_paths(depths: Sequence[int]) -> Iterator[DropPath]:
    blocks = sum(depths)
    return (DropPath(MAX_DROP_PATH * block / max(blocks - 1, 1)) for block in range(blocks))


def start_small(module: nn.Module) -> None:
    """The initial weights of ConvNeXt and Swin."""
    if isinstance(module, nn.Linear | nn.Conv2d):
        nn.init.normal_(module.weight, std=0.02)
        if module.bias is not None:
            nn.init.zeros_(module.bias)
