"""Refocusing one capture, with PSFs measured at several distances."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Shape, describe, shape_of
from unlens.errors import InputError
from unlens.imaging.psf import as_psf, psf_at
from unlens.imaging.resize import fit_within, resize, same_frame
from unlens.optics.mask import Doubles

MAX_ZOOM = 0.16
"""The greatest change of size that is looked for between neighbouring PSFs."""
_MATCHING_PIXELS = 160_000


class FocalStack:
    """One camera's PSFs, in order of distance. Position 0 is the first and 1.5 lies between two."""

    def __init__(self, psfs: Sequence[Image], shape: Shape | None = None) -> None:
        """`shape` is that of the captures, if it is not the first PSF's."""
        if len(psfs) < 2:
            raise InputError(
                f"Refocusing needs PSFs at two or more distances, not {len(psfs)}.",
                hint="Capture the point source at several distances along the camera's axis.",
            )
        for psf in psfs:
            if not same_frame(shape_of(psf), shape_of(psfs[0])):
                raise InputError(
                    f"The PSFs are of different frames: {describe(shape_of(psfs[0]))} and "
                    f"{describe(shape_of(psf))}."
                )
        self.shape = shape or shape_of(psfs[0])
        self._psfs = [psf_at(as_psf(psf), self.shape) for psf in psfs]
        self._zooms: dict[int, Doubles] = {}

    def __len__(self) -> int:
        return len(self._psfs)

    def psf(self, position: float) -> Image:
        """Distance mostly magnifies a PSF, so the two neighbours are zoomed to meet, then mixed."""
        if not 0 <= position <= len(self) - 1:
            raise InputError(f"The focus runs from 0 to {len(self) - 1}, not to {position:g}.")
        index, part = int(position), position % 1
        if not part:
            return self._psfs[index]
        near, far = self._psfs[index : index + 2]
        if index not in self._zooms:
            self._zooms[index] = _zoom_between(near, far)
        zoom = self._zooms[index]
        partway = (1 - part) * np.eye(3) + part * zoom
        mixed = (1 - part) * _warp(near, partway) + part * _warp(far, partway @ np.linalg.inv(zoom))
        return as_psf(mixed.clip(0))


def all_in_focus(pictures: Sequence[Image]) -> tuple[Image, Floats]:
    """Each region from the picture that is sharpest there, and that picture's position."""
    window = max(2.0, math.sqrt(pictures[0][..., 0].size) / 75)
    detail = np.stack([_detail(picture, window) for picture in pictures])
    weights = (detail / np.maximum(detail.max(axis=0), 1e-30)) ** 4 + np.float32(1e-12)
    weights /= weights.sum(axis=0)
    merged = np.zeros_like(pictures[0])
    for weight, picture in zip(weights, pictures, strict=True):
        merged += weight[..., None] * picture
    return merged, np.tensordot(np.arange(len(pictures), dtype=np.float32), weights, 1)


def _detail(picture: Image, window: float) -> Floats:
    grey = cv2.GaussianBlur(picture.mean(axis=2), (0, 0), 0.7)
    energy: Floats = cv2.GaussianBlur(cv2.Laplacian(grey, -1) ** 2, (0, 0), window)
    return energy


def _zoom_between(near: Image, far: Image) -> Doubles:
    """The magnification and shift that best lay one PSF on the other, as a 3×3 matrix."""
    shape = fit_within(shape_of(near), _MATCHING_PIXELS)
    source, target = (_ridges(resize(psf.mean(axis=2), shape)) for psf in (near, far))
    grid = cv2.getOptimalDFTSize(shape[0]), cv2.getOptimalDFTSize(shape[1])
    wanted = np.fft.rfft2(target, grid)

    def match(scale: float) -> tuple[float, float, Doubles]:
        zoomed = _warp(source, _about_centre(shape, scale))
        scores = np.fft.irfft2(wanted * np.fft.rfft2(zoomed, grid).conj(), grid)
        return float(scores.max()) / max(cv2.norm(zoomed), 1e-30), scale, np.fft.fftshift(scores)

    best, step = 1.0, 3 / max(shape)
    for reach, spacing in ((MAX_ZOOM, step), (step, step / 8)):
        scales = best + spacing * np.arange(-int(reach / spacing), int(reach / spacing) + 1)
        _, best, scores = max(map(match, scales), key=lambda found: found[0])
    zoom = _about_centre(shape_of(near), best)
    zoom[:2, 2] += (_peak_offset(scores) * near.shape[:2] / shape)[::-1]
    return zoom


def _ridges(psf: Floats) -> Floats:
    """The fine structure alone. The root keeps one bright spot from deciding the match."""
    root = np.sqrt(psf)
    ridges: Floats = cv2.GaussianBlur(root, (0, 0), 1) - cv2.GaussianBlur(root, (0, 0), 4)
    return ridges


def _peak_offset(scores: Doubles) -> Doubles:
    """Rows and columns from the middle to the top of a parabola through the highest score."""
    row, column = map(int, np.unravel_index(scores.argmax(), scores.shape))
    offsets = []
    for line, at in ((scores[:, column], row), (scores[row], column)):
        before, top, after = line.take([at - 1, at, at + 1], mode="wrap")
        offsets.append(
            at - len(line) // 2 + (after - before) / (4 * top - 2 * (before + after) or 1)
        )
    return np.array(offsets)


def _about_centre(shape: Shape, scale: float) -> Doubles:
    y, x = ((side - 1) / 2 * (1 - scale) for side in shape)
    return np.array([[scale, 0, x], [0, scale, y], [0, 0, 1]])


def _warp(image: Floats, matrix: Doubles) -> Floats:
    warped: Floats = cv2.warpAffine(image, matrix[:2], image.shape[1::-1], flags=cv2.INTER_CUBIC)
    return warped
