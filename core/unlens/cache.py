"""Arrays that take seconds to compute, kept on disk. Losing them costs only that time."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from unlens.arrays import Floats
from unlens.files import atomic_open

MAX_ENTRIES = 24


def cached(key: bytes, compute: Callable[[], dict[str, Floats]]) -> dict[str, Floats]:
    """`key` must change whenever the result would."""
    folder = Path(os.environ.get("UNLENS_CACHE") or user_cache_path("unlens")) / "set-up"
    path = folder / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as stored:
        return dict(np.load(stored))
    arrays = compute()
    with suppress(OSError):  # a read-only or full disk must not stop a reconstruction
        with atomic_open(path, durable=False) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
        for stale in sorted(folder.glob("*.npz"), key=os.path.getmtime)[:-MAX_ENTRIES]:
            stale.unlink()
    return arrays
