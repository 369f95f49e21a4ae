"""The networks before and after a camera inversion."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.errors import naming
from unlens_models.nets.drunet import DRUNet
from unlens_models.nets.unet import UNet, colour_head
from unlens_models.papers.spec import DRUNetSpec, SmallUNetSpec
from unlens_models.tensors import size_of
from unlens_models.weights import load_strictly, read_weights


class SmallUNet(nn.Module):
    """The live model's UNet, at half size, as a correction to its input."""

    def __init__(self, spec: SmallUNetSpec) -> None:
        super().__init__()
        self.side_multiple: int = 2 ** len(spec.widths)
        self.stem = nn.Conv2d(4, spec.widths[0], 2, 2)
        self.unet = UNet(spec.widths, spec.down, spec.up)
        self.head = colour_head(spec.widths[0], bias=False)

    def forward(self, planes: Tensor) -> Tensor:
        change: Tensor = self.head(self.unet(self.stem(planes)))
        return planes[:, :3] + change


class Processor(nn.Module):
    """Scales and pads a picture for its network, just as the published checkpoints expect."""

    def __init__(self, spec: DRUNetSpec | SmallUNetSpec, noise_level: float = 1) -> None:
        super().__init__()
        self.noise_level = nn.Parameter(torch.tensor([noise_level], dtype=torch.float32))
        self.network: DRUNet | SmallUNet
        if isinstance(spec, SmallUNetSpec):
            self.network, self._legacy = SmallUNet(spec), False
            return
        self.network = DRUNet(spec.widths, spec.blocks or (4 if spec.kind == "drunet" else 2))
        self._legacy, self.reading = spec.scaling == "legacy", f"scaling: {spec.scaling}"
        if spec.weights:
            with naming(spec.weights):
                load_strictly(self.network, read_weights(spec.weights))

    def forward(self, picture: Tensor) -> Tensor:
        peak = picture.amax((2, 3) if self._legacy else (1, 2, 3), keepdim=True).clamp(min=0) + 1e-6
        (height, width), multiple = size_of(picture), self.network.side_multiple
        rows, columns = multiple - height % multiple, multiple - width % multiple
        top, left = rows // 2, columns // 2
        padded = functional.pad(
            picture if self._legacy else picture / peak, (left, columns - left, top, rows - top)
        )
        level = (self.noise_level / 255).expand_as(padded[:, :1])
        result: Tensor = self.network(torch.cat([padded, level], 1)).float()
        return result[..., top : top + height, left : left + width].clamp(min=0) * peak
