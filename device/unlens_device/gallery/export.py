"""A shot as files to take away: a movie, and a zip of everything."""

import io
import os
import re
import tempfile
import threading
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2

from unlens.arrays import Picture8, Shape, shape_of
from unlens.errors import UnlensError
from unlens.imaging.write import encode_npy
from unlens_device.gallery.shot import Shot
from unlens_device.gallery.store import Gallery

_moving_stderr = threading.Lock()


def encode_movie(pictures: Iterable[Picture8], fps: float) -> bytes:
    """WebM: the one format that browsers play and OpenCV's wheels can write."""
    with tempfile.TemporaryDirectory() as folder:
        path, writer = Path(folder, "movie.webm"), None
        try:
            for picture in pictures:
                writer = writer or _open_webm(path, fps, shape_of(picture))
                if not writer.isOpened():
                    raise UnlensError("This OpenCV cannot write WebM. The raw frames are saved.")
                writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        finally:
            if writer:
                writer.release()
        return path.read_bytes()


def _open_webm(path: Path, fps: float, shape: Shape) -> cv2.VideoWriter:
    """OpenCV prints that the tag VP80 "is not supported", past its own logger, and then writes it
    correctly. That line is dropped, and all else that was printed meanwhile is passed on."""
    vp8 = cv2.VideoWriter.fourcc(*"VP80")
    with _moving_stderr, tempfile.TemporaryFile() as printed, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(printed.fileno(), 2)
        try:
            return cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, vp8, fps, shape[::-1])
        finally:
            os.dup2(stderr.fileno(), 2)
            printed.seek(0)
            stderr.writelines(line for line in printed if b"'VP80' is not supported" not in line)


def download_name(shot: Shot, suffix: str) -> str:
    """The user's name for the shot, less what file systems and headers give a meaning to."""
    words = re.sub(r'[\s\x00-\x1f\x7f/\\:*?"<>|\u202a-\u202e\u2066-\u2069]+', " ", shot.name)
    return (words.strip(". ")[:60] or f"unlens-{shot.taken:%Y%m%d-%H%M%S}") + suffix


class _Pipe(io.RawIOBase):
    """Cannot seek, which makes `zipfile` write straight through."""

    def __init__(self) -> None:
        self._waiting = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self._waiting = bytes(self._waiting), bytearray()
        return taken


def stream_zip(gallery: Gallery, shot: Shot) -> Iterator[bytes]:
    """Made as it is sent, so that it needs no room on the disk and little memory."""
    optics, pipe = gallery.optics(shot), _Pipe()
    names = ["shot.json", "picture.png", *["movie.webm"] * shot.has_movie]
    files = [gallery.path(shot, name) for name in names]
    files += [gallery.raw_path(shot, index) for index in range(len(shot.frames))]
    with zipfile.ZipFile(pipe, "w", strict_timestamps=False) as archive:
        for name, array in ("psf", optics.psf), ("dark", optics.dark), ("ambient", optics.ambient):
            if array is not None:
                archive.writestr(f"{name}.npy", encode_npy(array))
        for file in files:
            archive.write(file, file.relative_to(gallery.path(shot, "")))
            yield pipe.take()
    yield pipe.take()
