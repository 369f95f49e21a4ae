"""A shot as files to take away: a movie, and a zip of everything."""

import io
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2

from unlens.arrays import Picture8
from unlens.errors import UnlensError
from unlens.imaging.write import encode_npy
from unlens_device.gallery.shot import Shot
from unlens_device.gallery.store import Gallery


def encode_movie(pictures: Iterable[Picture8], fps: float) -> bytes:
    """WebM: the one format that browsers play and OpenCV's wheels can write.

    OpenCV prints that the tag VP80 "is not supported", and then writes it correctly.
    """
    with tempfile.TemporaryDirectory() as folder:
        path, writer = Path(folder, "movie.webm"), None
        try:
            for picture in pictures:
                size = picture.shape[1], picture.shape[0]
                writer = writer or cv2.VideoWriter(
                    str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"VP80"), fps, size
                )
                if not writer.isOpened():
                    raise UnlensError("This OpenCV cannot write WebM. The raw frames are saved.")
                writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
        finally:
            if writer:
                writer.release()
        return path.read_bytes()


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
