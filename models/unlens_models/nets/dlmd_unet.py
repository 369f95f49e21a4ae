"""The U-Net of the DLMD's authors (Monakhova et al., 2019), from measurement to picture."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens_models.tensors import size_of


def _units(*channels: int) -> nn.Sequential:
    units = (
        OrderedDict(
            conv=nn.Conv2d(before, after, 3, padding=1, bias=False),
            bn=nn.BatchNorm2d(after, eps=1e-4),
            relu=nn.ReLU(),
        )
        for before, after in pairwise(channels)
    )
    return nn.Sequential(*map(nn.Sequential, units))


class DlmdUNet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.levels = range(1, len(widths) + 1)
        for level, (finer, width) in enumerate(pairwise((3, *widths)), 1):
            result = finer if level > 1 else width
            down, up = _units(finer, width, width), _units(2 * width, result, result, result)
            self.add_module(f"down{level}", nn.Sequential(OrderedDict(encode=down)))
            self.add_module(f"up{level}", nn.Sequential(OrderedDict(decode=up)))
        self.center = _units(widths[-1], widths[-1])
        self.classify = nn.Conv2d(widths[0], 3, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips = {}
        for level in self.levels:
            skips[level] = self.get_submodule(f"down{level}")(features)
            features = functional.max_pool2d(skips[level], 2)
        features = self.center(features)
        for level in reversed(self.levels):
            enlarged = functional.interpolate(features, size_of(skips[level]), mode="bilinear")
            features = self.get_submodule(f"up{level}")(torch.cat([enlarged, skips[level]], 1))
        picture: Tensor = self.classify(features)
        return picture
