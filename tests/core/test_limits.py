"""Every reader on damaged files, and on files past its limit."""

import io
import json
import os
import shutil
import struct
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import tifffile

import unlens
from tests.core.readers import PIXELS, READERS, STORED, saved
from unlens.datasets import open_pairs
from unlens.errors import InputError
from unlens.imaging.read import read_photo

MEMORY_CAP = 20e6


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, name):
    trials = READERS[name].trials(tmp_path, 40)
    READERS[name].read(next(trials))
    for path in trials:
        with suppress(InputError):
            READERS[name].read(path)


def assert_refused_in_little_memory(read, path, cause="limit"):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", [n for n in READERS if "bundle" not in n and "note" not in n])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    trials = READERS[name].trials(tmp_path, 0)
    os.truncate(path := next(trials), 2 << 30)  # the zeros take no room
    assert_refused_in_little_memory(READERS[name].read, path)
    trials.close()


def _tiff_claiming(height, width):
    file = io.BytesIO(saved(lambda f: tifffile.imwrite(f, PIXELS, compression=8, metadata=None)))
    with tifffile.TiffFile(file) as tiff:
        for tag, side in {
            "ImageLength": height,
            "RowsPerStrip": height,
            "ImageWidth": width,
        }.items():
            tiff.pages.first.tags[tag].overwrite(side)
    return file.getvalue()


def _npy_claiming(*shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    return saved(lambda file: np.lib.format.write_array_header_1_0(file, header))


def _with_size(name, marker, offset, size):
    data = READERS[name].sound
    place = data.index(marker) + offset
    return data[:place] + size + data[place + len(size) :]


CLAIMS = {
    "TIFF": _tiff_claiming(9000, 9000),
    "npy": _npy_claiming(9000, 9000),
    "npy stack": _npy_claiming(1000, 1000, 1000),
    "JPEG": _with_size("JPEG", b"\xff\xc0", 5, struct.pack(">HH", 60000, 60000)),
    "BMP": _with_size("BMP", b"BM", 18, struct.pack("<II", 9000, 9000)),
}


@pytest.mark.parametrize("read", [unlens.read_image, unlens.read_psf, read_photo])
@pytest.mark.parametrize("kind", CLAIMS)
def test_too_many_pixels_are_refused_from_the_header(tmp_path, read, kind):
    (tmp_path / "picture").write_bytes(CLAIMS[kind])
    assert_refused_in_little_memory(read, tmp_path / "picture")


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_calibration_file_never_unpacks_to_much(tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "bomb", "w", compression) as archive:
        archive.writestr("m/data.pkl", bytes(2 * int(MEMORY_CAP)))
    for name in "torch matrix", "lens":
        assert_refused_in_little_memory(READERS[name].read, tmp_path / "bomb", "The file")


def test_a_dataset_that_claims_huge_frames_is_refused(tmp_path):
    path = shutil.copytree(STORED / "dataset", tmp_path / "set") / "dataset.json"
    manifest = json.loads(path.read_bytes())
    manifest["streams"]["rml"]["shape"] = [40_000, 60_000]
    path.write_text(json.dumps(manifest))
    assert_refused_in_little_memory(open_pairs, path.parent)
