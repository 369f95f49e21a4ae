"""How many bits about the scene each pixel of a measurement holds, as the ConvRML paper has it.

The information is the measurement's entropy less the noise's. The first is bounded by fitting a
Gaussian to patches of simulated measurements, and scoring it on patches of other scenes.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unlens.arrays import Floats
from unlens.cache import cached
from unlens.errors import InputError
from unlens.imaging.forward import Convolution
from unlens.imaging.psf import as_image
from unlens.imaging.read import read_photo
from unlens.imaging.resize import cover, resize
from unlens.imaging.scenes import draw_scene
from unlens.progress import Progress, ignore_progress
from unlens.threads import in_threads

FULL_SCALE_PHOTONS = 4096
READ_NOISE_PHOTONS = 5.0
MEASUREMENT_SIDE, PATCH_SIDE = 50, 32
FIT_PATCHES, HELD_OUT_PATCHES = 8000, 2000
SCENE_SIDE = 2 * MEASUREMENT_SIDE
DRAWN_SCENES, MIN_PHOTOS, MAX_PHOTOS = 250, 20, 1000
_MEASUREMENTS = 1000
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class GaussianModel:
    """Fitted to noiseless patches, one to a row.

    Noise is added to the covariance exactly and not drawn. So one fit serves every noise level,
    and the error of fitting half a million covariances to noise does not pass for information.
    """

    def __init__(self, fit: Floats, held_out: Floats) -> None:
        mean = fit.mean(axis=0, dtype=np.float64)
        centred = fit - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(fit))
        self._fitted = variances.clip(0)
        self._held_out = np.mean(((held_out - mean) @ axes) ** 2, axis=0)

    def bits(self, read_noise: float = READ_NOISE_PHOTONS, bit_depth: int | None = None) -> float:
        """Per pixel. Quantising counts as further Gaussian noise of the same variance."""
        step = FULL_SCALE_PHOTONS / 2**bit_depth if bit_depth else 0
        noise = read_noise**2 + step**2 / 12
        fitted, seen = self._fitted + noise, self._held_out + noise
        return float(np.mean(np.log(fitted / noise) + seen / fitted - 1) / (2 * np.log(2)))


def fit_camera(psf: Floats, scenes: Floats, progress: Progress = ignore_progress) -> GaussianModel:
    """The model of a grey PSF's measurements of square scenes that fill the frame's short side."""
    scale = SCENE_SIDE / min(psf.shape)
    rows, columns = (round(side * scale) for side in psf.shape)
    camera = Convolution(as_image(resize(psf, (rows, columns)), "PSF"))
    top, left = (rows - SCENE_SIDE) // 2, (columns - SCENE_SIDE) // 2
    middle = np.s_[top : top + SCENE_SIDE, left : left + SCENE_SIDE]

    # With few scenes, each is also shown turned and mirrored.
    poses = min(8, max(1, _MEASUREMENTS // len(scenes)))
    measurements = np.empty((len(scenes), poses, MEASUREMENT_SIDE, MEASUREMENT_SIDE), np.float32)
    frame = np.zeros((rows, columns), np.float32)
    for index, scene in enumerate(scenes):
        progress(index, len(scenes))
        for pose in range(poses):
            frame[middle] = np.rot90(scene if pose < 4 else scene.T, pose)
            measurements[index, pose] = resize(
                camera.plane(frame, 0)[middle], (MEASUREMENT_SIDE, MEASUREMENT_SIDE)
            )
    split = len(scenes) * FIT_PATCHES // (FIT_PATCHES + HELD_OUT_PATCHES)
    return GaussianModel(
        _patches(measurements[:split], FIT_PATCHES),
        _patches(measurements[split:], HELD_OUT_PATCHES),
    )


def drawn_scenes() -> Floats:
    def draw(count: int) -> Floats:
        rng, shape = np.random.default_rng(0), (SCENE_SIDE, SCENE_SIDE)
        return np.stack([_in_photons(draw_scene(shape, rng)) for _ in range(count)])

    # The first few stand for the way that all are drawn.
    key = str(DRAWN_SCENES).encode() + draw(3).tobytes()
    return cached(key, lambda: {"scenes": draw(DRAWN_SCENES)})["scenes"]


def photo_scenes(paths: Sequence[Path], progress: Progress = ignore_progress) -> Floats:
    """A shuffled sample, so that the held-out photos are not just those that sort last."""
    if len(paths) < MIN_PHOTOS:
        raise InputError(
            f"Estimating information needs at least {MIN_PHOTOS} photos, not {len(paths)}.",
            hint="Give a few hundred, or leave out --photos to use drawn scenes.",
        )
    chosen = np.random.default_rng(0).permutation(len(paths))[:MAX_PHOTOS]
    return np.stack([*in_threads(_photo_scene, [paths[index] for index in chosen], progress)])


def _photo_scene(path: Path) -> Floats:
    photo = read_photo(path, 2 * SCENE_SIDE).astype(np.float32)
    return _in_photons(cover(photo, (SCENE_SIDE, SCENE_SIDE)))


def _in_photons(scene: Floats) -> Floats:
    grey: Floats = scene @ _LUMA
    return grey * np.float32(FULL_SCALE_PHOTONS / max(grey.max(), 1e-6))


def _patches(measurements: Floats, count: int) -> Floats:
    measurements = measurements.reshape(-1, MEASUREMENT_SIDE, MEASUREMENT_SIDE)
    windows = sliding_window_view(measurements, (PATCH_SIDE, PATCH_SIDE), axis=(1, 2))
    top, left = np.random.default_rng(0).integers(windows.shape[1], size=(2, count))
    patches: Floats = windows[np.arange(count) % len(measurements), top, left]
    return patches.reshape(count, -1)
