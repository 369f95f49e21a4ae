"""ConvRML's small Vision Transformer baseline. Its position table fits one size of picture."""

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Shape
from unlens_models.tensors import size_of

_HEADS, _DROPOUT = 4, 0.1


class Patches(nn.Module):
    def __init__(self, width: int, patch: int, shape: Shape) -> None:
        super().__init__()
        self.grid = shape[0] // patch, shape[1] // patch
        self.conv = nn.Conv2d(3, width, patch, patch)
        self.embedding = nn.Parameter(0.02 * torch.randn(1, self.grid[0] * self.grid[1], width))

    def forward(self, measurement: Tensor) -> Tensor:
        tokens: Tensor = self.conv(measurement).flatten(2).mT + self.embedding
        return tokens


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.Wq, self.Wk, self.Wv, self.projection = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (
            layer(tokens).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for layer in (self.Wq, self.Wk, self.Wv)
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        result: Tensor = self.projection(attended.transpose(1, 2).flatten(2))
        return result


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention, self.dropout = Attention(width), nn.Dropout(_DROPOUT)
        self.ffn = nn.Sequential(
            OrderedDict(
                linear1=nn.Linear(width, 2 * width),
                act=nn.GELU(),
                linear2=nn.Linear(2 * width, width),
            )
        )

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.dropout(self.attention(self.norm1(tokens)))
        result: Tensor = tokens + self.dropout(self.ffn(self.norm2(tokens)))
        return result


class ViT(nn.Module):
    def __init__(self, width: int, depth: int, patch: int, shape: Shape) -> None:
        super().__init__()
        self.positional_encoding = Patches(width, patch, shape)
        layers = nn.Sequential(*(Layer(width) for _ in range(depth)))
        self.encoder = nn.Sequential(OrderedDict(encoder_layers=layers))
        self.decoder = nn.Sequential()
        channels = width, width // 2, width // 4, width // 8, 3
        for number, (before, after) in enumerate(pairwise(channels), 1):
            self.decoder.add_module(f"conv{number}", nn.ConvTranspose2d(before, after, 2, 2, 1))
            if number < 4:
                self.decoder.add_module(f"batch{number}", nn.BatchNorm2d(after))
                self.decoder.add_module(f"relu{number}", nn.ReLU())

    def forward(self, measurement: Tensor) -> Tensor:
        tokens = self.encoder(self.positional_encoding(measurement))
        picture = self.decoder(tokens.mT.unflatten(2, self.positional_encoding.grid))
        resized: Tensor = functional.interpolate(picture, size_of(measurement), mode="bilinear")
        return resized
