"""The Fourier filters of a live model: designed in closed form for a twin, and then trained."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from unlens.arrays import Floats, Shape
from unlens.recon.extension import Extension
from unlens_models.camera.simulator import Exposures
from unlens_models.camera.twin import Twin
from unlens_models.pipeline import Filter
from unlens_models.tensors import Box, level_of, size_of

_SHARPER = 0.1
_HALF_SIZE_BAND = 0.18
"""In cycles a pixel: about what survives in a picture of half the size."""
_MAX_WRAPPED_LIGHT = 3e-3
_SHARED_PACE, _OWN_PACE = 7.5, 3.0
"""How fast a change to all colours, and to one, is learned, beside the network's biases."""


class FilterDesign:
    """Filters for a twin, damped by the measured ratio of its noise to its scenes."""

    def __init__(self, twin: Twin, sample: Exposures, window: Box) -> None:
        """The inverse filters show this `window` of the scene."""
        self._twin, self._window, self._grid = twin, window, tightest_grid(twin)
        self._transfer = torch.fft.rfft2(twin.kernels(self._grid))
        level = level_of(sample.measurement)
        noise = (sample.measurement - twin(sample.scene)) / twin.sensor_gain() / level
        noise_power, scene_power = (self._power_of(x) for x in (noise, sample.scene / level))
        # What the crop and the PSF's variation cost is not in the noise: allow for it too.
        passed = _ring_mean(self._transfer.abs().square(), self._grid)
        self._damping = noise_power / scene_power + 0.05 * passed

    def fine_detail_passed(self) -> float:
        """The share of the scene that is recovered at the finest frequency of a half-size grid."""
        recovered = (self._transfer * _wiener(self._transfer, self._damping)).real
        return float(_ring_mean(recovered, self._grid)[0, self._grid[1] // 4])

    def colour_filter(self, names: tuple[str, str], scale: int) -> Filter:
        return self._inverse(names, _wiener(self._transfer, self._damping), scale)

    def detail_filter(self, names: tuple[str, str], colour_scale: int) -> Filter:
        """In grey and at full size, what a less damped filter adds to the colour filter."""
        transfer = self._transfer.mean(0, keepdim=True)
        known = _wiener(transfer, self._damping)
        if colour_scale == 2:
            band = (-((_frequency(self._grid) / _HALF_SIZE_BAND) ** 2)).exp()
            known = known * band.to(known.device)
        return self._inverse(names, _wiener(transfer, _SHARPER * self._damping) - known, 1)

    def forward_filter(self, names: tuple[str, str], scale: int, modes: int) -> Filter:
        """The camera itself. The PSF's further `modes` act on grey, and sum to a fourth plane."""
        kernels = self._twin.kernels(self._grid)
        if scale == 2:
            variation = self._twin.variation_kernels(self._grid)[: modes - 1]
            kernels = torch.cat([_half_size(kernels), variation])
        taps = [(plane, min(plane, 3)) for plane in range(len(kernels))]
        return Filter(names, kernels, taps, Box.frame(self._twin.shape).shrunk(scale).shape)

    def _inverse(self, names: tuple[str, str], responses: Tensor, scale: int) -> Filter:
        kernels = torch.fft.irfft2(responses, self._grid)
        if scale == 2:
            kernels = _half_size(kernels)
        frame, field, window = (
            box.shrunk(scale)
            for box in (Box.frame(self._twin.shape), self._twin.field, self._window)
        )
        top, _, left, _ = Extension(frame.shape, size_of(kernels)).margins
        shift = field.top - window.top - top, field.left - window.left - left
        return LearnedFilter(names, kernels.roll(shift, (1, 2)), window.shape, frame.shape)

    def _power_of(self, pictures: Tensor) -> Tensor:
        return _ring_mean(torch.fft.rfft2(pictures, self._grid).abs().square().mean(0), self._grid)


class LearnedFilter(Filter):
    """A filter of measurements, whose every frequency is trained with the network after it.

    A closed form knows nothing of the sensor's crop, or of that network. A bundle holds the sum.
    """

    step: Tensor

    def __init__(
        self, names: tuple[str, str], kernels: Tensor, window: Shape, measurement: Shape
    ) -> None:
        taps = [(plane, plane) for plane in range(len(kernels))]
        super().__init__(names, kernels, taps, window, measurement)
        usual = _ring_mean(super().responses().abs().square(), self.grid).sqrt()
        self.register_buffer("step", usual, persistent=False)
        self.change = nn.Parameter(torch.zeros(1 + len(kernels), *usual.shape, 2))

    def responses(self) -> Tensor:
        change = torch.view_as_complex(self.change.contiguous())
        change = _SHARED_PACE * change[:1] + _OWN_PACE * change[1:]
        return super().responses() + self.step * change


def tightest_grid(twin: Twin) -> Shape:
    """The smallest quick FFT size on which almost no light wraps round onto the sensor."""
    psf, field = twin.psf().detach().clamp(min=0).sum(0).cpu().numpy(), twin.field
    return (
        _tightest_side(psf.sum(1), field.top, field.height, twin.grid[0]),
        _tightest_side(psf.sum(0), field.left, field.width, twin.grid[1]),
    )


def _tightest_side(profile: Floats, start: int, length: int, most: int) -> int:
    side, light = len(profile), np.convolve(profile, np.ones(length))
    lands = np.arange(len(light)) + start - side // 2
    # A third more than the sensor leaves room to extend a measurement's edges.
    for size in range(2 * max(-(-2 * side // 3), length // 2), most, 2):
        wrapped = light[(lands % size < side) & (lands % size != lands)].sum()
        if size == cv2.getOptimalDFTSize(size) and wrapped <= _MAX_WRAPPED_LIGHT * light.sum():
            return size
    return most


def _half_size(kernels: Tensor) -> Tensor:
    """The same filters for pictures of half the size: the lower half of their frequencies."""
    height, width = (side // 2 for side in size_of(kernels))
    spectra = torch.fft.rfft2(kernels)[..., : width // 2 + 1]
    kept = torch.cat([spectra[..., : (height + 1) // 2, :], spectra[..., -(height // 2) :, :]], -2)
    result: Tensor = torch.fft.irfft2(kept, (height, width))
    return result


def _wiener(transfer: Tensor, damping: Tensor) -> Tensor:
    return transfer.conj() / (transfer.abs().square() + damping)


def _frequency(grid: Shape) -> Tensor:
    return torch.hypot(torch.fft.fftfreq(grid[0])[:, None], torch.fft.rfftfreq(grid[1]))


def _ring_mean(spectra: Tensor, grid: Shape) -> Tensor:
    """The mean of a stack of real spectra, at each distance from frequency zero."""
    ring = (_frequency(grid) * min(grid)).round().long().to(spectra.device)
    totals = torch.zeros(int(ring.max()) + 1, device=spectra.device)
    totals.index_add_(0, ring.flatten(), spectra.mean(0).flatten())
    return (totals / ring.flatten().bincount().clamp(min=1))[ring]
