"""Each reader with a sound file for it, and a seeded way to damage that file."""

import io
import json
import random
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import tifffile

import unlens
from unlens.bundle import Bundle, Model
from unlens.datasets import open_pairs
from unlens.datasets.inspection import describe_dataset, verify
from unlens.datasets.pld import read_lens
from unlens.datasets.torch_file import read_matrix
from unlens.imaging.read import read_photo
from unlens.imaging.write import _text_chunk, encode_npy, encode_png
from unlens.optics.store import load_mask

STORED = Path(__file__).parents[1] / "stored" / "core"
PIXELS = np.random.default_rng(0).integers(0, 255, (8, 12, 3), np.uint8)
ODD_VALUES = [None, True, -1, 0, 1, 2, 3e4, 10**9, 10**30, 1e-30, 1e300, "", "../é", [], {}, [[]]]
SAVED_TENSOR = (
    b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\nq\x00((X\x07\x00\x00\x00storageq\x01ctorch\n"
    b"FloatStorage\nq\x02X\x01\x00\x00\x000q\x03X\x03\x00\x00\x00cpuq\x04K\ttq\x05QK\x00K\x03K\x03"
    b"\x86q\x06K\x03K\x01\x86q\x07\x89ccollections\nOrderedDict\nq\x08)Rq\ttq\nRq\x0b."
)


def damaged_bytes(data, dice):
    data = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        place = dice.randrange(min(len(data), dice.choice([64, 400, 10**9])) + 1)
        junk = dice.choice([b"", b"\0", b"\xff" * 4, b"9" * 6, b"\x7f", dice.randbytes(2)])
        data[place : place + dice.choice([len(junk), len(junk), 0, 9])] = junk
    return bytes(data[: dice.randrange(len(data))] if dice.random() < 0.1 else data)


def damaged_json(data, dice):
    """Mostly sound JSON with one odd value, which gets further into a reader than noise does."""

    def changed(value):
        if not (isinstance(value, dict | list) and value) or dice.random() < 0.05:
            return dice.choice(ODD_VALUES)
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = changed(value[key])
        return value

    if dice.random() < 0.2:
        return damaged_bytes(data, dice)
    return json.dumps(changed(json.loads(data))).encode()


def damaged_lines(data, dice):
    lines = data.splitlines()
    line = dice.randrange(len(lines))
    lines[line] = damaged_json(lines[line], dice)
    return b"\n".join(lines) + b"\n"


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def damaged_archive(data, dice):
    """A checksum stops most damage at the door, so this also damages what lies behind it."""
    if dice.random() < 0.3:
        return damaged_bytes(data[::-1], dice)[::-1]  # a zip's directory is at its end
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "manifest.json" if "manifest.json" in members else dice.choice(list(members))
    members[name] = (damaged_json if name.endswith("json") else damaged_bytes)(members[name], dice)
    return zipped(members)


def noted_png(note):
    png = encode_png(PIXELS[..., 0])
    chunks = _text_chunk("unlens", note.decode("latin-1")) + _text_chunk(
        "unlens-layout", "quadrants"
    )
    return png[:33] + chunks + png[33:]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def read_noted(path):
    path.write_bytes(noted_png(path.read_bytes()))
    return read_picture(path)


def read_picture(path):
    assert np.isfinite(unlens.read_image(path)).all()
    read_photo(path)


def read_dataset(path):
    describe_dataset(path.parent)
    verify(path.parent, quick=True)
    for split in "test", "validation":
        assert np.isfinite(open_pairs(path.parent, split=split)[0][1:]).all()


def run_bundle(path):
    Model(Bundle.read(path)).verify()


class Reader(NamedTuple):
    read: Callable
    file: str
    sound: bytes | None = None
    """None for a file that is stored."""
    damage: Callable = damaged_bytes

    def trials(self, home, count, seed=0):
        """The sound file's path, and then that of each damaged one."""
        if not (home / "stored").exists():
            shutil.copytree(STORED, home / "stored")
        path, dice = home / "stored" / self.file, random.Random(seed)
        sound = self.sound or (STORED / self.file).read_bytes()
        try:
            for trial in range(count + 1):
                shutil.rmtree(path.parent / "view", ignore_errors=True)
                path.write_bytes(self.damage(sound, dice) if trial else sound)
                yield path
        finally:
            path.write_bytes(sound)


def _picture(kind):
    return Reader(read_picture, "x", saved(lambda f: PIL.Image.fromarray(PIXELS).save(f, kind)))


_LENS = {"camera_matrix": np.diag([900.0, 900, 1]), "dist_coeffs": np.zeros((1, 5))}
_TENSOR = {"m/data.pkl": SAVED_TENSOR, "m/data/0": np.eye(3, dtype="<f4").tobytes()}

READERS = {
    **{kind: _picture(kind) for kind in ("PNG", "JPEG", "BMP")},
    "TIFF": Reader(read_picture, "x", saved(lambda f: tifffile.imwrite(f, PIXELS, compression=8))),
    "npy": Reader(read_picture, "x", encode_npy(PIXELS)),
    "PNG note": Reader(
        read_noted, "x", b'{"bit_depth": 8, "black_level": 3, "bayer": "RGGB"}', damaged_json
    ),
    "torch matrix": Reader(read_matrix, "x", zipped(_TENSOR), damaged_archive),
    "lens": Reader(read_lens, "x", saved(lambda f: np.savez(f, **_LENS)), damaged_archive),
    "dataset.json": Reader(read_dataset, "dataset/dataset.json", damage=damaged_json),
    "metadata.jsonl": Reader(read_dataset, "dataset/metadata.jsonl", damage=damaged_lines),
    "mask.json": Reader(load_mask, "masks/mls/mask.json", damage=damaged_json),
    "mask map": Reader(lambda path: load_mask(path.parent), "masks/mls/pattern.tiff"),
    "live bundle": Reader(run_bundle, "bundles/two-pass.unlens", damage=damaged_archive),
    "solver bundle": Reader(run_bundle, "bundles/admm.unlens", damage=damaged_archive),
}
