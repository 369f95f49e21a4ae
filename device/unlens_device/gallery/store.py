"""The gallery on disk.

A shot exists exactly while its `shot.json` does. That file is written after everything it names
and removed before them, so a crash or a full disk leaves whole shots only.
"""

import hashlib
import logging
import os
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from unlens.arrays import Picture8, shape_of
from unlens.errors import InputError
from unlens.files import sync_folder, write_atomically
from unlens.formats import read_record
from unlens.frame import Frame
from unlens.imaging.read import read_frame
from unlens.imaging.resize import fit_within, resize
from unlens.imaging.write import encode_frame, encode_jpeg, encode_png
from unlens_device.errors import NotFoundError
from unlens_device.gallery.shot import Kind, OpticsRecord, SavedFrame, Shot
from unlens_device.live.developer import Developer, Optics
from unlens_device.storage import load_arrays, require_room, save_arrays

log = logging.getLogger(__name__)

THUMBNAIL_PIXELS = 240 * 400
_SHOT_ID = re.compile(r"[0-9]{6}-[0-9a-f]{6}")
_ABANDONED_AFTER_S = 3600


class Gallery:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()

    def add(
        self, kind: Kind, frame: Frame, developer: Developer, picture: Picture8, name: str = ""
    ) -> Shot:
        require_room(self.folder)
        with self._lock:
            number = int(next(iter(self._ids()), "0")[:6]) + 1
            shot = Shot(
                id=f"{number:06}-{secrets.token_hex(3)}",
                kind=kind,
                name=name,
                frames=(SavedFrame(exposure_us=frame.exposure_us, gain=frame.gain, at_s=0),),
                optics=self._keep_optics(developer.optics, developer.recipe.focus),
                recipe=developer.recipe,
                look=developer.look,
            )
            try:
                write_atomically(self.raw_path(shot, 0), encode_frame(frame))
                self._write_picture(shot, picture)
                self._write(shot)
                sync_folder(self.folder)
            except OSError:
                shutil.rmtree(self.folder / shot.id, ignore_errors=True)
                raise
            return shot

    def add_frame(self, shot_id: str, frame: Frame, at_s: float) -> Shot:
        require_room(self.folder)
        saved = SavedFrame(exposure_us=frame.exposure_us, gain=frame.gain, at_s=round(at_s, 3))
        png = encode_frame(frame)
        with self._lock:
            shot = self.get(shot_id)
            write_atomically(self.raw_path(shot, len(shot.frames)), png)
            return self.change(shot_id, frames=(*shot.frames, saved))

    def set_result(
        self, shot_id: str, developer: Developer, picture: Picture8, movie: bytes | None = None
    ) -> Shot:
        require_room(self.folder)
        with self._lock:
            shot = self.get(shot_id)
            if movie:
                write_atomically(self.path(shot, "movie.webm"), movie)
            self._write_picture(shot, picture)
            recipe, look = developer.recipe, developer.look
            return self.change(shot_id, recipe=recipe, look=look, has_movie=bool(movie))

    def change(self, shot_id: str, **changes: object) -> Shot:
        with self._lock:
            shot = self.get(shot_id).model_copy(update=changes)
            self._write(shot)
            return shot

    def delete(self, shot_id: str) -> None:
        with self._lock:
            shot = self.get(shot_id)
            self.path(shot, "shot.json").unlink()
            shutil.rmtree(self.folder / shot.id)
            # Judged by the bytes, so that a shot which this release cannot read still counts.
            nearest = sorted(self._ids(), key=lambda other: abs(int(other[:6]) - int(shot.id[:6])))
            for other in nearest:
                with suppress(FileNotFoundError):
                    if shot.optics.encode() in (self.folder / other / "shot.json").read_bytes():
                        return
            self._optics_path(shot.optics).unlink(missing_ok=True)

    def get(self, shot_id: str) -> Shot:
        path = self.folder / shot_id / "shot.json"
        if not (_SHOT_ID.fullmatch(shot_id) and path.exists()):
            raise NotFoundError("There is no such shot.", "It may have been deleted.")
        # The folder's name wins, so that a copied folder is a shot of its own.
        return read_record(Shot, path).model_copy(update={"id": shot_id})

    def page(self, before: str | None = None, limit: int = 60) -> list[Shot]:
        """The newest shots, or those older than the one with the id `before`."""
        return list(islice(self._shots(before), limit))

    def frame(self, shot: Shot, index: int) -> Frame:
        saved, frame = shot.frames[index], read_frame(self.raw_path(shot, index))
        return replace(frame, exposure_us=saved.exposure_us, gain=saved.gain)

    def optics(self, shot: Shot) -> Optics:
        record, arrays = load_arrays(self._optics_path(shot.optics), OpticsRecord)
        dark, ambient = arrays.get("dark"), arrays.get("ambient")
        return Optics(record.mode, arrays["psf"], record.framing, dark, ambient)

    def path(self, shot: Shot, name: str) -> Path:
        return self.folder / shot.id / name

    def raw_path(self, shot: Shot, index: int) -> Path:
        return self.path(shot, f"raw/{index:04}.png")

    def sweep(self) -> None:
        """Free the space of writes that a crash cut short."""
        for folder in self.folder / "optics", *(self.folder / name for name in self._ids()):
            with self._lock, suppress(OSError):
                whole = folder.name == "optics" or (folder / "shot.json").exists()
                for path in folder.rglob(".*.partial") if whole else [folder]:
                    if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S:
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
            time.sleep(0.005)  # the live view and new shots come first

    def _ids(self) -> list[str]:
        """Newest first. They are numbered, since a Pi with no network does not know the time."""
        names = os.listdir(self.folder) if self.folder.exists() else []  # noqa: PTH208 - quicker
        return sorted(filter(_SHOT_ID.fullmatch, names), reverse=True)

    def _shots(self, before: str | None) -> Iterator[Shot]:
        for shot_id in self._ids():
            try:
                if before is None or shot_id < before:
                    yield self.get(shot_id)
            except NotFoundError:
                continue
            except InputError as error:
                log.warning("Skipped %s", error)

    def _write(self, shot: Shot) -> None:
        write_atomically(self.path(shot, "shot.json"), shot.model_dump_json(indent=1).encode())

    def _write_picture(self, shot: Shot, picture: Picture8) -> None:
        small = resize(picture, fit_within(shape_of(picture), THUMBNAIL_PIXELS))  # type: ignore[arg-type]
        write_atomically(self.path(shot, "picture.png"), encode_png(picture))
        write_atomically(self.path(shot, "thumbnail.jpg"), encode_jpeg(small))  # type: ignore[arg-type]

    def _keep_optics(self, optics: Optics, focus: float | None) -> str:
        """Shots share one copy of their optics, named by its contents."""
        record = OpticsRecord(mode=optics.mode, framing=optics.framing)
        arrays = {"psf": optics.focused(focus), "dark": optics.dark, "ambient": optics.ambient}
        digest = hashlib.sha256(record.model_dump_json().encode())
        for label, array in arrays.items():
            digest.update(label.encode())
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        name = digest.hexdigest()[:24]
        if not self._optics_path(name).exists():
            save_arrays(self._optics_path(name), record, **arrays)
        return name

    def _optics_path(self, name: str) -> Path:
        return self.folder / "optics" / f"{name}.npz"
