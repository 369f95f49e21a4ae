"""The twin: a forward model with enough freedom to imitate one real camera.

A scene is the light in a `field`, which may reach past the frame, in units where 1 is the
target's full scale. The twin says what the lensless camera records of it, and what target
belongs to it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlens.arrays import Shape
from unlens.recon.extension import Extension
from unlens_models.tensors import Box, enlarge, halved, reframe, size_of

_SMOOTH_CELLS = 9, 14


class Twin(nn.Module):
    """The PSF changes over the field, above all because the aperture is not in the mask's plane.
    So it is a sum of `modes` PSFs, each weighted by a polynomial of the scene's position.
    """

    measured_psf: Tensor
    psf_step: Tensor
    polynomials: Tensor

    def __init__(self, psf: Tensor, field: Box, modes: int = 1, *, saturates: bool = False) -> None:
        """A target from a real camera `saturates`. With no such camera, the scene is the target."""
        super().__init__()
        self.saturates = saturates
        self.shape, self.field, self.modes = size_of(psf), field, modes
        usual = Extension(self.shape).grid
        self.grid: Shape = max(usual[0], field.height), max(usual[1], field.width)
        self.register_buffer("measured_psf", psf)
        # Bright spots need large steps, and the dark parts between them fine ones.
        nearby_peak = functional.max_pool2d(psf, 3, stride=1, padding=1)
        self.register_buffer("psf_step", 2 * psf.mean() + nearby_peak / 3)
        self.register_buffer("polynomials", _polynomials(halved(field.shape))[:modes])
        # Each parameter is a change from the ideal camera, scaled so that 0.01 is a small step.
        self.psf_change = nn.Parameter(torch.zeros_like(psf))
        self.variation = nn.Parameter(torch.zeros(modes - 1, *halved(self.shape)))
        self.flat_field = nn.Parameter(torch.zeros(self.shape))
        self.colour_change = nn.Parameter(torch.zeros(3, 3))
        self.scene_shading = nn.Parameter(torch.zeros(3, *_SMOOTH_CELLS))
        self.sensor_shading = nn.Parameter(torch.zeros(3, *_SMOOTH_CELLS))
        self.stray_light = nn.Parameter(torch.zeros(3, *_SMOOTH_CELLS))
        self.log_brightness = nn.Parameter(torch.zeros(3, 1, 1))
        self.log_gamma = nn.Parameter(torch.zeros(()))
        self.shoulder = nn.Parameter(torch.zeros(()))

    def forward(self, scene: Tensor) -> Tensor:
        scene = (self.colour() @ scene.flatten(2)).view(scene.shape) * self.shading()
        seen: Tensor = torch.fft.rfft2(self.kernels(self.grid)) * torch.fft.rfft2(scene, self.grid)
        seen = torch.fft.irfft2(seen, self.grid)[..., : self.shape[0], : self.shape[1]]
        if self.modes > 1:
            seen = seen + self._variation(functional.avg_pool2d(scene, 2))
        return (seen + 0.2 * enlarge(self.stray_light, self.shape)) * self.sensor_gain()

    def _variation(self, scene: Tensor) -> Tensor:
        """At half size, which costs a quarter and loses only the finest detail of a small term."""
        height, width = (-(-side // 2) for side in self.shape)
        grid = size_of(kernels := self.variation_kernels(self.grid))
        total = sum(
            torch.fft.rfft2(scene * polynomial, grid) * response
            for polynomial, response in zip(
                self.polynomials[1:], torch.fft.rfft2(kernels), strict=True
            )
        )
        change = enlarge(
            torch.fft.irfft2(total, grid)[..., :height, :width], (2 * height, 2 * width)
        )
        return change[..., : self.shape[0], : self.shape[1]]

    def colour(self) -> Tensor:
        return torch.eye(3, device=self.colour_change.device) + self.colour_change

    def shading(self) -> Tensor:
        return enlarge(self.scene_shading, self.field.shape).exp()

    def sensor_gain(self) -> Tensor:
        shading = enlarge(self.sensor_shading, self.shape) + self.log_brightness
        return shading.exp() * (1 + 0.02 * self.flat_field)

    def psf(self) -> Tensor:
        """In the middle of the field."""
        return self.measured_psf + self.psf_step * self.psf_change

    def kernels(self, grid: Shape) -> Tensor:
        """The PSF, placed to take the field from the grid's corner to the sensor at the corner."""
        return self._placed(self.psf(), grid, scale=1)

    def variation_kernels(self, grid: Shape) -> Tensor:
        """The same for the other modes, which are grey and at half size."""
        return self._placed(self.variation_step() * self.variation, grid, scale=2)

    def variation_step(self) -> Tensor:
        return 2 * functional.avg_pool2d(self.psf_step, 2).mean(0)

    def _placed(self, psfs: Tensor, grid: Shape, scale: int) -> Tensor:
        grid = grid[0] // scale, grid[1] // scale
        shift = self.field.top - self.shape[0] // 2, self.field.left - self.shape[1] // 2
        on_grid = reframe(psfs, Box.frame(size_of(psfs)), Box.frame(grid))
        return on_grid.roll((shift[0] // scale, shift[1] // scale), (-2, -1))

    def gamma(self) -> Tensor:
        return self.log_gamma.exp()

    def target_of(self, scene: Tensor) -> Tensor:
        """Highlights roll off gently, as they do when some of a pixel's subpixels clip."""
        if not self.saturates:
            return scene
        tone, width = scene.clamp(min=0) ** (1 / self.gamma()), self._shoulder_width()
        tone = torch.minimum(tone, 1 + width)
        return tone - functional.relu(tone - (1 - width)).square() / (4 * width)

    def light_of(self, target: Tensor) -> Tensor:
        """The inverse of `target_of`: the least light that gives this target."""
        if not self.saturates:
            return target
        target, width = target.clamp(1e-6, 1), self._shoulder_width()
        rolled_off = 1 + width - 2 * width.sqrt() * (1 - target).sqrt()
        light: Tensor = torch.where(target > 1 - width, rolled_off, target) ** self.gamma()
        return light

    def _shoulder_width(self) -> Tensor:
        return self.shoulder.clamp(0, 0.5) + 1e-3


def _polynomials(shape: Shape) -> Tensor:
    """Nearly orthogonal over the field, so that the first few are a fair model on their own."""
    v, u = torch.meshgrid(*(torch.linspace(-1, 1, side) for side in shape), indexing="ij")
    return torch.stack(
        [u**0, u, v, u**2 - 1 / 3, v**2 - 1 / 3, u * v, u**3 - 0.6 * u, v**3 - 0.6 * v]
    )
