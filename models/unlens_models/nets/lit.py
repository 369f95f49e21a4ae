"""The encoder of the Lensless Imaging Transformer (Pan et al., 2022). It takes one channel."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Shape


class AxialAttention(nn.Module):
    """Attention along the last axis, which is `length` long."""

    flatten_index: Tensor

    def __init__(self, width: int, heads: int, length: int) -> None:
        super().__init__()
        self.heads, self.length, head_width = heads, length, width // heads
        self.sizes = [head_width // 2, head_width // 2, head_width]
        self.qkv_transform = nn.Conv1d(width, 2 * width, 1, bias=False)
        self.bn_qkv, self.bn_output = nn.BatchNorm1d(2 * width), nn.BatchNorm1d(2 * width)
        self.bn_similarity = nn.BatchNorm2d(3 * heads)
        self.relative = nn.Parameter(torch.randn(2 * head_width, 2 * length - 1) * head_width**-0.5)
        places = torch.arange(length)
        self.register_buffer("flatten_index", (places[:, None] - places + length - 1).flatten())

    def forward(self, features: Tensor) -> Tensor:
        lines = self.bn_qkv(self.qkv_transform(features.transpose(1, 2).flatten(0, 1)))
        query, key, value = lines.unflatten(1, (self.heads, -1)).split(self.sizes, 2)
        table = self.relative[:, self.flatten_index].view(-1, self.length, self.length)
        query_places, key_places, value_places = table.split(self.sizes)
        scores = [
            query.mT @ key,
            torch.einsum("bhci,cij->bhij", query, query_places),
            # A product of two sums, not a dot product: the published weights were trained so.
            key.sum(2, keepdim=True) * key_places.sum(0).T,
        ]
        shares = self.bn_similarity(torch.cat(scores, 1)).unflatten(1, (3, -1)).sum(1).softmax(-1)
        both = [value @ shares.mT, torch.einsum("bhij,cij->bhci", shares, value_places)]
        result: Tensor = self.bn_output(torch.stack(both, 3).flatten(1, 3))
        return (
            result.view(len(features), -1, features.shape[1], 2, self.length).sum(3).transpose(1, 2)
        )


class Block(nn.Module):
    def __init__(self, width: int, heads: int, shape: Shape) -> None:
        super().__init__()
        self.BN = nn.BatchNorm2d(width)
        self.height_attn, self.width_attn = (AxialAttention(width, heads, side) for side in shape)
        self.conv1x1_up = nn.Conv2d(width, 4 * width, 1, bias=False)
        self.conv1x1_down = nn.Conv2d(4 * width, width, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.width_attn(self.height_attn(self.BN(features).mT).mT)
        widened = functional.gelu(self.conv1x1_up(self.BN(features)))
        result: Tensor = features + self.conv1x1_down(widened)
        return result


class LIT(nn.Module):
    def __init__(self, widths: Sequence[int], depths: Sequence[int], shape: Shape) -> None:
        super().__init__()
        before = 1
        for number, (width, depth) in enumerate(zip(widths, depths, strict=True), 1):
            stride = 4 if number == 1 else 2
            shape = -(-shape[0] // stride), -(-shape[1] // stride)
            shrink = nn.Conv2d(before, width, 2 * stride - 1, stride, stride - 1)
            embed = nn.Sequential(OrderedDict(proj=shrink, BN=nn.BatchNorm2d(width)))
            blocks = (Block(width, width // widths[0], shape) for _ in range(depth))
            self.add_module(f"patch_embed{number}", embed)
            self.add_module(f"block{number}", nn.Sequential(*blocks))
            self.add_module(f"norm{number}", nn.BatchNorm2d(width))
            before = width

    def forward(self, features: Tensor) -> list[Tensor]:
        maps = []
        for name, layer in self.named_children():
            features = layer(features)
            if name.startswith("norm"):
                maps.append(features)
        return maps
