"""Encoding pictures and raw frames."""

import io
import struct
import zlib
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unlens.arrays import Image, Picture8
from unlens.frame import Frame
from unlens.imaging.decode import PNG_LAYOUT, PNG_NOTE
from unlens.imaging.pixels import PixelSettings

_PNG_HEADER_BYTES = 33
# Pages enlarge these small pictures, which would show colour stored at half size.
_FULL_COLOUR = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444


def as_counts(image: Image, dtype: type[np.integer] = np.uint16) -> NDArray[Any]:
    """Rounded, with 1 at the top of `dtype`."""
    counts = image.clip(0, 1)
    counts *= np.iinfo(dtype).max
    return np.asarray(np.rint(counts, out=counts), dtype)


def encode_jpeg(picture: Picture8, quality: int = 90) -> bytes:
    return _encode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality, *_FULL_COLOUR])


def encode_png(pixels: NDArray[Any]) -> bytes:
    """Grey or RGB, 8 or 16 bits."""
    return _encode(".png", pixels, [])


def encode_frame(frame: Frame, *, by_colour: bool = False) -> bytes:
    """A lossless PNG of integer counts that states its own bit depth, black level and pattern.

    `by_colour` sorts a mosaic's four sites into quadrants, where like neighbours halve the file.
    """
    stated = PixelSettings(
        bit_depth=frame.bit_depth, black_level=frame.black_level, bayer=frame.bayer
    )
    pixels, notes = frame.pixels, _text_chunk(PNG_NOTE, stated.model_dump_json(exclude_none=True))
    if by_colour and frame.bayer and not any(side % 2 for side in pixels.shape):
        pixels = np.block([[pixels[row::2, 0::2], pixels[row::2, 1::2]] for row in (0, 1)])
        notes += _text_chunk(PNG_LAYOUT, "quadrants")
    png = encode_png(pixels)
    return png[:_PNG_HEADER_BYTES] + notes + png[_PNG_HEADER_BYTES:]


def _text_chunk(key: str, text: str) -> bytes:
    chunk = f"tEXt{key}\0{text}".encode()
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))


def encode_npy(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _encode(suffix: str, pixels: NDArray[Any], options: list[int]) -> bytes:
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(suffix, pixels, options)[1])
