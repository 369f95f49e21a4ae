"""The unrolled solvers, written once for NumPy, which runs a bundle, and torch, which trains it.

`xp` is either module. Pictures are … × channels × height × width. Unlike the methods in
`unlens.recon`, every step has settings of its own, and nothing is normalised.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from unlens.arrays import Floats, Shape
from unlens.imaging.fourier import padded_shape

Array = Any


def kernel_of(psf: Floats, origin: Shape) -> Floats:
    """PSF planes on a grid where nothing wraps. `origin` is the pixel that means no shift."""
    _, height, width = psf.shape
    kernel = np.zeros((len(psf), *padded_shape((height, width))), np.float32)
    kernel[:, :height, :width] = psf
    return np.roll(kernel, (-origin[0], -origin[1]), (1, 2))


def admm(
    xp: Any,
    kernel: Array,
    measurement: Array,
    penalties: Iterable[Any],
    denoise: Callable[[Array], Array] | None = None,
) -> Array:
    """A step for each (mu1, mu2, mu3, tau). `denoise` replaces the priors: plug-and-play."""
    grid = tuple(kernel.shape[-2:])
    rows, columns = (
        slice((size - side) // 2, (size + side) // 2)
        for size, side in zip(grid, measurement.shape[-2:], strict=True)
    )
    zero = xp.zeros_like(kernel + measurement[..., :1, :1])
    seen, sensor, stencil = xp.zeros_like(zero), xp.zeros_like(kernel[0]), xp.zeros_like(kernel[0])
    seen[..., rows, columns], sensor[rows, columns], stencil[0, 0] = measurement, 1, 1
    roughness = abs(xp.fft.rfft2(_differences_adjoint(xp, _differences(xp, stencil))))
    transfer = xp.fft.rfft2(kernel)
    power, adjoint = abs(transfer) ** 2, transfer.conj()

    scene = blurred = data_dual = sign_dual = zero
    slopes = slope_duals = [zero, zero]
    for mu1, mu2, mu3, tau in penalties:
        unseen = (data_dual + mu1 * blurred + seen) / (sensor + mu1)
        data_pull = mu1 * unseen - data_dual
        if denoise:
            pull = mu2 * denoise(scene)
        else:
            sign_pull = (mu3 * scene + sign_dual).clip(min=0) - sign_dual
            # Soft thresholding takes away what clipping keeps.
            slope_pulls = [
                mu2 * slope - (mu2 * slope + dual).clip(-tau, tau)
                for slope, dual in zip(slopes, slope_duals, strict=True)
            ]
            pull = sign_pull + _differences_adjoint(xp, slope_pulls)
        spectrum = xp.fft.rfft2(pull) + adjoint * xp.fft.rfft2(data_pull)
        spectrum = spectrum * (1 / (mu1 * power + mu2 * roughness + mu3))
        scene, blurred = xp.fft.irfft2(spectrum, grid), xp.fft.irfft2(spectrum * transfer, grid)
        data_dual = mu1 * blurred - data_pull
        if not denoise:
            sign_dual, slopes = mu3 * scene - sign_pull, _differences(xp, scene)
            slope_duals = [mu2 * s - p for s, p in zip(slopes, slope_pulls, strict=True)]
    return scene[..., rows, columns].clip(min=0)


def _differences(xp: Any, picture: Array) -> list[Array]:
    return [xp.roll(picture, 1, axis) - picture for axis in (-2, -1)]


def _differences_adjoint(xp: Any, slopes: list[Array]) -> Array:
    down, across = slopes
    return xp.roll(down, -1, -2) - down + xp.roll(across, -1, -1) - across


def fista(xp: Any, kernel: Array, measurement: Array, step_sizes: Array, paces: Array) -> Array:
    """`step_sizes` is steps × channels. `paces` is Beck and Teboulle's t, one longer."""
    grid, (height, width) = tuple(kernel.shape[-2:]), measurement.shape[-2:]
    transfer = xp.fft.rfft2(kernel) / (grid[0] * grid[1]) ** 0.5

    def filtered(picture: Array, response: Array) -> Array:
        return xp.fft.irfft2(xp.fft.rfft2(picture, grid) * response, grid)[..., :height, :width]

    middle_level = xp.amax(kernel, (-2, -1))[:, None, None] / 2
    scene = ahead = xp.zeros_like(measurement) + middle_level
    for size, pace, next_pace in zip(step_sizes, paces[:-1], paces[1:], strict=True):
        uphill = filtered(filtered(ahead, transfer) - measurement, transfer.conj())
        previous, scene = scene, (ahead - size[:, None, None] * uphill).clip(min=0)
        ahead = scene + (pace - 1) / next_pace * (scene - previous)
    return ahead.clip(min=0)
