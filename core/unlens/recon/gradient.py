"""Non-negative least squares by projected gradient descent, with or without momentum."""

from collections.abc import Callable
from math import prod, sqrt

import numpy as np

from unlens.arrays import Floats, Image
from unlens.imaging import fourier
from unlens.imaging.forward import Convolution
from unlens.progress import Progress, ignore_progress
from unlens.recon.iterative import Iterative

_PUBLISHED_STEP = 1.8


class GradientDescent(Iterative):
    """Plain descent, the slowest to converge."""

    STABLE_STEP = 2.0
    """The longest step that converges, as a multiple of 1 over the largest eigenvalue."""

    def __init__(
        self, psf: Image, iterations: int = 300, *, progress: Progress = ignore_progress
    ) -> None:
        super().__init__(psf, iterations, progress)
        self._camera = Convolution(psf)
        self._steps = [self._step(channel) for channel in range(3)]

    def _solve(self, measurement: Floats, channel: int, advance: Callable[[], None]) -> Floats:
        scene = self._descend(self._first_guess(channel), measurement, channel, advance)
        return scene / np.float32(self._psf_gain)  # the camera here passes all the light

    def _descend(
        self, scene: Floats, measurement: Floats, channel: int, advance: Callable[[], None]
    ) -> Floats:
        for _ in range(self.iterations):
            scene = np.maximum(scene + self._downhill(scene, measurement, channel), 0)
            advance()
        return scene

    def _downhill(self, scene: Floats, measurement: Floats, channel: int) -> Floats:
        residual = measurement - self._camera.plane(scene, channel)
        return self._steps[channel] * self._camera.plane(residual, channel, adjoint=True)

    def _first_guess(self, channel: int) -> Floats:
        """LenslessPiCam's: the PSF's middle level, for a camera with a unitary FFT."""
        psf = self._psf[..., channel]
        unit = self._psf_gain / sqrt(prod(fourier.padded_shape(self.shape)))
        return np.full(self.shape, unit * (psf.max() + psf.min()) / 2, np.float32)

    def _step(self, channel: int) -> float:
        """The published step counts on the sensor's crop losing light. A compact PSF loses
        none and would diverge, so the step is capped, by power iteration on the real camera."""
        probe = np.ones(self.shape, np.float32)
        for _ in range(4):
            probe /= np.linalg.norm(probe)
            probe = self._camera.plane(self._camera.plane(probe, channel), channel, adjoint=True)
        peak_power = float(fourier.power(self._camera.transfer[channel]).max())
        return min(_PUBLISHED_STEP / peak_power, self.STABLE_STEP / float(np.linalg.norm(probe)))


class Nesterov(GradientDescent):
    """Descent with a constant momentum."""

    STABLE_STEP = 1.25
    MOMENTUM = 0.9

    def _descend(
        self, scene: Floats, measurement: Floats, channel: int, advance: Callable[[], None]
    ) -> Floats:
        velocity = np.zeros_like(scene)
        for _ in range(self.iterations):
            downhill = self._downhill(scene, measurement, channel)
            velocity = self.MOMENTUM * velocity + downhill
            scene = np.maximum(scene + self.MOMENTUM * velocity + downhill, 0)
            advance()
        return scene


class FISTA(GradientDescent):
    """Descent with Beck and Teboulle's growing momentum."""

    STABLE_STEP = 1.25

    def _descend(
        self, scene: Floats, measurement: Floats, channel: int, advance: Callable[[], None]
    ) -> Floats:
        ahead, pace = scene, 1.0
        for _ in range(self.iterations):
            previous, previous_pace = scene, pace
            scene = np.maximum(ahead + self._downhill(ahead, measurement, channel), 0)
            pace = (1 + sqrt(1 + 4 * pace**2)) / 2
            ahead = scene + (previous_pace - 1) / pace * (scene - previous)
            advance()
        return ahead
