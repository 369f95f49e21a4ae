"""Decoding picture files. The type is judged from the file's first bytes, never from its name."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from unlens.arrays import describe
from unlens.errors import InputError, UnlensError
from unlens.formats import parse
from unlens.imaging.pixels import PixelSettings

MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = MAX_PIXELS * 16
PNG_NOTE = "unlens"
"""The text chunk in which unlens's own PNG files say how to read their counts."""
PNG_LAYOUT = "unlens-layout"
"""The chunk that says "quadrants" when each site of a Bayer mosaic has a quarter of the picture."""

_PNG, _JPEG, _NPY = b"\x89PNG", b"\xff\xd8\xff", b"\x93NUMPY"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# Their complaints about a damaged file would repeat the error that follows.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Decoded(NamedTuple):
    """Linear pixels, and what the file itself says about them."""

    pixels: NDArray[Any]
    stated: PixelSettings = PixelSettings()
    is_counts: bool = True
    """False once a gamma or a white level has been undone: the scale is then settled."""


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"The file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return path.read_bytes()


def decode(data: bytes) -> Decoded:
    with decoding(data):
        if data.startswith(_NPY):
            return _decode_npy(data)
        if data.startswith(_TIFF):
            return _decode_tiff(data)
        if data.startswith(_PNG):
            return _decode_png(data)
        if data.startswith(_JPEG):
            return _decode_jpeg(data)
        raise InputError("This is not a PNG, JPEG, TIFF, DNG or .npy file.")


@contextmanager
def decoding(data: bytes) -> Iterator[None]:
    """Each library has its own exceptions for a bad file; users get one."""
    if not data:
        raise InputError("The file is empty.")
    try:
        yield
    except UnlensError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"The picture is past the limit of {MAX_PIXELS:,} pixels.") from error
    except PIL.UnidentifiedImageError as error:
        raise InputError("The file is damaged, or is not a picture.") from error
    except Exception as error:
        raise InputError(f"The file is truncated or damaged ({error}).") from error


def open_with_pillow(data: bytes, formats: tuple[str, ...]) -> PIL.Image.Image:
    """Read only the header, and refuse a picture that is too large to decode."""
    with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
        image = PIL.Image.open(io.BytesIO(data), formats=formats)
    _check_size((image.height, image.width))
    return image


def _check_size(shape: tuple[int, ...]) -> None:
    if prod(sorted(shape)[-2:]) > MAX_PIXELS or prod(shape) > 4 * MAX_PIXELS:
        raise InputError(f"{describe(shape)} is past the limit of {MAX_PIXELS:,} pixels.")


def _decode_npy(data: bytes) -> Decoded:
    file = io.BytesIO(data)
    npy = np.lib.format
    read_header = (
        npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    _check_size(shape)
    if dtype.kind not in "buif":
        raise InputError(f"The array holds {dtype} values, not pixels.")
    return Decoded(np.load(io.BytesIO(data), allow_pickle=False))


def _decode_png(data: bytes) -> Decoded:
    import imagecodecs

    notes = open_with_pillow(data, ("PNG",)).info
    pixels = imagecodecs.png_decode(data)  # Pillow would cut 16-bit colour to 8 bits
    if notes.get(PNG_LAYOUT) == "quadrants":
        quadrants, pixels = pixels.reshape(2, len(pixels) // 2, 2, -1), np.empty_like(pixels)
        for row, column in np.ndindex(2, 2):
            pixels[row::2, column::2] = quadrants[row, :, column]
    return Decoded(pixels, parse(PixelSettings, notes.get(PNG_NOTE, "{}").encode()))


def _decode_jpeg(data: bytes) -> Decoded:
    """The EXIF orientation is ignored: capture and PSF must both stay as the sensor saw them."""
    image = open_with_pillow(data, ("JPEG",))
    encoded = np.asarray(image if image.mode == "L" else image.convert("RGB"))
    level = np.linspace(0, 1, 256)
    srgb_to_linear = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return Decoded(np.rint(srgb_to_linear * 65535).astype(np.uint16)[encoded], is_counts=False)


def _decode_tiff(data: bytes) -> Decoded:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        if page.is_dng:
            return _decode_dng(data)
        series = tiff.series[0]
        _check_size(series.shape)
        pixels = series.asarray()
        if series.axes in ("SYX", "CYX"):
            pixels = np.moveaxis(pixels, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            # ImageJ stores its display colours as a palette; the values are still the counts.
            if not tiff.is_imagej:
                return Decoded(page.colormap.T[pixels], is_counts=False)
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
            pixels = (1 << page.bitspersample) - 1 - pixels
        packed = page.bitspersample < 8 * pixels.itemsize
        return Decoded(pixels, PixelSettings(bit_depth=page.bitspersample if packed else None))


def _decode_dng(data: bytes) -> Decoded:
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(data))
        _check_size((raw.sizes.raw_height, raw.sizes.raw_width))
        counts = raw.raw_image_visible.astype(np.float32)
        black = np.array(raw.black_level_per_channel, np.float32)
        bayer = None
        if counts.ndim == 3:
            counts, black = counts[..., :3], black[:3]
        elif raw.num_colors == 1:
            black = black[0]
        else:
            colours = raw.raw_colors_visible
            bayer = "".join(raw.color_desc.decode()[index] for index in colours[:2, :2].flat)
            if raw.raw_pattern is None or raw.raw_pattern.shape != (2, 2):
                raise InputError("The sensor's colour filter is not a Bayer pattern.")
            black = black[colours]
        pixels = (counts - black) / (raw.white_level - black)
    return Decoded(pixels, parse(PixelSettings, {"bayer": bayer}), is_counts=False)
