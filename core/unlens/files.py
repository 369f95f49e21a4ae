"""Reading files up to a limit, and writing them so that a crash never leaves half of one."""

import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from unlens.errors import InputError

_WAITS_FOR_READERS = (0.01, 0.05, 0.2, 0.5) if os.name == "nt" else ()
"""Windows will not replace a file while another program is reading it."""


def read_at_most(path: Path, limit: int) -> bytes:
    if path.stat().st_size > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise InputError(f"The file is larger than the limit of {size}.")
    return path.read_bytes()


def as_text(data: bytes) -> str:
    """UTF-8 with or without a BOM, or the UTF-16 that PowerShell and Excel write."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: This is not UTF-8 text.", "Save it as UTF-8.") from None


@contextmanager
def atomic_open(path: Path, *, mode: int = 0o666, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once it is complete.

    `durable` also makes it survive a power cut. Results that can be made again may skip that wait.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _rename(partial, path)
        if durable:
            sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def _rename(partial: Path, path: Path) -> Path:
    for seconds in _WAITS_FOR_READERS:
        with suppress(PermissionError):
            return partial.replace(path)
        time.sleep(seconds)
    return partial.replace(path)


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, durable: bool = True) -> None:
    with atomic_open(path, mode=mode, durable=durable) as file:
        file.write(data)


def sync_folder(folder: Path) -> None:
    """Make a rename inside `folder` survive a power cut. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
