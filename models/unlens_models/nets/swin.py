"""The Swin Transformer (Liu et al., 2021), as ConvRML sizes it for a baseline."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens_models.nets.layers import DropPath, rising_drop_paths, start_small

_WINDOW, _SHIFT, _HEAD_WIDTH = 7, 3, 32


class WindowAttention(nn.Module):
    relative_position_index: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads, span = max(width // _HEAD_WIDTH, 1), 2 * _WINDOW - 1
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(0.02 * torch.randn(span**2, self.heads))
        places = (span * torch.arange(_WINDOW)[:, None] + torch.arange(_WINDOW)).flatten()
        self.register_buffer("relative_position_index", places[:, None] - places + span**2 // 2)

    def forward(self, windows: Tensor, mask: Tensor | None) -> Tensor:
        """`windows` is batch × windows × tokens × channels."""
        query, key, value = (
            self.qkv(windows).unflatten(3, (3 * self.heads, -1)).transpose(2, 3).chunk(3, 2)
        )
        scores = query @ key.mT * query.shape[-1] ** -0.5
        scores = scores + self.relative_position_bias_table[self.relative_position_index].movedim(
            2, 0
        )
        if mask is not None:
            scores = scores + mask[:, None]
        result: Tensor = self.proj((scores.softmax(-1) @ value).transpose(2, 3).flatten(3))
        return result


class Block(nn.Module):
    """Maps are batch × height × width × channels from here on."""

    def __init__(self, width: int, shift: int, drop_path: DropPath) -> None:
        super().__init__()
        self.shift, self.drop_path = shift, drop_path
        self.norm1, self.attn = nn.LayerNorm(width), WindowAttention(width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            OrderedDict(
                fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width)
            )
        )

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.drop_path(self._attend(self.norm1(features)))
        result: Tensor = features + self.drop_path(self.mlp(self.norm2(features)))
        return result

    def _attend(self, features: Tensor) -> Tensor:
        batch, height, width, _ = features.shape
        padded, mask = _padded(features, _WINDOW), None
        rows, columns = padded.shape[1:3]
        if self.shift:
            padded = padded.roll((-self.shift, -self.shift), (1, 2))
            mask = _seam_mask(rows, columns, features.device)
        windows = self.attn(_windows(padded), mask)
        tiles = windows.view(batch, rows // _WINDOW, columns // _WINDOW, _WINDOW, _WINDOW, -1)
        joined: Tensor = tiles.transpose(2, 3).reshape(padded.shape)
        if self.shift:
            joined = joined.roll((self.shift, self.shift), (1, 2))
        return joined[:, :height, :width]


def _padded(features: Tensor, multiple: int) -> Tensor:
    _, height, width, _ = features.shape
    return functional.pad(features, (0, 0, 0, -width % multiple, 0, -height % multiple))


def _windows(features: Tensor) -> Tensor:
    tiles = features.unflatten(2, (-1, _WINDOW)).unflatten(1, (-1, _WINDOW)).transpose(2, 3)
    windows: Tensor = tiles.flatten(3, 4).flatten(1, 2)
    return windows


def _seam_mask(rows: int, columns: int, device: torch.device) -> Tensor:
    """Keeps the tokens that the roll brought round from attending to their new neighbours."""
    down, across = (torch.arange(side, device=device) >= side - _SHIFT for side in (rows, columns))
    regions = _windows((2 * down.long()[:, None] + across.long())[None, :, :, None])[0]
    return torch.where(regions == regions.mT, 0.0, -100.0)


class Merge(nn.Module):
    def __init__(self, width: int, new_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * width)
        self.reduction = nn.Linear(4 * width, new_width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        even = _padded(features, 2)
        quarters = [even[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        result: Tensor = self.reduction(self.norm(torch.cat(quarters, -1)))
        return result


class Level(nn.Module):
    def __init__(self, blocks: list[Block], downsample: nn.Module) -> None:
        super().__init__()
        self.blocks, self.downsample = nn.Sequential(*blocks), downsample

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        features = self.blocks(features)
        return features, self.downsample(features)


class Swin(nn.Module):
    def __init__(self, widths: Sequence[int], depths: Sequence[int], patch: int) -> None:
        super().__init__()
        self.patch, drop_paths = patch, rising_drop_paths(depths)
        self.patch_embed = nn.ModuleDict(
            {"proj": nn.Conv2d(3, widths[0], patch, patch), "norm": nn.LayerNorm(widths[0])}
        )
        self.layers = nn.ModuleList()
        for index, (width, depth) in enumerate(zip(widths, depths, strict=True)):
            blocks = [Block(width, _SHIFT * (n % 2), next(drop_paths)) for n in range(depth)]
            merge = Merge(width, widths[index + 1]) if index + 1 < len(widths) else nn.Identity()
            self.layers.append(Level(blocks, merge))
            self.add_module(f"norm{index}", nn.LayerNorm(width))
        self.layers.apply(start_small)

    def forward(self, measurement: Tensor) -> list[Tensor]:
        whole_patches = _padded(measurement.movedim(1, 3), self.patch).movedim(3, 1)
        features = self.patch_embed["norm"](self.patch_embed["proj"](whole_patches).movedim(1, 3))
        maps = []
        for index, level in enumerate(self.layers):
            output, features = level(features)
            maps.append(self.get_submodule(f"norm{index}")(output).movedim(3, 1))
        return maps
