"""Converting other projects' datasets into unlens's own format, without changing a pixel."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from unlens.arrays import describe, shape_of
from unlens.datasets import pld
from unlens.datasets.conversion import ImportOptions, frame_to_store, manifest_for
from unlens.datasets.folders import find_psf, pair_by_id
from unlens.datasets.index import Entry
from unlens.datasets.layouts import list_published
from unlens.datasets.listing import LENSED, LENSLESS, Item, Listing, bytes_of
from unlens.datasets.manifest import CALIBRATION, Stream
from unlens.datasets.store import Dataset, is_dataset, psf_stem
from unlens.datasets.writer import DatasetWriter, create_dataset
from unlens.errors import InputError, naming
from unlens.files import write_atomically
from unlens.frame import Frame
from unlens.imaging.folders import plain_name
from unlens.imaging.psf import read_psf
from unlens.imaging.write import encode_npy
from unlens.progress import Progress, ignore_progress
from unlens.threads import in_threads


def import_dataset(
    source: Path, folder: Path, options: ImportOptions, progress: Progress = ignore_progress
) -> dict[str, Any]:
    """An import that was cut short goes on where it stopped."""
    listing = _list(source, options)
    items = listing.with_mask(options.mask)
    manifest = manifest_for(source, listing, items, options)
    paths = listing.psfs | ({manifest.lensless[0]: options.psf} if options.psf else {})
    psfs = {camera: _psf_file(camera, path, options) for camera, path in paths.items()}
    if not is_dataset(folder):
        create_dataset(folder, manifest, dict(psfs.values()))
    with DatasetWriter(folder, durable=False) as dataset:
        if dataset.manifest != manifest:
            raise InputError(f"{folder}: Another dataset is here.", hint="Name a new folder.")

        def convert(numbered: tuple[int, Item]) -> None:
            sample, item = numbered
            entry = Entry(id=sample, split=item.split or "train", source=item.name)
            try:
                frames = _frames_of(item, options)
                for name, frame in frames.items():
                    with naming(item.files[name]):
                        _check(frame, manifest.streams[name.partition(".")[0]])
            except InputError as error:
                dataset.commit(entry.model_copy(update={"status": "skipped", "reason": str(error)}))
            else:
                dataset.append(entry, frames)

        missing = _missing(items, dataset, options)
        for camera, (name, data) in psfs.items():
            if not (stored := dataset.psf_file(camera)):
                write_atomically(folder / name, data)
            elif stored.read_bytes() != data and paths[camera] == options.psf:
                raise InputError(f"{folder}: It has another PSF.", f"Remove {stored} first.")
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


def _missing(items: list[Item], dataset: Dataset, options: ImportOptions) -> list[tuple[int, Item]]:
    """Ids by position shift when the source gains a file, which would repeat some and miss some."""
    numbered = list(zip(_ids(items), items, strict=True))
    for sample, item in numbered:
        if sample not in dataset.index:
            continue
        entry = dataset.index[sample]
        if plain_name(entry.source) != item.name:
            raise InputError(
                f"{dataset.folder}: The source has gained or lost files since it was imported.",
                hint="Name a new folder.",
            )
        if entry.split != (item.split or "train") or _has_changed(item, entry, dataset, options):
            raise InputError(
                f"{dataset.folder}: The pictures or the split of {item.name} have changed since "
                "it was imported.",
                hint="Name a new folder.",
            )
    return [(sample, item) for sample, item in numbered if sample not in dataset.index]


def _has_changed(item: Item, entry: Entry, dataset: Dataset, options: ImportOptions) -> bool:
    """Only a file that was touched after its copy was made is read again."""
    if not (copy := dataset.path(entry.id, next(iter(item.files)))).exists():
        return False  # `verify` tells of it
    copied = copy.stat().st_mtime_ns
    files = [file.stat() for file in item.files.values() if isinstance(file, Path)]
    return any(max(file.st_mtime_ns, file.st_ctime_ns) >= copied for file in files) and not all(
        np.array_equal(frame.pixels, dataset.frame(entry, name).pixels)
        for name, frame in _frames_of(item, options).items()
    )


def _frames_of(item: Item, options: ImportOptions) -> dict[str, Frame]:
    return {name: frame_to_store(name, file, options) for name, file in item.files.items()}


def _ids(items: list[Item]) -> list[int]:
    """The numbers in the files' names, where those tell them apart."""
    numbers = [re.fullmatch(r"\D*(\d{1,7})", item.name) for item in items]
    ids = [int(number[1]) for number in numbers if number]
    return ids if len(set(ids)) == len(items) else list(range(len(items)))


def _check(frame: Frame, stream: Stream) -> None:
    if not stream.describes(frame):
        raise InputError(
            f"It is {describe(shape_of(frame.pixels))} at {frame.bit_depth} bits, unlike the first "
            f"file, of {describe(stream.shape)} at {stream.bit_depth}."
        )
