"""Describing a dataset, and proving that it is whole."""

from pathlib import Path
from typing import Any, NamedTuple

from unlens.datasets.index import Entry
from unlens.datasets.layouts import list_published
from unlens.datasets.listing import Item, frame_of
from unlens.datasets.manifest import SPLITS
from unlens.datasets.store import Dataset, is_dataset
from unlens.errors import InputError
from unlens.imaging.pixels import AS_STORED
from unlens.progress import Progress, ignore_progress
from unlens.threads import in_threads

_SIZED_SAMPLES = 1000


class Verdict(NamedTuple):
    samples: int
    problems: list[str]
    damaged: list[int]
    skipped: list[str]


def verify(folder: Path, progress: Progress = ignore_progress, *, quick: bool = False) -> Verdict:
    """Unless `quick`, every frame is decoded as well as checked against its checksum."""
    if not is_dataset(folder):
        return _verify_published(folder, progress)
    dataset = Dataset(folder)
    index, ids = dataset.index, dataset.index.ids()
    problems = [f"{index.path}: Line {line} is damaged." for line in dataset.damaged_lines()]
    damaged, owners = [], dict[int, int]()
    checked = in_threads(
        lambda sample: _check(dataset, sample, quick), ids, progress, dataset.manifest.most_pixels
    )
    for sample, (found, mark) in zip(ids, checked, strict=True):
        if mark is not None and owners.setdefault(mark, sample) != sample:
            found.append(f"Sample {sample} repeats the frames of sample {owners[mark]}.")
        problems += found
        damaged += [sample] * bool(found)
    skipped = [f"Sample {n}: {index[n].reason}" for n in index.ids(status="skipped")]
    return Verdict(len(ids), problems, damaged, skipped)


def _check(dataset: Dataset, sample: int, quick: bool) -> tuple[list[str], int | None]:
    """Its problems, and a mark of its frames if a camera took them: noise makes those unique."""
    try:
        entry = dataset.index[sample]
    except InputError as error:
        return [str(error)], None
    names = dataset.manifest.streams.keys() | entry.frames
    found = [_problem(dataset, entry, name, quick) for name in sorted(names)]
    exposed = [(f.bytes, f.crc32) for f in entry.frames.values() if f.after_ms is not None]
    return list(filter(None, found)), hash(tuple(exposed)) if exposed else None


def _problem(dataset: Dataset, entry: Entry, name: str, quick: bool) -> str:
    try:
        if quick:
            dataset.read_bytes(entry, name)
            return ""
        frame = dataset.frame(entry, name)
    except InputError as error:
        return str(error)
    if not dataset.manifest.streams[name.partition(".")[0]].describes(frame):
        return f"{dataset.path(entry.id, name)}: The frame is not in its camera's mode."
    return ""


def _verify_published(folder: Path, progress: Progress) -> Verdict:
    def check(item: Item) -> str:
        try:
            for file in item.files.values():
                frame_of(file, AS_STORED)
        except InputError as error:
            return str(error)
        return ""

    listing = list_published(folder)
    problems = [f"{name} has no partner." for name in listing.unpaired]
    problems += filter(None, in_threads(check, listing.items, progress))
    return Verdict(len(listing.items), problems, [], [])


def describe_dataset(folder: Path) -> dict[str, Any]:
    if not is_dataset(folder):
        listing = list_published(folder)
        splits = [item.split for item in listing.items]
        return {
            "origin": listing.origin,
            "samples": len(splits),
            "splits": {split: splits.count(split) for split in SPLITS if split in splits},
            "unpaired": len(listing.unpaired),
        }
    dataset = Dataset(folder)
    manifest, index, ids = dataset.manifest, dataset.index, dataset.index.ids()
    sized = ids[:: len(ids) // _SIZED_SAMPLES + 1]
    size = sum(frame.bytes for sample in sized for frame in index[sample].frames.values())
    shown = {"role", "source", "shape", "bit_depth", "bayer", "exposure_us", "gain"}
    return {
        "origin": manifest.origin,
        "format_version": manifest.format_version,
        "samples": len(ids),
        "splits": {split: len(index.ids(split)) for split in SPLITS if manifest.has_splits},
        "skipped": len(index.ids(status="skipped")),
        "withdrawn": len(index.ids(status="withdrawn")),
        "damaged_lines": len(dataset.damaged_lines()),
        "bytes": size * len(ids) // max(len(sized), 1),
        "cameras": {
            name: stream.model_dump(include=shown) | {"psf": dataset.psf_file(name) is not None}
            for name, stream in manifest.streams.items()
        },
    }
