"""Reading a point spread function (PSF), and refusing one that cannot work."""

from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Floats, Image, Shape, describe, shape_of
from unlens.errors import InputError, naming
from unlens.formats import parse
from unlens.frame import Frame
from unlens.imaging.decode import read_bytes
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.raw import develop
from unlens.imaging.read import decode_frame
from unlens.imaging.resize import downsampled, resize, same_frame

MAX_CLIPPED_PIXELS = 0.05
MAX_CLIPPED_LIGHT = 0.5
_BACKGROUND_BLOCKS, _NOISE_CELL = 12, 8
_DIPS_IN_TWO_SIGMAS = 5
"""On average, pure noise dips 0.4 of its standard deviation below its mean."""


def read_psf(path: str | PathLike[str], **settings: Any) -> Image:
    """Read a PSF, less its background, with each channel summing to 1.

    It takes the keywords of `read_image`, but finds its own black level and needs no bit depth.
    """
    with naming(path):
        return decode_psf(read_bytes(Path(path)), **settings)


def decode_psf(data: bytes, **settings: Any) -> Image:
    """`read_psf` for a file's contents."""
    given = parse(PixelSettings, settings)
    frame = decode_frame(data, PixelSettings(bayer=given.bayer, channels=given.channels))
    return develop_psf(frame, given.downsample or 1)


def develop_psf(frame: Frame, downsample: int = 1) -> Image:
    _refuse_saturated(frame.pixels)
    if frame.pixels.dtype.kind != "f":
        _refuse_dark_frame(frame)
    shape = downsampled(shape_of(frame.pixels), downsample)
    return remove_background(develop(frame, shape))


def remove_background(capture: Image) -> Image:
    step = max(min(shape_of(capture)) // 256, 1)
    psf = resize(_floor(capture[::step, ::step]), shape_of(capture))
    np.subtract(capture, psf, out=psf)
    sums = _channel_sums(np.maximum(psf, 0, out=psf))
    if not sums.max() > 0:
        raise _blank()
    # A laser lights one channel only; the others then take its pattern.
    for unlit in np.flatnonzero(sums < 0.02 * sums.max()):
        psf[..., unlit], sums[unlit] = psf[..., sums.argmax()], sums.max()
    psf /= _as_row(sums, psf)
    return psf


def _floor(capture: Image) -> Image:
    """A small map of the level below which a pixel is not the PSF's light.

    The background is the darkest part of the frame, since a PSF may reach every corner. Where noise
    dips below it, the floor is higher: the half left above it would be a haze, and can outweigh a
    few sharp spots.
    """
    rows, columns = (min(_BACKGROUND_BLOCKS, max(side // 4, 1)) for side in shape_of(capture))
    background = np.min(
        [
            np.median(block, axis=(0, 1))
            for band in np.array_split(capture, rows)
            for block in np.array_split(band, columns, axis=1)
        ],
        axis=0,
    )
    cells = max(len(capture) // _NOISE_CELL, 1), max(capture.shape[1] // _NOISE_CELL, 1)
    dips = resize(np.maximum(background - capture, 0), cells)
    return np.asarray(background + _DIPS_IN_TWO_SIGMAS * dips, np.float32)


def _as_row(colour: NDArray[Any], image: Image) -> Floats:
    """NumPy spreads a whole row over an image several times as fast as one pixel."""
    return np.tile(colour.astype(np.float32), (image.shape[1], 1))


def _channel_sums(image: Image) -> NDArray[np.float64]:
    return np.array(cv2.sumElems(image)[:3])


def _refuse_saturated(capture: NDArray[Any]) -> None:
    """Clipping shows as a plateau at the top, whatever the bit depth."""
    low, high = float(capture.min()), float(capture.max())
    if high == low:
        if high <= 0:
            raise _blank()
        raise InputError(
            "The PSF is one flat level: it is saturated or blank.",
            hint="Capture a point source in the dark, with its peaks just below full scale.",
        )
    clipped = capture >= high - 0.03 * (high - low)
    share = clipped.mean()
    if share <= 0.6 and (clipped | (capture == low)).all():
        return  # two levels only: a drawn mask, not a capture
    light = (high - low) * share / (capture.mean(dtype=np.float64) - low)
    if share > MAX_CLIPPED_PIXELS or (light > MAX_CLIPPED_LIGHT and clipped.sum() > 300):
        raise InputError(
            f"{share:.1%} of the PSF's pixels are saturated.",
            hint="Shorten the exposure or dim the point source, then capture again.",
        )


def as_psf(psf: Image) -> Image:
    """Check a caller's array, and scale it to pass all the light: its own scale never matters."""
    psf = as_image(psf, "PSF")
    sums = _channel_sums(psf)
    if not np.isfinite(sums).all():
        raise InputError("The PSF has NaN or infinite pixels.")
    if not (sums > 0).all():
        raise _blank()
    scaled: Image = psf / np.float32(sums.mean())
    return scaled


def mixing(psf: Image) -> float:
    """0 for a PSF that is one point, and near 1 for any real mask. Its channels must sum to 1."""
    return max(1 - float(np.vdot(psf, psf) / 3) ** 2, 0.0)


def as_image(array: Image, name: str) -> Image:
    """Float32 RGB from a grey or RGB array."""
    image = np.asarray(array, np.float32)
    if image.ndim not in (2, 3) or image.shape[2:] not in [(), (1,), (3,)] or not image.size:
        raise InputError(f"The {name} is {describe(image.shape)}, not height × width × RGB.")
    return image if image.shape[2:] == (3,) else np.atleast_3d(image).repeat(3, axis=2)


def psf_at(psf: Image, shape: Shape) -> Image:
    """The PSF at a measurement's scale."""
    if not same_frame(shape_of(psf), shape):
        raise InputError(
            f"The capture is {describe(shape)} and the PSF is {describe(shape_of(psf))}, "
            "which no scaling can match.",
            hint="Capture both with the same camera, sensor mode and orientation.",
        )
    return as_psf(resize(psf, shape))


def _refuse_dark_frame(frame: Frame) -> None:
    """Dim, and with no peak that stands out of the pixel-to-pixel noise."""
    rows = frame.pixels[::3].astype(np.float32)
    peak = frame.pixels.max() - np.median(rows[:, ::3])
    is_dim = 0 < peak < 0.05 * frame.full_scale and rows.shape[1] > 2
    if is_dim and peak < 7 * np.abs(rows[:, 2:] - rows[:, :-2]).mean():
        raise _blank()


def _blank() -> InputError:
    return InputError(
        "The PSF is blank.",
        hint="Aim a point source at the camera or lengthen the exposure, then capture again.",
    )
