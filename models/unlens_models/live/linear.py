"""The linear part of a live model, designed in closed form from simulated pairs."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from unlens.arrays import Shape
from unlens.imaging.cosines import coarse_band, cosines
from unlens.recon.extension import Extension
from unlens_models.camera.simulator import Exposures
from unlens_models.camera.twin import Twin
from unlens_models.pipeline import Filter
from unlens_models.tensors import Box, level_of, reframe, size_of

_LUMA_CHROMA = (
    torch.tensor([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / torch.tensor([[3], [2], [6]]).sqrt()
)
_SHARPER = 0.1
_HALF_SIZE_BAND = 0.18
"""In cycles a pixel: about what survives in a picture of half the size."""


def half_size_kernels(kernels: Tensor) -> Tensor:
    """The same filters for pictures of half the size: the lower half of their frequencies."""
    height, width = (side // 2 for side in size_of(kernels))
    spectra = torch.fft.rfft2(kernels)[..., : width // 2 + 1]
    kept = torch.cat([spectra[..., : (height + 1) // 2, :], spectra[..., -(height // 2) :, :]], -2)
    result: Tensor = torch.fft.irfft2(kept, (height, width))
    return result


class WienerDesign:
    """Wiener filters for a twin, damped by the measured ratio of its noise to its scenes."""

    def __init__(self, twin: Twin, sample: Exposures, window: Box) -> None:
        self._twin, self._window, grid = twin, window, twin.grid
        self._transfer = torch.fft.rfft2(twin.kernels())
        level = level_of(sample.measurement)
        noise = (sample.measurement - twin(sample.scene)) / twin.sensor_gain() / level
        noise_power, scene_power = (_radial_power(x, grid) for x in (noise, sample.scene / level))
        # What the crop and the PSF's variation cost is not in the noise: allow for it too.
        self._damping = noise_power / scene_power + 0.05 * _radial_mean(
            self._transfer.abs().square(), grid
        )

    def fine_detail_passed(self) -> float:
        """The share of the scene that is recovered at the finest frequency of a half-size grid."""
        power = self._transfer.abs().square()
        passed = _radial_mean(power / (power + self._damping), self._twin.grid)
        return float(passed[0, self._twin.grid[1] // 4])

    def colour_filter(self, names: tuple[str, str], scale: int) -> Filter:
        return self._filter(names, _response(self._transfer, self._damping), scale)

    def detail_filter(self, names: tuple[str, str], colour_scale: int) -> Filter:
        """In grey and at full size, what a less damped filter adds to the colour filter."""
        transfer, grid = self._transfer.mean(0, keepdim=True), self._twin.grid
        known = _response(transfer, self._damping)
        if colour_scale == 2:
            known = known * (-((_frequency(grid) / _HALF_SIZE_BAND) ** 2)).exp().to(known.device)
        return self._filter(names, _response(transfer, _SHARPER * self._damping) - known, 1)

    def _filter(self, names: tuple[str, str], responses: Tensor, scale: int) -> Filter:
        kernels = torch.fft.irfft2(responses, self._twin.grid)
        if scale == 2:
            kernels = half_size_kernels(kernels)
        frame, field, window = (
            box.shrunk(scale)
            for box in (Box.frame(self._twin.shape), self._twin.field, self._window)
        )
        top, _, left, _ = Extension(frame.shape, size_of(kernels)).margins
        kernels = kernels.roll(
            (field.top - window.top - top, field.left - window.left - left), (1, 2)
        )
        taps = [(plane, plane) for plane in range(len(kernels))]
        return Filter(names, kernels, taps, window.shape, frame.shape)


def _response(transfer: Tensor, damping: Tensor) -> Tensor:
    return transfer.conj() / (transfer.abs().square() + damping)


def _frequency(grid: Shape) -> Tensor:
    return torch.hypot(torch.fft.fftfreq(grid[0])[:, None], torch.fft.rfftfreq(grid[1]))


def _radial_power(pictures: Tensor, grid: Shape) -> Tensor:
    return _radial_mean(torch.fft.rfft2(pictures, grid).abs().square().mean(0), grid)


def _radial_mean(power: Tensor, grid: Shape) -> Tensor:
    ring = (_frequency(grid) * min(grid)).round().long().to(power.device)
    totals = torch.zeros(int(ring.max()) + 1, device=power.device)
    totals.index_add_(0, ring.flatten(), power.mean(0).flatten())
    return (totals / ring.flatten().bincount().clamp(min=1))[ring]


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
