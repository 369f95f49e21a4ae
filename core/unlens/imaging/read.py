"""Reading captures and photos."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import PIL.ImageOps
from numpy.typing import NDArray

from unlens.arrays import Image, Picture8, describe, shape_of
from unlens.errors import InputError, blaming_the_file, naming
from unlens.formats import parse
from unlens.frame import Frame
from unlens.imaging.decode import (
    ORIENTATION,
    decode,
    is_array,
    is_beyond_pillow,
    open_with_pillow,
    orientation_of,
    read_bytes,
)
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.raw import develop
from unlens.imaging.resize import downsampled
from unlens.imaging.view import View

SAVE_AS_INTEGERS = "Save it with 8 or 16 bits, or divide it by the value of white."
_PHOTO_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF")
_DLMD_FOLDERS = "diffuser|lensed|diffuser_images|ground_truth_lensed"
_DLMD_FILE = re.compile(rf"({_DLMD_FOLDERS})(_npy)?/im\d+\.npy")


def read_image(path: str | PathLike[str], **settings: Any) -> Image:
    """Read a capture as linear RGB.

    The keywords are `downsample`, `bit_depth`, `black_level`, `bayer` and `channels`.
    """
    return read_measurement(Path(path), parse(PixelSettings, settings))


def read_measurement(
    path: Path, pixels: PixelSettings = AS_STORED, remembered: PixelSettings = AS_STORED
) -> Image:
    frame = read_frame(path, pixels, remembered)
    with naming(path):
        return develop(frame, downsampled(shape_of(frame.pixels), pixels.downsample or 1))


def read_frame(
    path: Path, pixels: PixelSettings = AS_STORED, remembered: PixelSettings = AS_STORED
) -> Frame:
    """Read a capture's counts. The scale never depends on how bright the capture is.

    The user's `pixels` come first, then what the file states, then what a model `remembered` of
    its own camera, then the file's data type.
    """
    with naming(path):
        return decode_frame(read_bytes(path), pixels, remembered, path)


def decode_frame(
    data: bytes,
    pixels: PixelSettings = AS_STORED,
    remembered: PixelSettings = AS_STORED,
    path: Path | None = None,
    *,
    keep_curve: bool = False,
) -> Frame:
    counts, stated, is_counts = decode(data, keep_curve=keep_curve)
    counts = _as_grey_or_rgb(counts)
    if not is_counts:
        settings = stated
    elif stated == AS_STORED and _could_describe(remembered, counts):
        settings = pixels.over(remembered)
    else:
        settings = pixels.over(stated)
    # Picture formats have an order of their own, whatever the arrays that a model learned from had.
    order = pixels.channels or (is_array(data) and remembered.channels)
    if is_counts and counts.ndim == 3 and (order or _usual_channels(path, counts)) == "BGR":
        counts = counts[..., ::-1]
    bayer = settings.bayer if counts.ndim == 2 else None
    if bayer and min(counts.shape) < 2:
        raise InputError(f"{describe(counts.shape)} is too small for a Bayer mosaic.")
    depth, black = settings.bit_depth, settings.black_level
    is_guessed = is_counts and depth is None and black is None and bayer is None
    frame = Frame(counts, depth or _depth_of(counts), black or 0, bayer, is_guessed=is_guessed)
    _check_scale(frame)
    return frame


def of_known_scale(frame: Frame, hint: str = "Give its --bit-depth and --black-level.") -> Frame:
    """Refuse counts saved as floats, as ImageJ's 32-bit files are. A PSF alone takes any scale."""
    if frame.bit_depth == 1 and _are_float_counts(frame.pixels):
        raise InputError(f"Its floats run up to {frame.pixels.max():g}, not from 0 to 1.", hint)
    return frame


def read_photo(source: Path | bytes, least_side: int | None = None) -> Picture8:
    """Read an ordinary photo as a viewer shows it: upright, with its gamma left in.

    With `least_side`, a JPEG is decoded at the smallest scale that keeps both sides that long.
    """
    if isinstance(source, Path):
        with naming(source):
            return read_photo(read_bytes(source), least_side)
    with blaming_the_file():
        photo = None if is_beyond_pillow(source) else open_with_pillow(source, _PHOTO_FORMATS)
        if photo is None or photo.mode[0] in "IF":  # Pillow would clip these, not scale them
            frame = of_known_scale(decode_frame(source), SAVE_AS_INTEGERS)
            photo = PIL.Image.fromarray(View().render(develop(frame)))
            photo.getexif()[ORIENTATION] = orientation_of(source)
        elif least_side:
            photo.draft(None, (least_side, least_side))
        PIL.ImageOps.exif_transpose(photo, in_place=True)
        if photo.has_transparency_data:
            black = PIL.Image.new("RGBA", photo.size, "black")
            photo = PIL.Image.alpha_composite(black, photo.convert("RGBA"))
        return np.array(photo.convert("RGB"))


def _as_grey_or_rgb(array: NDArray[Any]) -> NDArray[Any]:
    stored_shape = array.shape
    while array.ndim > 2 and array.shape[0] == 1 and (array.ndim > 3 or array.shape[-1] > 4):
        array = array[0]
    if array.ndim == 3 and 1 <= array.shape[-1] <= 4:
        array = array[..., :3] if array.shape[-1] >= 3 else array[..., 0]
    elif array.ndim != 2:
        raise InputError(
            f"An array of {describe(stored_shape) or 'one number'} is not one picture.",
            hint="Save each as height × width, or height × width × channels.",
        )
    if not array.size:
        raise InputError("The picture has no pixels.")
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
        if not np.isfinite(array).all():
            raise InputError("Some pixels are NaN or infinite.")
    return array


def _depth_of(counts: NDArray[Any]) -> int:
    """Wide integers are NumPy's default type, and say nothing of the sensor: take 16 bits."""
    return 1 if counts.dtype.kind in "bf" else min(8 * counts.itemsize, 16)


def _could_describe(remembered: PixelSettings, counts: NDArray[Any]) -> bool:
    """A camera's 12-bit scale says nothing about a copy of its frames in 8 bits or from 0 to 1."""
    depth = remembered.bit_depth or 1
    if depth > 1 and _are_float_counts(counts):
        return bool((255 if depth > 8 else 0) < counts.max() < 1 << depth)
    return depth <= _depth_of(counts) and (
        counts.dtype.kind != "f" or (remembered.black_level or 0) < 1
    )


def _are_float_counts(pixels: NDArray[Any]) -> bool:
    """By their mean, since highlights may lie far above 1."""
    return pixels.dtype.kind == "f" and pixels.mean() > 2


def _usual_channels(path: Path | None, counts: NDArray[Any]) -> str:
    """The DLMD dataset is published as BGR arrays, under names and a shape of its own."""
    if not path or counts.shape != (270, 480, 3):
        return "RGB"
    return "BGR" if _DLMD_FILE.fullmatch("/".join(path.absolute().parts[-2:])) else "RGB"


def _check_scale(frame: Frame) -> None:
    counts = frame.pixels
    if frame.black_level >= frame.full_scale:
        raise InputError(
            f"A black level of {frame.black_level:g} is at or above this file's full scale, "
            f"{frame.full_scale}.",
            hint="Give --black-level in the file's own counts, with its --bit-depth.",
        )
    if counts.dtype.kind not in "ui" or frame.bit_depth == 8 * counts.itemsize:
        return
    if frame.bit_depth > 8 * counts.itemsize:
        raise InputError(
            f"The file has {8 * counts.itemsize}-bit pixels, not {frame.bit_depth}-bit ones.",
            hint="Leave out --bit-depth, and give any --black-level in the file's own counts.",
        )
    if counts.max() > frame.full_scale:
        raise InputError(
            f"It has counts up to {counts.max()}, which do not fit {frame.bit_depth} bits.",
            hint="Give the file's own --bit-depth (16 if the counts were shifted left) "
            "and --black-level.",
        )
