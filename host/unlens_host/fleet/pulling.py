"""Fetching what is needed to train for a device's own camera."""

import re
from pathlib import Path
from typing import Literal

from unlens.errors import InputError, naming
from unlens.files import write_atomically
from unlens.formats import Versioned, parse, read_record
from unlens.progress import Progress, ignore_progress
from unlens_device.cameras.base import SensorMode
from unlens_device.models.wire import Message, file_in
from unlens_host.fleet.link import Link

RECORD, PSF, DARK, ACTIVE_MODEL, CAPTURES = (
    "device.json",
    "psf.npy",
    "dark.npy",
    "active.unlens",
    "captures",
)
_CAPTURE = re.compile(rf"{CAPTURES}/[0-9a-z-]{{1,40}}\.png")


class Pulled(Versioned):
    format: Literal["unlens.pulled"] = "unlens.pulled"
    host: str
    mode: SensorMode | None = None
    model: str | None = None
    captures: int = 0


def pull(
    link: Link,
    host: str,
    folder: Path,
    shots: int,
    progress: Progress = ignore_progress,
) -> Pulled:
    """Into an empty folder, or one that holds an earlier pull from the same device."""
    record, occupied = folder / RECORD, any(folder.glob("[!.]*"))  # macOS leaves a .DS_Store
    if occupied and not (record.exists() and read_record(Pulled, record).host == host):
        raise InputError(f"{folder}: The folder holds other files.", hint="Name a new one.")
    names: list[str] = []

    def keep(note: Message) -> None:
        name, data = file_in(note)
        if name not in (PSF, DARK, ACTIVE_MODEL) and not _CAPTURE.fullmatch(name):
            raise InputError(f"The device sent a file that was not asked for, {name!r}.")
        with naming(folder):
            if not names:
                _describe(folder, Pulled(host=host))  # so that an interrupted pull can be repeated
            write_atomically(folder / name, data, durable=False)
        names.append(name)
        progress(len(names), shots + 4)

    about = link.ask({"do": "pull", "shots": shots}, keep)
    for outdated in {DARK, ACTIVE_MODEL}.difference(names):
        (folder / outdated).unlink(missing_ok=True)
    captures = sum(name.startswith(CAPTURES) for name in names)
    pulled = parse(Pulled, about | {"host": host, "captures": captures})
    _describe(folder, pulled)
    return pulled


def _describe(folder: Path, pulled: Pulled) -> None:
    write_atomically(folder / RECORD, pulled.model_dump_json(indent=1).encode())
