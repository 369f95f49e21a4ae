"""Converting other projects' datasets into unlens's own format, without changing a pixel."""

import re
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from unlens.arrays import Shape, describe, shape_of
from unlens.datasets import pld
from unlens.datasets.folders import find_psf, pair_by_id
from unlens.datasets.geometry import (
    Alignment,
    as_matrix,
    corners,
    inner_box,
    project,
    rescaled_view,
)
from unlens.datasets.index import Entry
from unlens.datasets.layouts import list_published
from unlens.datasets.listing import (
    DLMD_SHAPE,
    DLMD_VIEW,
    LENSED,
    LENSLESS,
    File,
    Item,
    Listing,
    bytes_of,
    frame_of,
)
from unlens.datasets.manifest import CALIBRATION, Manifest, Stream
from unlens.datasets.store import Dataset, is_dataset, psf_stem
from unlens.datasets.targets import TargetMaker
from unlens.datasets.writer import DatasetWriter, create_dataset
from unlens.errors import InputError, naming
from unlens.frame import Frame
from unlens.imaging.folders import plain_name
from unlens.imaging.pixels import AS_STORED, PixelSettings
from unlens.imaging.psf import read_psf
from unlens.imaging.read import read_photo
from unlens.imaging.resize import resize, same_frame
from unlens.imaging.view import View
from unlens.imaging.write import encode_npy
from unlens.progress import Progress, ignore_progress
from unlens.threads import in_threads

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


def import_dataset(
    source: Path, folder: Path, options: ImportOptions, progress: Progress = ignore_progress
) -> dict[str, Any]:
    """An import that was cut short goes on where it stopped."""
    listing = _list(source, options)
    items = listing.with_mask(options.mask)
    manifest = _manifest(source, listing, items, options)
    if not is_dataset(folder):
        psfs = listing.psfs | ({manifest.lensless[0]: options.psf} if options.psf else {})
        create_dataset(folder, manifest, dict(_psf_file(*psf, options) for psf in psfs.items()))
    with DatasetWriter(folder, durable=False) as dataset:
        if dataset.manifest != manifest:
            raise InputError(f"{folder}: Another dataset is here.", hint="Name a new folder.")

        def convert(numbered: tuple[int, Item]) -> None:
            sample, item = numbered
            entry = Entry(id=sample, split=item.split or "train", source=item.name)
            try:
                frames = {name: _read(name, file, options) for name, file in item.files.items()}
                for name, frame in frames.items():
                    with naming(item.files[name]):
                        _check(frame, manifest.streams[name.partition(".")[0]])
            except InputError as error:
                dataset.commit(entry.model_copy(update={"status": "skipped", "reason": str(error)}))
            else:
                dataset.append(entry, frames)

        missing = _missing(items, dataset)
        dataset.sweep(sample for sample, _ in missing)
        for _ in in_threads(convert, missing, progress, manifest.most_pixels):
            pass
        return {
            "dataset": str(folder),
            "layout": listing.origin,
            "samples": len(dataset.index.ids()),
            "unpaired": listing.unpaired,
            "skipped": [dataset.index[n].reason for n in dataset.index.ids(status="skipped")],
        }


def _list(source: Path, options: ImportOptions) -> Listing:
    if is_dataset(source):
        raise InputError(f"{source}: This is an unlens dataset already.")
    if options.targets:
        listing = pair_by_id({LENSLESS: source, LENSED: options.targets}, source)
        listing.psfs = {LENSLESS: psf} if (psf := find_psf(source)) else {}
        return listing
    if pld.is_raw_run(source):
        return pld.list_unaligned(source) or list_published(source)
    try:
        return list_published(source)
    except InputError:
        if listing_4x := pld.list_unaligned(source):
            return listing_4x
        raise


def _psf_file(camera: str, path: Path, options: ImportOptions) -> tuple[str, bytes]:
    """Options that its file cannot state are applied now, since no later reader gets them."""
    name, pixels = f"{CALIBRATION}/{psf_stem(camera)}", options.pixels
    if pixels.bayer or pixels.channels:
        psf = read_psf(path, bayer=pixels.bayer, channels=pixels.channels)
        return f"{name}.npy", encode_npy(psf)
    with naming(path):
        return name + path.suffix, bytes_of(path)


def _missing(items: list[Item], dataset: Dataset) -> list[tuple[int, Item]]:
    """Ids by position shift when the source gains a file, which would repeat some and miss some."""
    numbered = list(zip(_ids(items), items, strict=True))
    for sample, item in numbered:
        if sample in dataset.index and plain_name(dataset.index[sample].source) != item.name:
            raise InputError(
                f"{dataset.folder}: The source has gained or lost files since it was imported.",
                hint="Name a new folder.",
            )
    return [(sample, item) for sample, item in numbered if sample not in dataset.index]


def _ids(items: list[Item]) -> list[int]:
    """The numbers in the files' names, where those tell them apart."""
    numbers = [re.fullmatch(r"\D*(\d{1,7})", item.name) for item in items]
    ids = [int(number[1]) for number in numbers if number]
    return ids if len(set(ids)) == len(items) else list(range(len(items)))


def _read(name: str, file: File, options: ImportOptions) -> Frame:
    if name not in _TRUTHS:
        frame = frame_of(file, options.pixels)
    elif options.place:
        with naming(file):
            shown = resize(read_photo(bytes_of(file)).astype(np.float32), options.place[2:])
        return Frame(np.rint(shown).astype(np.uint8), 8)
    else:
        frame = frame_of(file, PixelSettings(channels=options.pixels.channels))
    if frame.pixels.dtype in (np.uint8, np.uint16) and frame.bit_depth > 1:
        return frame
    if frame.bayer:
        raise InputError(f"{file}: A mosaic must hold 8- or 16-bit counts.")
    levels = (frame.pixels - frame.black_level) / (frame.full_scale - frame.black_level)
    return replace(frame, pixels=levels.astype(np.float32), bit_depth=1, black_level=0)


def _check(frame: Frame, stream: Stream) -> None:
    if not stream.describes(frame):
        raise InputError(
            f"It is {describe(shape_of(frame.pixels))} at {frame.bit_depth} bits, unlike the first "
            f"file, of {describe(stream.shape)} at {stream.bit_depth}."
        )


def _manifest(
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
            return {n: _read(n, file, options) for n, file in item.files.items() if "." not in n}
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
