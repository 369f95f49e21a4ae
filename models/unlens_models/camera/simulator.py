"""Fresh training pairs at every step, from photos sent through a twin."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from unlens_models.camera.fit import SIDE_MULTIPLE, FittedCamera
from unlens_models.camera.photos import PhotoPool
from unlens_models.camera.twin import Twin
from unlens_models.data import PairStore
from unlens_models.tensors import Box, Dice, from_cosines, level_of, reframe, size_of, to_cosines

_PAIRS_WORTH_A_TWIN = 800
"""With this many pairs, half of the training is on real ones."""


class Exposures(NamedTuple):
    """Measurements, and the scenes in the twin's field that caused them."""

    measurement: Tensor
    scene: Tensor


class Simulator(ABC):
    twin: Twin
    visible: Box

    @abstractmethod
    def sample(self, count: int, dice: Dice) -> Exposures: ...


class FittedSimulator(Simulator):
    """Imitates a rig: its scenes' place and tone, and whatever its twin cannot explain."""

    def __init__(
        self, camera: FittedCamera, photos: PhotoPool, more: PairStore | None = None
    ) -> None:
        """`more` holds any pairs beyond those that the camera was fitted to."""
        self.twin, self.visible = camera.twin.requires_grad_(False), camera.visible
        self._camera, self._photos, self._more = camera, photos, more
        pairs = len(camera.targets) + len(more or ())
        self.real_share = pairs / (pairs + _PAIRS_WORTH_A_TWIN)
        self._lighting = _median_blur(camera.scenes.mean(0))
        self._gamma, self._photo_mean = self._match_tone()
        predicted = camera.predictions()
        seen, expected = (
            each.mean((2, 3), keepdim=True) for each in (camera.measurements, predicted)
        )
        self._floor = 0.03 * float(seen.mean())
        self._gain_errors = (seen + self._floor) / (expected + self._floor)
        residuals = camera.measurements - predicted * self._gain_errors
        self._residuals = to_cosines(residuals / self._noise_scale(predicted))

    def sample(self, count: int, dice: Dice) -> Exposures:
        measurement, scene = self._simulate(count, dice)
        # Real pairs are few, so most come blended with a simulated one. Light adds linearly.
        real = self._real(count, dice)
        share = dice.uniform(count, 1, 1, 1, low=0.3, high=1.1).clamp(max=1)
        share = share * dice.chance(self.real_share, count, 1, 1, 1)
        return Exposures(measurement.lerp(real.measurement, share), scene.lerp(real.scene, share))

    @torch.no_grad()
    def _real(self, count: int, dice: Dice) -> Exposures:
        camera = self._camera
        if self._more and dice.chance(len(self._more) / (len(self._more) + len(camera.targets))):
            measurements, targets = self._more.take(dice.choose(len(self._more), count))
            return Exposures(measurements, camera.hidden(self.twin, targets))
        index = dice.choose(len(camera.targets), count)
        return Exposures(camera.measurements[index], camera.scenes[index])

    def _simulate(self, count: int, dice: Dice) -> Exposures:
        photos = self._photos.sample(count, self.twin.field.shape, dice)
        gamma = self._gamma * (0.25 * dice.normal(count, 1, 1, 1)).exp()
        gain = dice.uniform(count, 1, 1, 1, low=0.75, high=1.25) / self._photo_mean
        scene = photos**gamma * gain * self._lighting
        clean = self.twin(scene * (1 + 0.015 * dice.smooth(count, 1, size_of(scene))))
        clean = clean * self._gain_errors[dice.choose(len(self._gain_errors), count)]
        return Exposures(clean + self._noise(count, dice) * self._noise_scale(clean), scene)

    def _noise(self, count: int, dice: Dice) -> Tensor:
        """A mirrored real residual, plus one whose cosines have random signs. Both keep the real
        spectrum and colour, and the sum never repeats."""
        height, width = self.twin.shape
        mirrored, scrambled = (
            self._residuals[dice.choose(len(self._residuals), count)] for _ in "ab"
        )
        rows, columns = (torch.arange(side, device=dice.device) % 2 for side in (height, width))
        mirrored = mirrored * dice.signs(count, 1, 1, 1) ** rows[:, None]
        mirrored = mirrored * dice.signs(count, 1, 1, 1) ** columns * dice.signs(count, 1, 1, 1)
        both = mirrored + scrambled * dice.signs(count, 1, height, width)
        return from_cosines(both) * dice.uniform(count, 1, 1, 1, low=0.55, high=0.85)

    def _noise_scale(self, clean: Tensor) -> Tensor:
        """Shot noise grows as the root of the light, and model error a little faster."""
        return (clean.clamp(min=0) + self._floor).sqrt() * (level_of(clean) + self._floor) ** 0.2

    def _match_tone(self) -> tuple[float, float]:
        """The gamma that gives the photos the real scenes' contrast, and their mean level then."""
        bright = self._lighting.mean(0) > 0.5 * self._lighting.mean(0).quantile(0.9)
        real = (self._camera.scenes / self._lighting.clamp(min=1e-6))[..., bright]
        photos = self._photos.sample(256, (32, 32), Dice(0, real.device))
        contrast = _contrast(real)
        gamma = min(
            (0.6 + 0.1 * step for step in range(30)),
            key=lambda g: abs(_contrast(photos**g) - contrast),
        )
        return gamma, float((photos**gamma).mean())


class IdealSimulator(Simulator):
    """A camera that is exactly its PSF, before a screen that fills its frame."""

    def __init__(self, psf: Tensor, photos: PhotoPool) -> None:
        self.visible, self._photos = Box.frame(size_of(psf)), photos
        self.twin = Twin(psf, self.visible.rounded_up(SIDE_MULTIPLE)).to(psf.device)
        self.twin.requires_grad_(False)

    def sample(self, count: int, dice: Dice) -> Exposures:
        photos = self._photos.sample(count, self.visible.shape, dice)
        photos = photos ** dice.uniform(count, 1, 1, 1, low=0.7, high=2.2)
        photos = photos * dice.uniform(count, 1, 1, 1, low=0.6, high=1.3)
        scene = reframe(photos, self.visible, self.twin.field)
        return Exposures(add_sensor_noise(self.twin(scene), dice), scene)


def add_sensor_noise(clean: Tensor, dice: Dice) -> Tensor:
    """Shot and read noise, of a sensor whose binned pixels hold 10,000 to 300,000 electrons."""
    well = 10 ** dice.uniform(len(clean), 1, 1, 1, low=4, high=5.5)
    return clean + ((clean.clamp(min=0) + 0.001) / well).sqrt() * dice.normal(*clean.shape)


def vary_lighting(exposures: Exposures, dice: Dice) -> Exposures:
    """A booth has other light than a training rig: another exposure, and stray light."""
    measurement, scene = exposures
    count = len(scene)
    stops = dice.uniform(count, 1, 1, 1, low=-4, high=2) * dice.chance(0.15, count, 1, 1, 1)
    gain = torch.minimum(2**stops, (1 / measurement.amax((1, 2, 3), keepdim=True)).clamp(min=1))
    stray = dice.uniform(count, 1, 1, 1, high=0.6).square() * dice.chance(0.12, count, 1, 1, 1)
    stray = stray * (1 + 0.15 * dice.normal(count, 3, 1, 1)) * level_of(measurement)
    measurement = gain * (
        measurement + stray * (1 + 0.1 * dice.smooth(count, 1, size_of(measurement), 2))
    )
    # Fewer photons are noisier than the scaled noise of many.
    extra_noise = add_sensor_noise(measurement, dice) - measurement
    return Exposures(measurement + extra_noise * (1 - gain).clamp(min=0).sqrt(), gain * scene)


def _contrast(pictures: Tensor) -> float:
    return float(pictures.std() / pictures.mean())


def _median_blur(picture: Tensor, side: int = 7) -> Tensor:
    """Removes what is left of the photos from their mean, and keeps the monitor's edges."""
    padded = functional.pad(picture, (side // 2,) * 4, "replicate")
    return padded.unfold(1, side, 1).unfold(2, side, 1).flatten(3).median(dim=3).values
