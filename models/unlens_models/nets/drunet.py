"""DRUNet (Zhang et al., 2021). With two blocks a level in place of four, it is UNet2."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(2))
        self.res = nn.Sequential(first, nn.ReLU(inplace=True), second)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.res(features)
        return result


class DRUNet(nn.Module):
    """From RGB and a plane that holds the noise level, to RGB. It starts as the identity."""

    side_multiple = 8

    def __init__(self, widths: Sequence[int], depth: int) -> None:
        super().__init__()

        def blocks(width: int) -> list[Block]:
            return [Block(width) for _ in range(depth)]

        self.m_head = nn.Conv2d(4, widths[0], 3, padding=1, bias=False)
        self.m_down1, self.m_down2, self.m_down3 = (
            nn.Sequential(*blocks(fine), nn.Conv2d(fine, coarse, 2, 2, bias=False))
            for fine, coarse in pairwise(widths)
        )
        self.m_body = nn.Sequential(*blocks(widths[-1]))
        self.m_up1, self.m_up2, self.m_up3 = (
            nn.Sequential(nn.ConvTranspose2d(coarse, fine, 2, 2, bias=False), *blocks(fine))
            for fine, coarse in pairwise(widths)
        )
        self.m_tail = nn.Conv2d(widths[0], 3, 3, padding=1, bias=False)
        # A random pre-processor would leave the inversion nothing to invert.
        nn.init.dirac_(self.m_head.weight[:3])
        nn.init.dirac_(self.m_tail.weight)
        self.m_up1.get_parameter("0.weight").data *= 0.01

    def forward(self, planes: Tensor) -> Tensor:
        skips = [self.m_head(planes)]
        for down in (self.m_down1, self.m_down2, self.m_down3):
            skips.append(down(skips[-1]))
        features: Tensor = self.m_body(skips[-1])
        for up in (self.m_up3, self.m_up2, self.m_up1, self.m_tail):
            features = up(features + skips.pop())
        return features
