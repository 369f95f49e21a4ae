"""A bundle on disk: one zip of a manifest and the files that it lists."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from unlens.arrays import Floats
from unlens.bundle.manifest import Manifest
from unlens.errors import InputError, naming
from unlens.files import atomic_open
from unlens.formats import parse

BUILTIN = Path(__file__).with_name("builtin")
SUFFIX = ".unlens"
MAX_UNPACKED_BYTES = 1 << 30
_MANIFEST, _MAX_MANIFEST_BYTES = "manifest.json", 1 << 20


def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob(f"*{SUFFIX}"))


def find_bundle(model: str | PathLike[str]) -> Path:
    """A built-in model's file, or the user's own."""
    if isinstance(model, str) and model in builtin_names():
        return BUILTIN / f"{model}{SUFFIX}"
    if not Path(model).exists():
        raise InputError(
            f"{model}: There is no such bundle file.",
            hint=f"The built-in models are {', '.join(builtin_names())}.",
        )
    return Path(model)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def pack(cls, manifest: Manifest, files: Mapping[str, bytes]) -> Self:
        hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        return cls(manifest.model_copy(update={"sha256": hashes}), files)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Check every file against its hash. Nothing is ever unpacked to disk."""
        with naming(path):
            try:
                with zipfile.ZipFile(path) as archive:
                    manifest = _read_manifest(archive)
                    bundle = cls.pack(manifest, {n: _member(archive, n) for n in manifest.sha256})
            except KeyError as error:
                raise InputError(f"The bundle is incomplete. {error.args[0]}.") from error
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
                raise InputError(f"This is not a bundle, or it is damaged ({error}).") from error
            for name, expected in manifest.sha256.items():
                if bundle.manifest.sha256[name] != expected:
                    raise InputError(f"The bundle is damaged: {name} does not match its checksum.")
            return bundle

    def write(self, path: Path) -> None:
        members = {_MANIFEST: self.manifest.model_dump_json(indent=1).encode(), **self.files}
        with naming(path), atomic_open(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                # A bare ZipInfo has a fixed date, so equal models give equal files.
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)

    def file(self, name: str) -> bytes:
        if name not in self.files:
            raise InputError(f"The bundle is incomplete: it does not list {name}.")
        return self.files[name]

    def array(self, name: str) -> Floats:
        stored = np.load(io.BytesIO(self.file(name)), allow_pickle=False)
        return np.asarray(stored, np.float32)


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"A member is too large: the limit is {MAX_UNPACKED_BYTES >> 20} MiB in all."
        )
    for name in archive.namelist():
        if name.startswith(("/", "\\")) or ".." in name:
            raise InputError(f"The bundle has a member with an unsafe name, {name!r}.")
    if archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise InputError("The bundle's manifest is too large.")
    with naming(_MANIFEST):
        return parse(Manifest, _member(archive, _MANIFEST))


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than its stated size. Only deflate can be stopped there."""
    stated = archive.getinfo(name)
    if stated.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is packed with another method than deflate.")
    with archive.open(stated) as member:
        return member.read(stated.file_size)
