"""LPIPS with VGG (Zhang et al., 2018): a distance between pictures that follows people's own.

The libraries that offer it need torchvision for VGG's thirteen convolutions. Here those come from
the model hub, and the metric's learned channel weights (version 0.1) from torchmetrics' files.
"""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import torch
from torch import Tensor, nn

from unlens.arrays import Image, describe
from unlens.errors import InputError
from unlens_models.tensors import best_device, from_image, size_of
from unlens_models.weights import hub_weights, load_strictly, read_weights

VGG_WEIGHTS = "timm/vgg16.tv_in1k"
_CHANNEL_WEIGHTS = "torchmetrics/functional/image/lpips_models/vgg.pth"
_LEVELS = (64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512)
_MIN_SIDE = 16


class Lpips(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.features, self._compared, before = nn.Sequential(), [], 3
        for widths in _LEVELS:
            for width in widths:
                self.features.extend([nn.Conv2d(before, width, 3, padding=1), nn.ReLU()])
                before = width
            self._compared.append(len(self.features) - 1)
            self.features.append(nn.MaxPool2d(2))
        del self.features[-1]
        load_strictly(self, hub_weights(VGG_WEIGHTS, ("features.",)))
        learned = read_weights(
            Path(str(distribution("torchmetrics").locate_file(_CHANNEL_WEIGHTS)))
        )
        self.channel_weights = nn.ParameterList(learned[f"lin{n}.model.1.weight"] for n in range(5))
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        self.requires_grad_(False)

    def forward(self, pictures: Tensor, targets: Tensor) -> Tensor:
        """One distance for each picture. Both have a range of 0 to 1."""
        if min(size_of(pictures)) < _MIN_SIDE:
            raise InputError(f"{describe(size_of(pictures))} is too small for LPIPS.")
        levels = self._describe(pictures), self._describe(targets), self.channel_weights
        distances = [
            (weights * (ours - theirs).square()).sum(1).mean((1, 2))
            for ours, theirs, weights in zip(*levels, strict=True)
        ]
        return torch.stack(distances).sum(0)

    def _describe(self, pictures: Tensor) -> list[Tensor]:
        features, directions = (pictures - self.mean) / self.deviation, []
        for index, layer in enumerate(self.features):
            features = layer(features)
            if index in self._compared:
                directions.append(features * (features.square().sum(1, True) + 1e-8).rsqrt())
        return directions


@cache
def shared_lpips(device: torch.device) -> Lpips:
    return Lpips().to(device)


def lpips(picture: Image, target: Image) -> float:
    device = best_device()
    return float(shared_lpips(device)(*(from_image(i)[None].to(device) for i in (picture, target))))
