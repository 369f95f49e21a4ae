"""The stages of the model for any camera: the `wiener` method, then a UNet."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Image
from unlens.bundle.manifest import NetworkSpec, StageSpec, WienerSpec
from unlens.recon.wiener import Wiener
from unlens_models.camera.fit import SIDE_MULTIPLE
from unlens_models.graphs import to_onnx
from unlens_models.live.spec import PassShape
from unlens_models.nets.unet import UNet, colour_head
from unlens_models.pipeline import Stage, Store, Values
from unlens_models.tensors import from_image, to_image

_KNEE, _HIGHLIGHT_SLOPE = 1.25, 0.3


class WienerStage(Stage):
    """The NumPy method itself. It has nothing to learn, so training runs it once, beforehand."""

    inputs, outputs = ("measurement",), ("wiener",)

    def __init__(self, psf: Image) -> None:
        super().__init__()
        self._wiener = Wiener(psf)

    def forward(self, measurements: Tensor) -> tuple[Tensor]:
        pictures = np.array([self._wiener(each) for each in to_image(measurements)])
        return (from_image(pictures).to(measurements.device),)

    def export(self, example: Values, store: Store) -> StageSpec:
        return WienerSpec(input=self.inputs[0], output=self.outputs[0])


class Restorer(Stage):
    """Takes any size. Its output scales with its input, so it makes nothing out of nothing."""

    inputs, outputs = ("measurement", "wiener"), ("picture",)

    def __init__(self, shape: PassShape) -> None:
        super().__init__()
        self.stem = nn.Conv2d(8, shape.widths[0], 2, stride=2)
        self.unet = UNet(shape.widths, shape.down, shape.up)
        self.head = colour_head(shape.widths[0])

    def forward(self, measurement: Tensor, wiener: Tensor) -> tuple[Tensor]:
        # The sum of cubes leans towards the subject, however little of the frame it fills.
        size = wiener.abs()
        energy = (size * size).mean((1, 2, 3), True)
        # Clamped, because the ONNX exporter drops a tiny added constant as if it were zero.
        scale = ((size * size * size).mean((1, 2, 3), True) / energy.clamp(min=1e-24)).clamp(
            min=1e-8
        )
        lines = torch.ones_like(wiener[:, :1, :, :1]), torch.ones_like(wiener[:, :1, :1])
        places = torch.broadcast_tensors(*map(_from_the_middle, lines, (2, 3)))
        planes = torch.cat([wiener / scale, measurement / scale, *places], 1)
        height, width = planes.shape[2:]
        rows, columns = (
            (side + SIDE_MULTIPLE - 1) // SIDE_MULTIPLE * SIDE_MULTIPLE for side in (height, width)
        )
        planes = functional.pad(planes, (0, columns - width, 0, rows - height))
        change = self.head(self.unet(self.stem(planes))).float()
        picture = wiener + scale * change[..., :height, :width]
        if self.training:
            return (picture,)
        # As in any camera's picture, highlights roll off, or a few would leave all else dark.
        return (picture - (1 - _HIGHLIGHT_SLOPE) * functional.relu(picture - _KNEE * scale),)

    def export(self, example: Values, store: Store) -> StageSpec:
        graph = to_onnx(self, [example[name] for name in self.inputs], any_size=True)
        return NetworkSpec(inputs=self.inputs, outputs=self.outputs, file=store(graph, ".onnx"))


def _from_the_middle(ones: Tensor, axis: int) -> Tensor:
    """From -1 in the middle to 1 at the ends, in a way that exports for any size."""
    return (4 * (ones.cumsum(axis) - 0.5) / ones.sum(axis, True) - 2).abs() - 1
