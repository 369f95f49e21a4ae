"""A real camera of which only the PSF is known: any scene, and the faults that cameras have."""

import copy

import torch
from torch import Tensor
from torch.nn import functional

from unlens.arrays import Shape
from unlens_models.camera.fit import SIDE_MULTIPLE
from unlens_models.camera.hidden import field_box
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.simulator import Exposures, Simulator, add_sensor_noise
from unlens_models.camera.twin import Twin
from unlens_models.tensors import Box, Dice, enlarge, level_of, size_of


class RoughSimulator(Simulator):
    """Each batch is taken by another camera that this PSF might have been measured on."""

    def __init__(self, psf: Tensor, photos: PhotoPool) -> None:
        self.visible, self._photos = Box.frame(size_of(psf)), photos
        field = field_box(torch.ones(size_of(psf), dtype=torch.bool)).rounded_up(SIDE_MULTIPLE)
        self.twin = Twin(psf, field, modes=3).to(psf.device).requires_grad_(False)
        self._actual = copy.deepcopy(self.twin)
        down, across = (
            (torch.arange(length, device=psf.device) + start + 0.5) / side - 0.5
            for start, length, side in zip(field[:2], field.shape, self.twin.shape, strict=True)
        )
        self._places = down[:, None], across

    def sample(self, count: int, dice: Dice) -> Exposures:
        # A picture that exactly fills the frame comes from a simulation, which has no falloff.
        whole_frame = dice.chance(0.12, count, 1, 1, 1)
        scene = self._scenes(whole_frame, dice)
        severity = dice.uniform(low=-0.25, high=1).clamp(min=0)
        self._miscalibrate(severity, dice)
        clean = self._actual(scene * self._falloff(severity * ~whole_frame, dice))
        gain = dice.uniform(count, 1, 1, 1, low=0.2, high=0.9) / (
            clean.amax((1, 2, 3), True) + 1e-6
        )
        # A small object is dim on the sensor, and no exposure that keeps it unclipped changes that.
        gain = torch.minimum(gain, 1.3 / (scene.amax((1, 2, 3), True) + 1e-6))
        exposed = gain * clean * self._shading(count, severity, dice)
        exposed = exposed + 0.015 * severity * dice.normal(count, 1, 1, 1) * level_of(exposed)
        # The photon count follows the capture's own peak, as it would with automatic exposure.
        peak = exposed.amax((1, 2, 3), True) * dice.uniform(count, 1, 1, 1, low=1.1, high=4) + 1e-6
        return Exposures(peak * add_sensor_noise(exposed / peak, dice), gain * scene)

    def _scenes(self, whole_frame: Tensor, dice: Dice) -> Tensor:
        """A screen or an object of any size and place, mostly against the dark."""
        field, each, count = self.twin.field, whole_frame.shape, len(whole_frame)
        size = 0.66 - 0.58 * dice.uniform(*each) ** 1.3
        inside = torch.ones(each, device=dice.device)
        for axis in self._places:
            half = torch.where(whole_frame, 0.5, size * dice.uniform(*each, low=0.7, high=1.15))
            centre = 0.07 * dice.normal(*each) * ~whole_frame
            inside = inside * ((half - (axis - centre).abs()) * 200 + 0.5).clamp(0, 1)
        blobs = dice.smooth(count, 1, field.shape, 7) + 0.4 * dice.smooth(count, 1, field.shape, 24)
        inside = inside * torch.where(dice.chance(0.25, *each), (15 * blobs).clamp(0, 1), 1)
        gamma = dice.uniform(*each, low=1, high=2.3)
        subject, room = (self._photos.sample(count, field.shape, dice) ** gamma for _ in range(2))
        room = room * dice.uniform(*each) ** 3 * dice.chance(0.35, *each)
        return room.lerp(subject, inside)

    def _falloff(self, severity: Tensor, dice: Dice) -> Tensor:
        """Pixels take less of the light that comes at a slant, which a PSF does not show."""
        each, (v, u) = severity.shape, self._places
        aspect = self.twin.shape[0] / self.twin.shape[1]
        slant = (aspect * (v + 0.08 * dice.normal(*each))) ** 2 + (
            u + 0.05 * dice.normal(*each)
        ) ** 2
        return (-severity * dice.uniform(*each, high=7) * slant).exp()

    def _miscalibrate(self, severity: Tensor, dice: Dice) -> None:
        """The source was at another depth and badly exposed, and the aperture is off the mask."""
        measured = self.twin.measured_psf
        zoom = (1 + 0.01 * severity * dice.normal()) * torch.eye(2, 3, device=dice.device)
        grid = functional.affine_grid(zoom[None], [1, *measured.shape], align_corners=False)
        psf = functional.grid_sample(measured[None], grid, "bicubic", align_corners=False)[0]
        psf = psf.clamp(min=0) ** (1 + 0.08 * severity * dice.normal())
        psf = psf * (1 + 0.08 * severity * dice.smooth(1, 1, size_of(psf), 10)[0])
        psf = psf / psf.sum((1, 2), True)
        psf = psf.lerp(_blurred(psf, 2), severity * dice.uniform(low=-0.5, high=0.5))
        psf = psf.lerp(_blurred(psf, 24), severity * dice.uniform(low=-0.1, high=0.15))
        self._actual.psf_change.copy_((psf - measured) / self.twin.psf_step)

        # Towards the edge of the field, the PSF's outline slides against its fine pattern.
        outline = 4 * functional.avg_pool2d(_blurred(measured, 6), 2).mean(0)
        down, across = torch.gradient(outline)
        height, width = size_of(outline)
        slopes = torch.stack([across * width, down * height])
        slide = 0.03 * severity * (dice.normal() + 0.5 * dice.normal(2, 1, 1)).clamp(-2, 2)
        self._actual.variation.copy_(slide * slopes / self.twin.variation_step())

    def _shading(self, count: int, severity: Tensor, dice: Dice) -> Tensor:
        shape = self.twin.shape
        v, u = (torch.linspace(-1, 1, side, device=dice.device) for side in shape)
        falloff = 0.12 * dice.uniform(count, 1, 1, 1) * (v[:, None] ** 2 + u**2)
        uneven = 0.015 * dice.smooth(count, 1, shape, 5) + 0.005 * dice.smooth(count, 3, shape, 3)
        grain = 0.004 * dice.uniform(count, 1, 1, 1) * dice.normal(count, 3, *shape)
        return (severity * (uneven + grain - falloff)).exp()


def _blurred(psf: Tensor, pixels: int) -> Tensor:
    coarse: Shape = max(psf.shape[1] // pixels, 1), max(psf.shape[2] // pixels, 1)
    return enlarge(functional.adaptive_avg_pool2d(psf, coarse), size_of(psf))
