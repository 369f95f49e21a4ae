"""Which pictures of a published folder are for training, and which are held out."""

import csv
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from unlens.datasets.manifest import SPLITS, Split
from unlens.errors import InputError, blaming_the_file, naming
from unlens.files import as_text, read_at_most
from unlens.imaging.folders import natural_order

SPLIT_LIST = "dataset_{}.csv"
MAX_LIST_BYTES = 16 << 20

_PLD_TEST, _PLD_VALIDATION, _DLMD_LAST_TEST = 1000, 4000, 1001
_LONGEST_NAME = 255


def split_named(word: str) -> Split | None:
    word = "validation" if word.lower() in ("val", "valid", "dev") else word.lower()
    return next((split for split in SPLITS if split == word), None)


def listed_splits(root: Path, names: list[str], id_of: Callable[[str], str]) -> dict[str, Split]:
    """By the lists in `root`. Spreadsheets drop leading zeros, so 007 and 7 are one id here."""
    files = {
        split_named(path.stem.lower().removeprefix("dataset_")): path
        for path in sorted(root.glob("[dD]*_*.[cC][sS][vV]"))
    }
    lists = {split: files[split] for split in SPLITS if split in files}
    samples = defaultdict(list)
    for name in names if lists else ():
        samples[natural_order(name.casefold())].append(name)

    def named_by(cell: str) -> list[str]:
        """DLMD's lists name each picture as in im65.jpg.tiff."""
        stem = cell.replace("\\", "/").rpartition("/")[2][:_LONGEST_NAME].casefold()
        while stem and natural_order(id_of(stem)) not in samples:
            stem = stem.rpartition(".")[0]
        return samples.get(natural_order(id_of(stem)), [])

    splits: dict[str, Split] = {}
    unmatched = None
    for split, path in lists.items():
        with naming(path), blaming_the_file():
            rows = [*map(_first_cells, as_text(read_at_most(path, MAX_LIST_BYTES)).splitlines())]
        found = [name for row in rows for name in next(filter(None, map(named_by, row)), [])]
        splits |= dict.fromkeys(found, split)
        if any(rows) and not found:
            unmatched = path
    if unmatched and len(splits) < len(names):  # the rest would be trained on
        raise InputError(
            f"{unmatched}: It names none of the pictures here.",
            hint=f"Start each row with a name such as {names[0]}, or remove the list.",
        )
    return splits


def published_splits(origin: str, names: list[str]) -> dict[str, Split]:
    """The papers' splits, by id. A small sample of a dataset is left whole."""
    numbers = list(filter(str.isdecimal, names))
    if origin == "PLD" and int(numbers[-1]) >= _PLD_TEST + _PLD_VALIDATION:
        held_out = (name for name in numbers if int(name) < _PLD_TEST + _PLD_VALIDATION)
        return {name: "test" if int(name) < _PLD_TEST else "validation" for name in held_out}
    if origin == "DLMD" and len(names) > 2 * _DLMD_LAST_TEST:
        return {name: "test" for name in names if int(name[2:]) <= _DLMD_LAST_TEST}
    return {}


def _first_cells(line: str) -> list[str]:
    """With commas, semicolons or tabs between the cells: the shortest reading first."""
    rows = (next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in ",;\t")
    cells = {next(filter(None, map(str.strip, row)), "") for row in rows}
    return sorted(cells - {""}, key=len)
