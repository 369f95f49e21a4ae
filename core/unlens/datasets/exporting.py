"""Writing a dataset's processed, aligned pairs for other projects' loaders."""

import io
import json
import secrets
import shutil
import tarfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from unlens.arrays import Image
from unlens.datasets.folders import PLD_NUMBERS, PLD_PAIRS
from unlens.datasets.index import Entry
from unlens.datasets.manifest import SPLITS, Split
from unlens.datasets.pairs import Pair
from unlens.datasets.processed import ProcessedPairs
from unlens.datasets.splits import SPLIT_LIST
from unlens.datasets.store import Dataset
from unlens.errors import InputError
from unlens.imaging.psf import psf_at, read_psf
from unlens.imaging.write import as_counts, encode_npy, encode_png
from unlens.progress import Progress, ignore_progress
from unlens.threads import in_threads

SHARD_SAMPLES = 500
_ROW_GROUP = 20

Row = dict[str, Any]
Encoder = Callable[[Entry, Pair], Row]


class Shard(NamedTuple):
    split: Split
    number: int
    of: int
    rows: Iterator[Row]


def export_dataset(
    dataset: Dataset,
    folder: Path,
    layout: str,
    camera: str | None = None,
    progress: Progress = ignore_progress,
) -> int:
    """The folder appears only once it is complete. Gives the number of samples."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: The folder is not empty.", hint="Name a new one.")
    if not (count := len(dataset.refuse_damaged().index.ids())):
        raise InputError(f"{dataset.folder}: The dataset has no samples.")
    folder = folder.resolve()
    partial = folder.with_name(f".{secrets.token_hex(6)}.partial")
    partial.mkdir(parents=True)
    try:
        LAYOUTS[layout](dataset, partial, camera, progress)
        if folder.exists():
            folder.rmdir()
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return count


def _as_pld(dataset: Dataset, folder: Path, camera: str | None, progress: Progress) -> None:
    names = [dataset.manifest.choose(camera)] if camera else dataset.manifest.lensless
    if len(names) > len(PLD_PAIRS):
        raise InputError("PLD has room for two lensless cameras.", hint="Choose one with --camera.")
    spare = (slot for slot in PLD_PAIRS if slot not in names)
    slots = {n if n in PLD_PAIRS else next(spare): _processed(dataset, n) for n in names}

    def write(sample: int) -> None:
        for slot, pairs in slots.items():
            _, measurement, target = pairs.pair(dataset.index[sample])
            measurements, targets = (folder / name for name in PLD_PAIRS[slot])
            _write_tiff(measurements / f"4x_img_{sample}_cam_{PLD_NUMBERS[slot]}.tiff", measurement)
            _write_tiff(targets / f"warped_4x_undistorted_img_{sample}_cam_2.tiff", target)

    for _ in in_threads(write, dataset.index.ids(), progress, dataset.manifest.most_pixels):
        pass
    for slot, pairs in slots.items():
        _write_psf(pairs, folder / "psf" / f"psf_cam_{PLD_NUMBERS[slot]}.tiff")
    for split in SPLITS if dataset.manifest.has_splits else ():
        ids = dataset.index.ids(split)
        (folder / SPLIT_LIST.format(split)).write_text("".join(f"{sample}\n" for sample in ids))


def _as_huggingface(dataset: Dataset, folder: Path, camera: str | None, progress: Progress) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def encode(entry: Entry, pair: Pair) -> Row:
        images = {"lensless": pair.measurement, "lensed": pair.target}
        cells = {name: {"bytes": encode_png(as_counts(i))} for name, i in images.items()}
        source = entry.source.encode(errors="replace")  # a file's name need not be UTF-8
        return {"id": entry.id, "source": source, **cells}

    image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    features = {
        "id": {"dtype": "int64", "_type": "Value"},
        "source": {"dtype": "string", "_type": "Value"},
        "lensless": {"_type": "Image"},
        "lensed": {"_type": "Image"},
    }
    schema = pa.schema(
        zip(features, [pa.int64(), pa.string(), image, image], strict=True),
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pairs = _processed(dataset, camera)
    (folder / "data").mkdir()
    for split, number, of, rows in _shards(pairs, encode, progress):
        path = folder / "data" / f"{split}-{number:05d}-of-{of:05d}.parquet"
        with pq.ParquetWriter(path, schema, compression="none") as writer:
            while group := list(islice(rows, _ROW_GROUP)):
                writer.write_table(pa.Table.from_pylist(group, schema))
    _write_psf(pairs, folder / "psf.tiff")
    (folder / "README.md").write_text(
        "Lensless captures (`lensless`) and aligned targets (`lensed`), exported by unlens.\n"
        "They are 16-bit PNG files, of which Pillow keeps the upper 8 bits.\n"
        f"The picture lies within (top, bottom, left, right): {pairs.view.crop or 'the frame'}.\n"
    )


def _as_webdataset(dataset: Dataset, folder: Path, camera: str | None, progress: Progress) -> None:
    def encode(entry: Entry, pair: Pair) -> Row:
        about = entry.model_dump(include={"id", "split", "source"}) | {"crop": pairs.view.crop}
        return {
            f"{entry.id:07d}.lensless.npy": encode_npy(pair.measurement.astype(np.float16)),
            f"{entry.id:07d}.lensed.npy": encode_npy(pair.target.astype(np.float16)),
            f"{entry.id:07d}.json": json.dumps(about).encode(),
        }

    pairs = _processed(dataset, camera)
    for split, number, _, rows in _shards(pairs, encode, progress):
        with tarfile.open(folder / f"{split}-{number:06d}.tar", "w") as shard:
            for name, data in (member for row in rows for member in row.items()):
                header = tarfile.TarInfo(name)
                header.size = len(data)
                shard.addfile(header, io.BytesIO(data))
    _write_psf(pairs, folder / "psf.tiff")


def _processed(dataset: Dataset, camera: str | None) -> ProcessedPairs:
    return ProcessedPairs(dataset, camera, cached=False)


def _shards(pairs: ProcessedPairs, encode: Encoder, progress: Progress) -> Iterator[Shard]:
    """Each shard's rows must be read before the next shard."""
    index = pairs.dataset.index
    by_split = {split: index.ids(split) for split in SPLITS}

    def row(sample: int) -> Row:
        entry = index[sample]
        return encode(entry, pairs.pair(entry))

    samples = [sample for ids in by_split.values() for sample in ids]
    rows = in_threads(row, samples, progress, pairs.dataset.manifest.most_pixels)
    for split, ids in by_split.items():
        starts = range(0, len(ids), SHARD_SAMPLES)
        for number, start in enumerate(starts):
            size = min(SHARD_SAMPLES, len(ids) - start)
            yield Shard(split, number, len(starts), islice(rows, size))


def _write_tiff(path: Path, image: Image, dtype: type[np.integer] = np.uint8) -> None:
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, as_counts(image, dtype), photometric="rgb")


def _write_psf(pairs: ProcessedPairs, path: Path) -> None:
    if pairs.psf_file:
        psf = psf_at(read_psf(pairs.psf_file), pairs.shape)
        _write_tiff(path, 0.95 * psf / psf.max(), np.uint16)


LAYOUTS = {"pld": _as_pld, "huggingface": _as_huggingface, "webdataset": _as_webdataset}
