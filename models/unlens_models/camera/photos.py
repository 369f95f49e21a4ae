"""Endless varied scenes from a pool of photos and drawings."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unlens.arrays import Shape
from unlens.errors import InputError
from unlens.imaging.folders import list_photos
from unlens.imaging.read import read_photo
from unlens.imaging.resize import cover
from unlens.imaging.scenes import draw_scene
from unlens_models.tensors import Dice, from_image

MAX_PHOTOS = 10_000
_POOL_SHAPE = 256, 256


class PhotoPool:
    """Pictures as a screen shows them: 0 to 1, with their gamma."""

    def __init__(self, pictures: Tensor, unreadable: list[str]) -> None:
        self.pictures, self.unreadable = pictures, unreadable

    @classmethod
    def load(cls, folder: Path | None, drawings: int, device: torch.device) -> Self:
        """Photos replace most of the `drawings`. A few stay, for their letters and lines."""
        paths = list_photos(folder)[:MAX_PHOTOS] if folder else []
        drawings = max(drawings - 4 * len(paths), len(paths) // 8)
        unreadable: list[str] = []

        def load(source: Path | int) -> Tensor | None:
            try:
                if isinstance(source, Path):
                    picture = cover(read_photo(source).astype(np.float32), _POOL_SHAPE)
                else:
                    picture = 255 * draw_scene(_POOL_SHAPE, np.random.default_rng(source))
            except InputError as error:
                unreadable.append(str(error))
                return None
            return from_image(picture).round().byte()

        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            loaded = list(threads.map(load, [*paths, *range(drawings)]))
        if paths and len(unreadable) == len(paths):
            raise InputError(f"{folder}: None of the photos can be read.", hint=unreadable[0])
        return cls(
            torch.stack([each for each in loaded if each is not None]).to(device), unreadable
        )

    def sample(self, count: int, shape: Shape, dice: Dice) -> Tensor:
        """Random crops, turns, mirrorings and changes of colour."""
        pictures = self.pictures[dice.choose(len(self.pictures), count)].float() / 255
        zoom = dice.uniform(count, 1, 1, low=0.45, high=1.25).clamp(max=1)
        size = zoom * dice.uniform(count, 1, 2, low=0.8) * dice.signs(count, 1, 2)
        size[..., 1] *= dice.uniform(count, 1, low=min(shape[0] / shape[1], 1))
        axes = torch.eye(2, device=dice.device).expand(count, 2, 2)
        axes = torch.where(dice.chance(0.3, count, 1, 1), axes.flip(1), axes) * size
        centre = (1 - axes.abs().sum(2, keepdim=True)) * dice.uniform(count, 2, 1, low=-1)
        grid = functional.affine_grid(torch.cat([axes, centre], 2), [count, 3, *shape], False)
        pictures = functional.grid_sample(
            pictures, grid, padding_mode="border", align_corners=False
        )

        same = torch.eye(3, device=dice.device)
        shuffled = same[dice.uniform(count, 3).argsort(1)]
        mixing = torch.where(dice.chance(0.15, count, 1, 1), shuffled, same)
        vividness = dice.uniform(count, 1, 1, low=0.6, high=1.4) * dice.chance(0.9, count, 1, 1)
        mixing = (1 / 3 + vividness * (mixing - 1 / 3)) * (1 + 0.05 * dice.normal(count, 3, 1))
        return (mixing @ pictures.flatten(2)).view(pictures.shape).clamp(0, 1)
