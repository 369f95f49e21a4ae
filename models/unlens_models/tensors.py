"""Small tools for batches of pictures, which are batch × channels × height × width."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlens.arrays import Image, Shape
from unlens.imaging.cosines import cosines


class Box(NamedTuple):
    """A rectangle placed from the frame's top-left corner. It may reach past the frame."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def frame(cls, shape: Shape) -> "Box":
        return cls(0, 0, *shape)

    @property
    def shape(self) -> Shape:
        return self.height, self.width

    def shrunk(self, factor: int) -> "Box":
        return Box(*(number // factor for number in self))

    def rounded_up(self, multiple: int) -> "Box":
        """Grown about its middle, to an even origin and sides that divide by `multiple`."""
        (top, height), (left, width) = (
            _round_span(start, length, multiple)
            for start, length in ((self.top, self.height), (self.left, self.width))
        )
        return Box(top, left, height, width)


def _round_span(start: int, length: int, multiple: int) -> tuple[int, int]:
    start, length = start - start % 2, length + start % 2
    extra = -length % multiple
    return start - extra // 4 * 2, length + extra


def reframe(pictures: Tensor, old: Box, new: Box, mode: str = "constant") -> Tensor:
    """Crop or pad pictures that cover one box so that they cover another."""
    top, left = old.top - new.top, old.left - new.left
    sides = left, new.width - old.width - left, top, new.height - old.height - top
    return functional.pad(pictures, sides, mode) if any(sides) else pictures


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def size_of(pictures: Tensor) -> Shape:
    return int(pictures.shape[-2]), int(pictures.shape[-1])


def halved(shape: Shape) -> Shape:
    return shape[0] // 2, shape[1] // 2


def from_image(image: Image) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(np.moveaxis(image, -1, -3)))


def to_image(picture: Tensor) -> Image:
    return np.ascontiguousarray(picture.detach().float().movedim(-3, -1).cpu().numpy())


def level_of(pictures: Tensor) -> Tensor:
    return pictures.mean(dim=(1, 2, 3), keepdim=True).clamp(min=0) + 1e-5


def enlarge(coarse: Tensor, shape: Shape) -> Tensor:
    """Bicubic, as two matrix products: many times quicker to differentiate than `interpolate`."""
    down, across = (
        _bicubic(old, new, coarse.device) for old, new in zip(size_of(coarse), shape, strict=True)
    )
    return down @ (coarse @ across.T)


def to_cosines(pictures: Tensor) -> Tensor:
    down, across = (_cosines(side, pictures.device) for side in size_of(pictures))
    return down @ pictures @ across.T


def from_cosines(coefficients: Tensor) -> Tensor:
    down, across = (_cosines(side, coefficients.device) for side in size_of(coefficients))
    return down.T @ coefficients @ across


@cache
def _bicubic(old: int, new: int, device: torch.device) -> Tensor:
    identity = torch.eye(old)[None, None]
    return functional.interpolate(identity, (new, old), mode="bicubic")[0, 0].to(device)


@cache
def _cosines(length: int, device: torch.device) -> Tensor:
    return torch.from_numpy(cosines(length, length)).to(device)


class Dice:
    """Seeded random tensors on one device. A training step seeds its own, so it can be replayed."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device, self._generator = device, torch.Generator(device).manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def uniform(self, *shape: int, low: float = 0, high: float = 1) -> Tensor:
        return low + (high - low) * torch.rand(shape, generator=self._generator, device=self.device)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(*shape) < probability

    def signs(self, *shape: int) -> Tensor:
        return self.chance(0.5, *shape) * 2.0 - 1

    def choose(self, among: int, count: int) -> Tensor:
        return torch.randint(among, (count,), generator=self._generator, device=self.device)

    def smooth(self, count: int, channels: int, shape: Shape, cells: int = 4) -> Tensor:
        """Gentle hills of about unit height."""
        return enlarge(self.normal(count, channels, cells, cells), shape)
