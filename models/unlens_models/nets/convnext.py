"""ConvRML's encoder: ConvNeXt-T (Liu et al., 2022), giving each of its four stages' maps."""

import re
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens_models.nets.layers import DropPath, rising_drop_paths, start_small
from unlens_models.weights import Weights, hub_weights, load_strictly

IMAGENET_WEIGHTS = "timm/convnext_tiny.fb_in1k"
_TIMM_NAMES = {
    r"^stem": "downsample_layers.0",
    r"^stages\.(\d)\.downsample": r"downsample_layers.\1",
    r"blocks\.": "",
    r"conv_dw": "dwconv",
    r"mlp\.fc": "pwconv",
}


class ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(nn.Module):
    def __init__(self, width: int, drop_path: DropPath) -> None:
        super().__init__()
        self.dwconv = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.pwconv1, self.pwconv2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.gamma, self.drop_path = nn.Parameter(torch.ones(width)), drop_path

    def forward(self, features: Tensor) -> Tensor:
        branch = self.norm(self.dwconv(features).permute(0, 2, 3, 1))
        branch = self.gamma * self.pwconv2(functional.gelu(self.pwconv1(branch)))
        result: Tensor = features + self.drop_path(branch.permute(0, 3, 1, 2))
        return result


class ConvNeXt(nn.Module):
    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.downsample_layers = nn.ModuleList(
            [nn.Sequential(nn.Conv2d(3, widths[0], 4, 4), ChannelNorm(widths[0]))]
            + [nn.Sequential(ChannelNorm(a), nn.Conv2d(a, b, 2, 2)) for a, b in pairwise(widths)]
        )
        drop_paths = rising_drop_paths(depths)
        self.stages = nn.ModuleList(
            nn.Sequential(*(Block(width, next(drop_paths)) for _ in range(depth)))
            for width, depth in zip(widths, depths, strict=True)
        )
        for index, width in enumerate(widths):
            self.add_module(f"norm{index}", ChannelNorm(width))
        self.apply(start_small)

    def forward(self, features: Tensor) -> list[Tensor]:
        maps = []
        for index, stage in enumerate(self.stages):
            features = stage(self.downsample_layers[index](features))
            maps.append(self.get_submodule(f"norm{index}")(features))
        return maps

    def start_from_imagenet(self) -> None:
        """All but the four norms towards the decoder, which a classifier does not have."""
        weights: Weights = {n: w for n, w in self.state_dict().items() if n.startswith("norm")}
        for name, tensor in hub_weights(IMAGENET_WEIGHTS, ("stem.", "stages.")).items():
            for pattern, replacement in _TIMM_NAMES.items():
                name = re.sub(pattern, replacement, name)
            weights[name] = tensor
        load_strictly(self, weights)
