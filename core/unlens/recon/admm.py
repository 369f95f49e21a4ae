"""ADMM with total variation and non-negativity."""

from collections.abc import Callable
from math import prod

import cv2
import numpy as np

from unlens.arrays import Floats, Image
from unlens.errors import InputError
from unlens.imaging import fourier
from unlens.progress import Progress, ignore_progress
from unlens.recon.iterative import Iterative

DEFAULT_TAU = 1e-4


class ADMM(Iterative):
    """Minimises ½‖crop(Hx) − y‖² + tau·‖∇x‖₁ over x ≥ 0, on a grid of twice the sensor's size.

    `mu1`, `mu2` and `mu3` weigh the splittings of the data, the gradient and the sign.

    The textbook form keeps a split variable and a multiplier for each. Eliminating the split
    variables gives the same iterates from one running sum each, updated from 2·x − x_previous,
    and the data's sum is zero beyond the sensor. That spares most passes over the grid.
    """

    def __init__(
        self,
        psf: Image,
        iterations: int = 100,
        *,
        mu1: float = 1e-6,
        mu2: float = 1e-5,
        mu3: float = 4e-5,
        tau: float = DEFAULT_TAU,
        progress: Progress = ignore_progress,
    ) -> None:
        super().__init__(psf, iterations, progress)
        if not (min(mu1, mu2, mu3) > 0 and tau >= 0):
            raise InputError("mu1, mu2 and mu3 must be positive, and tau must not be negative.")
        self._mu1, self._mu2, self._mu3, self._threshold = mu1, mu2, mu3, tau / mu2
        self._grid = fourier.padded_shape(self.shape)
        self._transfer = [fourier.transfer_function(p, self._grid) for p in cv2.split(self._psf)]
        laplacian = sum(4 * np.sin(np.pi * f) ** 2 for f in fourier.frequencies(self._grid))
        inverses = [
            mu2 / prod(self._grid) / (mu1 * fourier.power(transfer) + mu2 * laplacian + mu3)
            for transfer in self._transfer
        ]
        # What the misfit and the priors' pull each change in the scene's spectrum.
        self._by_misfit = list(map(np.multiply, map(fourier.conjugate, self._transfer), inverses))
        self._by_pull = [-inverse for inverse in inverses]

    def _solve(self, measurement: Floats, channel: int, advance: Callable[[], None]) -> Floats:
        height, width = self.shape
        # `scene` and `ahead` are spectra. The running sums are pictures, in units of mu2.
        scene, ahead, misfit, negative, down, across, work = _aligned_zeros((7, *self._grid))
        on_sensor = misfit[:height, :width]
        keep = 1 / (1 + self._mu1)
        for _ in range(self.iterations):
            fourier.multiply(ahead, self._transfer[channel], out=work)
            seen = fourier.plane_from(work, height, work, divided=True)[:height, :width]
            error = cv2.subtract(measurement, seen)
            cv2.addWeighted(on_sensor, keep, error, keep * self._mu1 / self._mu2, 0, on_sensor)
            change = fourier.spectrum(misfit, height, out=work)
            fourier.multiply(change, self._by_misfit[channel], out=change)

            picture = fourier.plane_from(ahead, out=ahead, divided=True)
            cv2.scaleAdd(picture, self._mu3 / self._mu2, negative, negative)
            cv2.threshold(negative, 0, 0, cv2.THRESH_TRUNC, negative)
            for edges, axis in ((down, 0), (across, 1)):
                edges -= picture
                _add_rolled(edges, picture, 1, axis)
                edges.clip(-self._threshold, self._threshold, out=edges)
            pull = np.subtract(negative, across, out=picture)
            _add_rolled(pull, across, -1, axis=1)
            pull -= down
            _add_rolled(pull, down, -1, axis=0)

            cv2.accumulateProduct(fourier.spectrum(pull, out=pull), self._by_pull[channel], change)
            scene += change
            np.add(scene, change, out=ahead)
            advance()
        return fourier.plane_from(scene, height, divided=True)[:height, :width]


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Starting on a cache line makes every pass about a tenth quicker."""
    spare = np.zeros(prod(shape) + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: prod(shape)].reshape(shape)


def _add_rolled(total: Floats, plane: Floats, shift: int, axis: int) -> None:
    """`total += np.roll(plane, shift, axis)` for a shift of 1 or -1, in one straight pass."""
    into, source = (0, -1) if shift > 0 else (-1, 0)
    wrapped = total.take(into, axis) + plane.take(source, axis)
    step = plane.shape[1] if axis == 0 else 1
    if shift > 0:
        total.ravel()[step:] += plane.ravel()[:-step]
    else:
        total.ravel()[:-step] += plane.ravel()[step:]
    total.swapaxes(0, axis)[into] = wrapped
