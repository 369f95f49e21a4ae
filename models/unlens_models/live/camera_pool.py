"""Pairs from many simulated cameras, each already through its own Wiener filter."""

import os
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from unlens.arrays import Shape
from unlens.progress import Progress
from unlens_models.budget import Budget
from unlens_models.camera.masks import random_psf
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.rough import RoughSimulator
from unlens_models.live.any_psf_network import WienerStage
from unlens_models.tensors import Dice, from_image, reframe

_SHAPES = (135, 240), (150, 200), (135, 240), (190, 254), (96, 160), (150, 240), (240, 320)
_PAIRS_PER_FAULT = 6
_CPU = torch.device("cpu")


def take_pairs(psf: Tensor, photos: PhotoPool, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Measurements and their targets, with the camera's faults changing every few pairs."""
    simulator, dice = RoughSimulator(psf, photos), Dice(seed, psf.device)
    batches = [simulator.sample(_PAIRS_PER_FAULT, dice) for _ in range(0, count, _PAIRS_PER_FAULT)]
    measurements, scenes = map(torch.cat, zip(*batches, strict=True))
    return measurements, reframe(scenes, simulator.twin.field, simulator.visible)


class _Cameras(Dataset[NDArray[np.float16]]):
    def __init__(self, photos: PhotoPool, cameras: int, pairs: int, scratch: Path) -> None:
        self._photos, self._cameras, self._pairs, self._scratch = photos, cameras, pairs, scratch

    def __len__(self) -> int:
        return self._cameras

    def __getitem__(self, index: int) -> NDArray[np.float16]:
        """Pairs × (measurement, Wiener picture, target) × RGB × height × width."""
        psf = random_psf(_SHAPES[index % len(_SHAPES)], np.random.default_rng(index + 1))
        measurements, targets = take_pairs(from_image(psf), self._photos, self._pairs, index + 1)
        # One frame shows only noise, whose right picture is black.
        measurements[0], targets[0] = 0.01 * Dice(index, _CPU).normal(*measurements.shape[1:]), 0
        (pictures,) = WienerStage(psf)(measurements)
        return torch.stack([measurements, pictures, targets], 1).half().numpy()

    def start_worker(self, _: int) -> None:
        cv2.setNumThreads(0)
        os.environ["UNLENS_CACHE"] = str(self._scratch)  # or these PSFs would evict the user's


class CameraPool:
    def __init__(
        self,
        photos: PhotoPool,
        cameras: int,
        pairs: int,
        scratch: Path,
        budget: Budget,
        progress: Progress,
        device: torch.device,
    ) -> None:
        source = _Cameras(photos, cameras, pairs, scratch)
        loader = DataLoader(
            source,
            batch_size=None,
            num_workers=torch.get_num_threads(),
            collate_fn=np.asarray,
            worker_init_fn=source.start_worker,
        )
        self._by_shape: dict[Shape, list[Tensor]] = defaultdict(list)
        for (index, done), camera in zip(budget.steps(), loader, strict=False):
            progress(max(done, index / cameras), 1)
            self._by_shape[camera.shape[-2:]].append(torch.from_numpy(camera).to(device))
        self._shapes = [shape for shape, found in self._by_shape.items() for _ in found]

    def sample(self, pixels: int, dice: Dice) -> Tensor:
        """About `pixels` in all. Mirrored or recoloured, a camera is still a camera."""
        rng = np.random.default_rng(int(dice.choose(1 << 30, 1)))
        shape = self._shapes[rng.integers(len(self._shapes))]
        cameras = self._by_shape[shape]
        chosen = rng.integers(len(cameras), size=max(round(pixels / shape[0] / shape[1]), 1))
        batch = torch.stack([cameras[index][rng.integers(len(cameras[index]))] for index in chosen])
        batch = batch.flip([axis for axis in (-2, -1) if rng.random() < 0.5])
        if rng.random() < 0.3:
            batch = batch[:, :, rng.permutation(3).tolist()]
        return batch.float()
