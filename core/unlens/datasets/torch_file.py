"""Reading a 3×3 matrix that `torch.save` wrote, without running its pickle or needing torch."""

import io
import pickletools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from unlens.datasets.geometry import Points
from unlens.errors import InputError, blaming_the_file, naming
from unlens.files import read_at_most
from unlens.imaging.decode import decode_npy

MAX_BYTES = 1 << 16
_STORAGES = {"torch FloatStorage": "<f4", "torch DoubleStorage": "<f8"}


def read_matrix(path: Path) -> Points:
    """From a saved tensor, a saved NumPy array, or a true .npy file."""
    with naming(path):
        data = read_at_most(path, MAX_BYTES)
        with blaming_the_file("The file does not hold one 3×3 matrix"):
            array = _from_archive(data) if data.startswith(b"PK") else decode_npy(data)
            matrix = np.array(array, float).reshape(3, 3)
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
            raise InputError("The matrix is not a homography.")
        return matrix


def unzipped(data: bytes) -> dict[str, bytes]:
    """The start of each member, by name. Python would unpack bzip2 and LZMA with no limit."""
    members = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                with archive.open(member) as file:
                    members[member.filename] = file.read(MAX_BYTES)
    return members


def _from_archive(data: bytes) -> Any:
    members = {name.partition("/")[2]: member for name, member in unzipped(data).items()}
    # This only lists the pickle's instructions.
    listing = [(op.name, value) for op, value, _ in pickletools.genops(members["data.pkl"])]
    names = [name for name, _ in listing]
    if "BINPERSID" not in names:
        return _numpy_array(listing)
    (dtype,) = [_STORAGES[value] for _, value in listing if value in _STORAGES]
    after = listing[names.index("BINPERSID") :]
    offset, *numbers = [value for name, value in after if name.startswith("BININT")]
    shape, strides = np.split(np.array(numbers), 2)
    if shape.tolist() not in ([3, 3], [1, 3, 3]):
        raise ValueError(f"its shape is {shape}")
    places = int(offset or 0) + np.tensordot(strides, np.indices(shape.tolist()), 1)
    return np.frombuffer(members["data/0"], dtype)[places]


def _numpy_array(listing: list[tuple[str, Any]]) -> Any:
    """Its bytes are pickled as Latin-1 text, just after the flag for column-major order."""
    (dtype,) = [f"<{value}" for _, value in listing if value in ("f4", "f8")]
    length = 9 * np.dtype(dtype).itemsize
    (place,) = [n for n, (op, v) in enumerate(listing) if op == "BINUNICODE" and len(v) == length]
    flags = [name for name, _ in listing[:place] if name in ("NEWTRUE", "NEWFALSE")]
    values = np.frombuffer(listing[place][1].encode("latin-1"), dtype).reshape(3, 3)
    return values.T if flags[-1] == "NEWTRUE" else values
