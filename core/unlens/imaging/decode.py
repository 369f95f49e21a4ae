"""Decoding picture files. The type is judged from the file's first bytes, never from its name."""

import io
import logging
import warnings
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.PngImagePlugin
from numpy.typing import NDArray

from unlens.arrays import describe
from unlens.errors import InputError, blaming_the_file
from unlens.files import read_at_most
from unlens.formats import parse
from unlens.imaging.pixels import PixelSettings

MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 1 << 30
ORIENTATION = PIL.ExifTags.Base.Orientation
PNG_NOTE = "unlens"
"""The text chunk in which unlens's own PNG files say how to read their counts."""
PNG_LAYOUT = "unlens-layout"
"""The chunk that says "quadrants" when each site of a Bayer mosaic has a quarter of the picture."""

_PNG, _JPEG, _BMP, _NPY = b"\x89PNG", b"\xff\xd8\xff", b"BM", b"\x93NUMPY"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OTHER_RAW = (b"FUJIFILM", b"IIU\0", b"IIRO", b"IIRS", b"MMOR")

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
    return read_at_most(path, MAX_FILE_BYTES)


def decode(data: bytes, *, keep_curve: bool = False) -> Decoded:
    """A JPEG's sRGB curve is undone, unless it is to be kept."""
    with blaming_the_file():
        if is_array(data):
            return Decoded(decode_npy(data))
        if data.startswith(_TIFF):
            return _decode_tiff(data)
        if data.startswith(_PNG):
            return _decode_png(data)
        if data.startswith(_JPEG):
            return _decode_jpeg(data, keep_curve)
        if data.startswith(_BMP):
            return Decoded(_grey_or_rgb(data, "BMP"))
    raise _unknown(data, "This is not a PNG, JPEG, TIFF, BMP, DNG or .npy file.")


def open_with_pillow(data: bytes, formats: tuple[str, ...]) -> PIL.Image.Image:
    """Read only the header, and refuse a picture that is too large to decode."""
    try:
        with warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning):
            image = PIL.Image.open(io.BytesIO(data), formats=formats)
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"The picture is past the limit of {MAX_PIXELS:,} pixels.") from error
    except PIL.UnidentifiedImageError as error:
        raise _unknown(data, "The file is damaged, or is not a picture.") from error
    check_size((image.height, image.width))
    return image


def is_array(data: bytes) -> bool:
    return data.startswith(_NPY)


def is_beyond_pillow(data: bytes) -> bool:
    """Pillow reads no arrays, and only one plane of ImageJ's and other deep, planar files."""
    if not data.startswith(_TIFF):
        return is_array(data)
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        is_planar = page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
        return tiff.is_imagej or page.bitspersample > (8 if is_planar else 16)


def orientation_of(data: bytes) -> int:
    """The EXIF orientation of a file that `decode` reads, which leaves it unturned."""
    if data.startswith(_TIFF):
        import tifffile

        with tifffile.TiffFile(io.BytesIO(data)) as tiff:
            return int(tiff.pages.first.tags.valueof(ORIENTATION, 1))
    exif = open_with_pillow(data, ("PNG",)).getexif() if data.startswith(_PNG) else {}
    return int(exif.get(ORIENTATION, 1))


def check_size(shape: tuple[int, ...], itemsize: int = 1) -> None:
    if prod(sorted(shape)[-2:]) > MAX_PIXELS or prod(shape) * max(itemsize, 4) > MAX_FILE_BYTES:
        raise InputError(f"{describe(shape)} is past the limit of {MAX_PIXELS:,} pixels.")


def _unknown(data: bytes, otherwise: str) -> InputError:
    if data.startswith(_OTHER_RAW) or data[4:11] == b"ftypcrx":
        return InputError("CR3, RAF, RW2 and ORF files cannot be read.", "Convert it to DNG.")
    if data[4:8] == b"ftyp":
        return InputError("HEIC, AVIF and video files cannot be read.", "Save it as JPEG or PNG.")
    return InputError(otherwise if data else "The file is empty.")


def _grey_or_rgb(data: bytes, kind: str) -> NDArray[np.uint8]:
    image = open_with_pillow(data, (kind,))
    return np.asarray(image if image.mode == "L" else image.convert("RGB"))


def decode_npy(data: bytes) -> NDArray[Any]:
    file = io.BytesIO(data)
    npy = np.lib.format
    read_header = (
        npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    )
    shape, _, dtype = read_header(file)
    _check_array(shape, dtype)
    return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))


def _check_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    check_size(shape, dtype.itemsize)
    if dtype.kind not in "buif":
        raise InputError(f"The array holds {dtype} values, not pixels.")


def _decode_png(data: bytes) -> Decoded:
    import imagecodecs

    header = PIL.PngImagePlugin.PngImageFile(io.BytesIO(data))
    check_size((header.height, header.width))
    notes = header.info
    pixels = imagecodecs.png_decode(data)  # Pillow would cut 16-bit colour to 8 bits
    if notes.get(PNG_LAYOUT) == "quadrants":
        quadrants, pixels = pixels.reshape(2, len(pixels) // 2, 2, -1), np.empty_like(pixels)
        for row, column in np.ndindex(2, 2):
            pixels[row::2, column::2] = quadrants[row, :, column]
    return Decoded(pixels, parse(PixelSettings, notes.get(PNG_NOTE, "{}").encode()))


def _decode_jpeg(data: bytes, keep_curve: bool) -> Decoded:
    """The EXIF orientation is ignored: capture and PSF must both stay as the sensor saw them."""
    encoded = _grey_or_rgb(data, "JPEG")
    if keep_curve:
        return Decoded(encoded, is_counts=False)
    level = np.linspace(0, 1, 256)
    srgb_to_linear = np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return Decoded(np.rint(srgb_to_linear * 65535).astype(np.uint16)[encoded], is_counts=False)


def _decode_tiff(data: bytes) -> Decoded:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        # A camera's raw file (DNG, NEF, ARW, CR2) starts with a preview, which is not the capture.
        if page.is_dng or (page.is_reduced and page.subifds) or data[8:11] == b"CR\2":
            return _decode_raw(data)
        series, colours = tiff.series[0], getattr(page.photometric, "name", "")
        _check_array(series.shape, series.dtype)
        if colours in ("SEPARATED", "YCBCR", "CIELAB"):
            return Decoded(_grey_or_rgb(data, "TIFF"))
        pixels = series.asarray()
        if series.axes == "SYX" or (series.axes == "CYX" and len(pixels) == 3):
            pixels = np.moveaxis(pixels, 0, -1)
        # ImageJ stores its display colours in these two ways; the values are still the counts.
        if colours == "PALETTE" and page.colormap is not None and not tiff.is_imagej:
            return Decoded(page.colormap.T[pixels], is_counts=False)
        if colours == "MINISWHITE" and not tiff.is_imagej:
            if pixels.dtype.kind == "u":
                pixels = (1 << page.bitspersample) - 1 - pixels
            elif pixels.dtype.kind == "b" and not tiff.is_shaped:  # how tifffile saves any mask
                pixels = ~pixels
        packed = page.bitspersample < 8 * pixels.itemsize
        return Decoded(pixels, PixelSettings(bit_depth=page.bitspersample if packed else None))


def _decode_raw(data: bytes) -> Decoded:
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_buffer(io.BytesIO(data))
        check_size((raw.sizes.raw_height, raw.sizes.raw_width))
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
