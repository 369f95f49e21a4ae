"""The coarse shading of a live model's picture, by regression on simulated pairs."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from unlens.arrays import Shape
from unlens.imaging.cosines import coarse_band, cosines
from unlens_models.camera.simulator import Exposures
from unlens_models.camera.twin import Twin
from unlens_models.tensors import Box, level_of, reframe, size_of

_LUMA_CHROMA = (
    torch.tensor([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / torch.tensor([[3], [2], [6]]).sqrt()
)


class Cosines(nn.Module):
    """To and from the lowest cosines of a picture, scaled so that its size does not matter."""

    down: Tensor
    across: Tensor

    def __init__(self, shape: Shape, band: Shape, scale: int = 1) -> None:
        """With a `scale` of 2, for the picture of `shape` averaged in blocks of 2×2."""
        super().__init__()
        self.band, self._scale = band, scale
        for name, side, count in zip(("down", "across"), shape, band, strict=True):
            basis = cosines(side, count)[:, : side // scale * scale].reshape(count, -1, scale)
            self.register_buffer(name, torch.from_numpy(basis.mean(2)), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        with torch.autocast(pictures.device.type, enabled=False):
            return self.down @ pictures @ self.across.T * self._scale**2

    def pictures(self, coefficients: Tensor) -> Tensor:
        return self.down.T @ (coefficients @ self.across)


class CoarseRegression(nn.Module):
    """From a measurement's lowest cosines to the scene's, by ridge regression.

    A Fourier filter cannot know about the crop or the PSF's variation, and this matrix does. Colour
    is noisier and smoother than brightness, so it has a smaller matrix of its own.
    """

    mixing: Tensor
    whitening: Tensor
    luma: Tensor
    chroma: Tensor

    def __init__(self, twin: Twin, window: Box, count: int, samples: Iterable[Exposures]) -> None:
        super().__init__()
        self.shape, self.window = twin.shape, window
        self.seen_band = coarse_band((self.shape[0] // 2, self.shape[1] // 2), count)
        self.scene_band = coarse_band((window.height // 2, window.width // 2), count)
        device = twin.measured_psf.device
        self.register_buffer("mixing", _LUMA_CHROMA.to(device), persistent=False)
        of_seen, of_scene = (each.to(device) for each in self.transforms())
        seen_parts, scene_parts = [], []
        for measurement, scene in samples:
            measurement = measurement / twin.sensor_gain()
            level = level_of(measurement)
            seen_parts.append(self._mix(of_seen(measurement / level), self.mixing))
            scene_parts.append(
                self._mix(of_scene(reframe(scene, twin.field, window) / level), self.mixing)
            )
        seen, scenes = torch.cat(seen_parts), torch.cat(scene_parts)
        self.register_buffer("whitening", seen.square().mean(dim=(0, 1)).clamp(min=1e-8).rsqrt())
        seen = seen * self.whitening
        self.register_buffer("luma", _ridge(seen[:, :1], scenes[:, :1]))
        self.register_buffer("chroma", _ridge(_lowest(seen[:, 1:]), _lowest(scenes[:, 1:])))

    def transforms(self, scale: int = 1) -> tuple[Cosines, Cosines]:
        """For measurements and for scenes."""
        return (
            Cosines(self.shape, self.seen_band, scale),
            Cosines(self.window.shape, self.scene_band, scale),
        )

    def forward(self, seen: Tensor) -> Tensor:
        with torch.autocast(seen.device.type, enabled=False):
            return self._regress(self._mix(seen, self.mixing) * self.whitening)

    def _regress(self, seen: Tensor) -> Tensor:
        luma = (seen[:, :1].flatten(2) @ self.luma).unflatten(2, self.scene_band)
        chroma_band = size_of(_lowest(luma))
        chroma = (_lowest(seen[:, 1:]).flatten(2) @ self.chroma).unflatten(2, chroma_band)
        chroma = reframe(chroma, Box.frame(chroma_band), Box.frame(self.scene_band))
        return self._mix(torch.cat([luma, chroma], 1), self.mixing.T)

    @staticmethod
    def _mix(coefficients: Tensor, mixing: Tensor) -> Tensor:
        return (mixing @ coefficients.flatten(2)).view(coefficients.shape)


def _lowest(coefficients: Tensor) -> Tensor:
    height, width = size_of(coefficients)
    return coefficients[..., : (2 * height + 2) // 3, : (2 * width + 2) // 3]


def _ridge(seen: Tensor, wanted: Tensor) -> Tensor:
    """The strength is the one that best predicts each sample from all the others."""
    x, y = (each.flatten(0, 1).flatten(1) for each in (seen, wanted))
    gram, cross = ((x.T.double() @ other.double()).cpu().numpy() for other in (x, y))
    variances, modes = np.linalg.eigh(gram)
    projected = modes.T @ cross
    explained, total = np.square(projected).sum(1), float(y.double().square().sum())

    def left_out_error(strength: float) -> float:
        residual = (
            total - (explained * (variances + 2 * strength) / (variances + strength) ** 2).sum()
        )
        return float(residual / (1 - (variances / (variances + strength)).sum() / len(x)) ** 2)

    strength = min(len(x) * np.logspace(-5, 0, 16), key=left_out_error)
    matrix = modes @ (projected / (variances + strength)[:, None])
    return torch.from_numpy(matrix).half().float().to(seen.device)
