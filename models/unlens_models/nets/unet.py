"""A small UNet, shaped for a CPU: plain 3×3 convolutions, ReLU and sums, which runtimes fuse."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.second.weight.data *= 0.1  # near the identity, a deep stack trains with no norm layers

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.second(functional.relu(self.first(features)))
        return result


def colour_head(width: int, factor: int = 2, *, bias: bool = True) -> nn.Module:
    """From features to a small change of RGB, `factor` times as large.

    ONNX Runtime runs a transposed convolution three times as fast as the same pixel shuffle.
    """
    kind = nn.ConvTranspose2d if factor > 1 else nn.Conv2d
    head = kind(width, 3, factor, stride=factor, bias=bias)
    for parameter in head.parameters():
        nn.init.normal_(parameter, std=0.05 / width**0.5)
    return head


def _blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(width) for _ in range(count)))


class UNet(nn.Module):
    """Features in, features out, both `widths[0]` wide. Each further width halves the size.

    `down` and `up` count the blocks at each level on the way down and back up.
    """

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int]) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_blocks, widths, down))
        self.up = nn.ModuleList(map(_blocks, widths, up))
        self.shrink = nn.ModuleList(
            nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))

    def forward(self, features: Tensor, context: Tensor | None = None) -> Tensor:
        """`context` is added at the coarsest level, where it costs nothing."""
        skips: list[Tensor] = []
        for blocks, shrink in zip(self.down, self.shrink, strict=False):
            skips.append(blocks(features))
            features = shrink(skips[-1])
        features = self.down[-1](features if context is None else features + context)
        for level in reversed(range(len(skips))):
            enlarged = functional.interpolate(
                self.narrow[level](features), scale_factor=2.0, mode="bilinear"
            )
            features = self.up[level](skips[level] + enlarged)
        result: Tensor = features
        return result
