"""The device's disk: room on it, who owns the state folder, and files of arrays."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from unlens.arrays import Image
from unlens.errors import InputError, naming
from unlens.files import atomic_open
from unlens.formats import Record, RecordT, parse
from unlens_device.errors import BusyError, StorageError

RESERVE_BYTES = 200 * 10**6
"""Shots and datasets leave this much free, so that settings and the system can still write."""


def free_bytes(folder: Path) -> int:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return shutil.disk_usage(existing).free


def require_room(folder: Path) -> None:
    if (free := free_bytes(folder)) < RESERVE_BYTES:
        raise StorageError(
            f"The disk is nearly full ({free // 10**6} MB free), so saving has stopped.",
            hint="Delete some shots in the gallery.",
        )


@contextmanager
def owning(state: Path) -> Iterator[None]:
    """Keep a second unlens out of this state folder. The lock ends with the process."""
    state.mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = FileLock(state / "lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(
            f"Another unlens is using {state}.",
            hint="Stop it (the service: sudo systemctl stop unlens), or give another --state.",
        ) from None
    try:
        yield
    finally:
        lock.release()


def save_arrays(path: Path, record: Record, **arrays: Image | None) -> None:
    """One file holds both, so no crash can part a record from its arrays."""
    present = {name: array for name, array in arrays.items() if array is not None}
    with atomic_open(path) as file:
        np.savez(file, record=np.array(record.model_dump_json()), **present)  # type: ignore[arg-type]


def load_arrays(path: Path, kind: type[RecordT]) -> tuple[RecordT, dict[str, Image]]:
    with naming(path), path.open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            text = str(arrays.pop("record"))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError("The file is damaged.") from error
        return parse(kind, text.encode()), arrays
