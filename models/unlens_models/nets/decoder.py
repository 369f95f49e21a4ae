"""The decoder that ConvRML's ConvNeXt, its Swin and the Lensless Imaging Transformer share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Shape
from unlens_models.tensors import size_of


class Decoder(nn.Module):
    """Enlarges an encoder's maps to the picture's size, joins them, and convolves five times."""

    def __init__(self, channels: Sequence[int], *, fast: bool = True) -> None:
        """`channels` runs from those of the joined maps to those of the picture."""
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in pairwise(channels):
            convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
            layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
        self.layers, self.fast = nn.Sequential(*layers[:-2]), fast

    def forward(self, maps: Sequence[Tensor], shape: Shape) -> Tensor:
        first, *rest = self.layers
        assert isinstance(first, nn.Conv2d)
        if self.fast:
            features = convolve_enlarged(maps, first.weight, shape)
        else:
            enlarged = [functional.interpolate(each, shape, mode="bilinear") for each in maps]
            features = first(torch.cat(enlarged, 1))
        for layer in rest:
            features = layer(features)
        return features


def convolve_enlarged(maps: Sequence[Tensor], weight: Tensor, shape: Shape) -> Tensor:
    """The 3×3 convolution of the enlarged and joined maps, without ever making them.

    Both steps are linear, so each of the nine taps can mix the channels at a map's own size. What
    is left, to enlarge, shift and add, is one matrix product across and one down.
    """
    (height, width), batch, outputs = shape, len(maps[0]), len(weight)
    widened, downward = [], []
    for features, taps in zip(maps, weight.split([m.shape[1] for m in maps], 1), strict=True):
        rows, columns = size_of(features)
        pixels = features.permute(0, 2, 3, 1).reshape(batch, 1, rows * columns, -1)
        mixed = pixels @ taps.permute(2, 1, 3, 0).flatten(2)
        across = _shifted_enlargements(columns, width, weight).permute(1, 2, 0).flatten(1)
        wide = across.expand(batch * 3 * rows, -1, -1) @ mixed.view(-1, columns * 3, outputs)
        widened.append(wide.view(batch, 3 * rows, width * outputs))
        downward.append(_shifted_enlargements(rows, height, weight).transpose(0, 1).flatten(1))
    result = torch.cat(downward, 1).expand(batch, -1, -1) @ torch.cat(widened, 1)
    return result.view(batch, height, width, outputs).permute(0, 3, 1, 2)


def _shifted_enlargements(old: int, new: int, like: Tensor) -> Tensor:
    """3 × new × old: bilinear enlargement as each tap sees it, with zeros past the border."""
    identity = torch.eye(old, dtype=like.dtype, device=like.device)[None, None]
    matrix = functional.interpolate(identity, (new, old), mode="bilinear")[0, 0]
    padded = functional.pad(matrix, (0, 0, 1, 1))
    return torch.stack([padded[tap : tap + new] for tap in range(3)])


class EncoderDecoder(nn.Module):
    def __init__(self, encoder: nn.Module, decoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def forward(self, measurement: Tensor) -> Tensor:
        picture: Tensor = self.decoder(self.encoder(measurement), size_of(measurement))
        return picture
