"""What another project's files become in unlens's own format: the frames and the manifest."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from unlens.arrays import Shape, describe, shape_of
from unlens.datasets import pld
from unlens.datasets.geometry import (
    Alignment,
    as_matrix,
    corners,
    inner_box,
    project,
    rescaled_view,
)
from unlens.datasets.listing import (
    DLMD_SHAPE,
    DLMD_VIEW,
    LENSED,
    LENSLESS,
    File,
    Item,
    Listing,
    bytes_of,
    capture_in,
    target_in,
)
from unlens.datasets.manifest import Manifest, Stream
from unlens.datasets.targets import TargetMaker
from unlens.errors import InputError, naming
from unlens.frame import Frame
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.read import read_photo
from unlens.imaging.resize import resize, same_frame
from unlens.imaging.view import View

_TRUTHS = LENSED, pld.TRUTH


@dataclass(frozen=True)
class ImportOptions:
    pixels: PixelSettings = AS_STORED
    psf: Path | None = None
    release: str | None = None
    calibration: Path | None = None
    targets: Path | None = None
    place: tuple[int, int, int, int] | None = None
    """Of a displayed picture in an upright reconstruction: top, left, height and width."""
    angle: float = 0
    upside_down: bool = False
    mask: int | None = None


def frame_to_store(name: str, file: File, options: ImportOptions) -> Frame:
    if name not in _TRUTHS:
        frame = capture_in(file, options.pixels)
    elif options.place:
        with naming(file):
            shown = resize(read_photo(bytes_of(file)).astype(np.float32), options.place[2:])
        return Frame(np.rint(shown).astype(np.uint8), 8)
    else:
        frame = target_in(file, options.pixels)
    is_wide = frame.pixels.dtype.kind in "ui" and frame.pixels.itemsize > 2
    if is_wide and frame.bit_depth <= 16 and frame.pixels.min() >= 0:
        frame = replace(frame, pixels=frame.pixels.astype(np.uint16))
    if frame.pixels.dtype in (np.uint8, np.uint16) and frame.bit_depth > 1:
        return frame
    if frame.bayer:
        raise InputError(f"{file}: A mosaic must hold 8- or 16-bit counts.")
    levels = (frame.pixels - frame.black_level) / (frame.full_scale - frame.black_level)
    return replace(frame, pixels=levels.astype(np.float32), bit_depth=1, black_level=0)


def manifest_for(
    source: Path, listing: Listing, items: list[Item], options: ImportOptions
) -> Manifest:
    streams = {
        name: Stream(
            role="truth" if name in _TRUTHS else "lensless",
            shape=shape_of(frame.pixels),
            bit_depth=frame.bit_depth,
            black_level=frame.black_level,
            bayer=frame.bayer,
            downsample=options.pixels.downsample or 1,
        )
        for name, frame in _first_readable(items, options).items()
    }
    truth, origin = next(name for name in streams if name in _TRUTHS), listing.origin
    if truth == pld.TRUTH:
        origin = f"PLD ({options.release})"
        streams = _aligned_as_pld(streams, source, options)
    else:
        streams[LENSLESS] = _placed(streams[LENSLESS], streams[LENSED].shape, origin, options)
    manifest = Manifest(
        # The checksum tells two sources of one name apart, and gives away no path.
        origin=f"{origin}, from {source.resolve().name} {zlib.crc32(bytes(source.resolve())):08x}",
        streams=streams,
        has_splits=items[0].split is not None,
    )
    for name in manifest.lensless:  # this refuses a calibration that was made for other frames
        TargetMaker(streams[name], streams[truth], streams[name].view_shape)
    return manifest


def _first_readable(items: list[Item], options: ImportOptions) -> dict[str, Frame]:
    errors = []
    for item in items[:20]:
        try:
            return {
                n: frame_to_store(n, file, options)
                for n, file in item.files.items()
                if "." not in n
            }
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _aligned_as_pld(
    streams: dict[str, Stream], source: Path, options: ImportOptions
) -> dict[str, Stream]:
    if not options.release:
        raise InputError(
            "PLD has two releases with the same file names, and each has its own calibration.",
            hint="Say which this is: --release awb (the first, as in the paper) or --release 2026.",
        )
    folders = [options.calibration] if options.calibration else [source, source.parent]
    is_raw, aligned = pld.is_raw_run(source), {}
    for name, stream in streams.items():
        changes: dict[str, Any] = {"own_maximum": True}
        if name != pld.TRUTH:
            factor = options.pixels.downsample or max(stream.shape[0] // pld.VIEW[0], 1)
            stream = stream.model_copy(update={"downsample": factor})
            alignment, view = pld.read_alignment(name, options.release, folders, is_raw=is_raw)
            view = rescaled_view(view, pld.VIEW, stream.view_shape)
            changes = {"alignment": alignment, "view": view}
        aligned[name] = stream.model_copy(update=changes)
    return aligned


def _placed(stream: Stream, truth: Shape, origin: str, options: ImportOptions) -> Stream:
    turned = options.upside_down
    view, alignment = View(flip_vertical=turned, flip_horizontal=turned), None
    if options.place:
        top, left, height, width = options.place
        middle = (np.array(stream.shape[::-1]) - 1) / 2
        turn = cv2.getRotationMatrix2D(middle.tolist(), options.angle + 180 * turned, 1)
        matrix = np.vstack([turn - [[0, 0, left], [0, 0, top]], [0, 0, 1]])
        alignment = Alignment(shape=stream.shape, truth_shape=truth, homography=as_matrix(matrix))
        crop = inner_box(project(np.linalg.inv(matrix), corners((height, width))), stream.shape)
        if crop[0] >= crop[1] or crop[2] >= crop[3]:
            raise InputError(f"--place lies outside the captures, of {describe(stream.shape)}.")
        view = rescaled_view(
            view.model_copy(update={"crop": crop}), stream.shape, stream.view_shape
        )
    elif options.targets or not same_frame(stream.shape, truth):
        raise InputError(
            "The targets are not in line with the captures.",
            hint="Say where the displayed picture lies in a full-size reconstruction, with "
            "--place TOP LEFT HEIGHT WIDTH.",
        )
    elif origin == "DLMD" and same_frame(stream.shape, DLMD_SHAPE):
        view = rescaled_view(DLMD_VIEW, DLMD_SHAPE, stream.view_shape)
    return stream.model_copy(update={"view": view, "alignment": alignment})
