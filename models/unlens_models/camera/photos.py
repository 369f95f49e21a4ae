"""Endless varied scenes from a pool of photos and drawings."""

import logging
import random
from collections.abc import Iterator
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
from unlens.progress import Progress, ignore_progress
from unlens.threads import in_threads
from unlens_models.budget import UNLIMITED, Budget
from unlens_models.tensors import Dice, from_image

log = logging.getLogger(__name__)

MAX_PHOTOS = 10_000
_POOL_SHAPE = 256, 256


class PhotoPool:
    """Pictures as a screen shows them: 0 to 1, with their gamma."""

    def __init__(self, pictures: Tensor) -> None:
        self.pictures = pictures

    @classmethod
    def load(
        cls,
        folder: Path | None,
        drawings: int,
        device: torch.device,
        budget: Budget = UNLIMITED,
        progress: Progress = ignore_progress,
    ) -> Self:
        """Photos replace most of the `drawings`. A few stay, for their letters and lines."""
        paths = list_photos(folder) if folder else []
        paths = random.Random(0).sample(paths, min(len(paths), MAX_PHOTOS))
        room = len(paths) + max(drawings, len(paths) // 8)  # only what is filled takes memory
        pictures = torch.empty(room, 3, *_POOL_SHAPE, dtype=torch.uint8)
        count = 0
        for photo in budget.take(_readable(paths), progress, len(paths)):
            pictures[count], count = photo, count + 1
        seeds = range(max(drawings - 4 * count, count // 8))
        for place, drawing in enumerate(in_threads(_drawing, seeds, progress), count):
            pictures[place] = drawing
        return cls(pictures[: count + len(seeds)].to(device))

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


def _readable(paths: list[Path]) -> Iterator[Tensor]:
    def read(path: Path) -> Tensor | InputError:
        try:
            photo = read_photo(path, least_side=max(_POOL_SHAPE))
            return from_image(cover(photo, _POOL_SHAPE))  # type: ignore[arg-type]
        except InputError as error:
            return error

    failures = 0
    for photo in in_threads(read, paths):
        if isinstance(photo, Tensor):
            yield photo
        elif (failures := failures + 1) == len(paths):
            raise InputError("None of the photos can be read.", hint=str(photo))
        else:
            log.warning("Left out %s", photo)


def _drawing(seed: int) -> Tensor:
    return from_image(255 * draw_scene(_POOL_SHAPE, np.random.default_rng(seed))).round()
