"""Local copies of Hugging Face datasets: Parquet from the Hub, or Arrow files from a cache."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from unlens.datasets.folders import find_psf
from unlens.datasets.index import AMBIENT, MAX_ID
from unlens.datasets.listing import LENSED, LENSLESS, File, Item, Listing, Packed
from unlens.datasets.manifest import SPLITS, Split
from unlens.datasets.splits import split_named
from unlens.errors import InputError, MissingExtraError
from unlens.imaging.folders import plain_name

_COLUMNS = {"lensless": LENSLESS, "lensed": LENSED, "ambient": LENSLESS + AMBIENT}
_LABELS = "id", "mask_label"
_PLACES = "*", "*/*", "*/*/*", "snapshots/*/data/*", "default/*/*/*"
_DEFAULT_TEST_SHARE = 0.15
_MAX_GROUP_BYTES = 4 << 30


def list_tables(folder: Path) -> Listing | None:
    for place in _PLACES:
        for kind in "parquet", "arrow":
            found = folder.glob(f"{place}.{kind}")
            if tables := sorted(t for t in found if not t.name.startswith((".", "cache-"))):
                return _list(folder, tables)
    return None


def _list(folder: Path, tables: list[Path]) -> Listing:
    items: list[Item] = []
    for table in tables:
        split = _split_of(table)
        with _reading(table):
            for part, row, small, columns in _rows(table):
                files: dict[str, File] = {
                    stream: Packed(
                        f"{table}, {column} {row}", partial(_read, table, part, column, row)
                    )
                    for column, stream in _COLUMNS.items()
                    if column in columns
                }
                name = plain_name(str(small.get("id", len(items))))
                items.append(Item(name, files, split, small.get("mask_label")))
    if not items:
        raise InputError(f"{folder}: The dataset is empty.")
    if all(item.split == "train" for item in items):
        # The Hub calls a dataset's only split train. LenslessPiCam then tests on its first part.
        tests = int(_DEFAULT_TEST_SHARE * len(items))
        items = [i._replace(split="test" if n < tests else "train") for n, i in enumerate(items)]
    psf = find_psf(folder) or find_psf(tables[0].parent.parent)
    return Listing("Hugging Face", items, psfs={LENSLESS: psf} if psf else {})


def _split_of(table: Path) -> Split:
    named = set(map(split_named, [table.parent.name, *re.split(r"[-_.]", table.stem)]))
    return next((split for split in reversed(SPLITS) if split in named), "train")


def _rows(table: Path) -> Iterator[tuple[int, int, dict[str, Any], list[str]]]:
    """Each row's part, its place in that, its small values, and the table's columns."""
    import pyarrow.parquet

    if table.suffix == ".parquet":
        file = pyarrow.parquet.ParquetFile(table)
        columns, groups = file.schema_arrow.names, range(file.num_row_groups)
        largest = max((file.metadata.row_group(n).total_byte_size for n in groups), default=0)
        if file.metadata.num_rows > MAX_ID + 1 or largest > _MAX_GROUP_BYTES:
            raise InputError(
                f"{table}: It is past the limit of {MAX_ID + 1:,} rows, or of "
                f"{_MAX_GROUP_BYTES >> 30} GiB in one row group."
            )
        parts = [file.read_row_group(n, [c for c in _LABELS if c in columns]) for n in groups]
    else:
        whole = _part(table, 0)
        columns = whole.column_names
        parts = [whole.select([c for c in _LABELS if c in columns])]
    if not {"lensless", "lensed"} <= set(columns):
        raise InputError(
            f"{table}: It has no columns lensless and lensed, but {', '.join(columns)}."
        )
    for number, part in enumerate(parts):
        values = part.to_pydict()
        for row in range(part.num_rows):
            yield number, row, {name: column[row] for name, column in values.items()}, columns


def _part(table: Path, number: int) -> Any:
    return _cached_part(table, number, table.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _cached_part(table: Path, number: int, version: int) -> Any:
    import pyarrow.parquet

    if table.suffix == ".parquet":
        return pyarrow.parquet.ParquetFile(table).read_row_group(number)
    return pyarrow.ipc.open_stream(pyarrow.memory_map(str(table))).read_all()


def _read(table: Path, part: int, column: str, row: int) -> bytes:
    with _reading(table):
        cell = _part(table, part)[column][row].as_py()
    if not isinstance(cell, dict) or not cell.get("bytes"):
        raise InputError("The table does not hold the picture itself.")
    return bytes(cell["bytes"])


@contextmanager
def _reading(table: Path) -> Iterator[None]:
    try:
        import pyarrow
    except ModuleNotFoundError as error:
        raise MissingExtraError("A Hugging Face dataset", "host", error) from error
    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{table}: The file is damaged.", hint="If it is only a few lines long: git lfs pull"
        ) from error
