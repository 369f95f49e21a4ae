"""The files from which a mask is made: a mould to cast it in, and drawings to cut or print."""

import struct
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from unlens.arrays import Floats
from unlens.optics.mask import Mask, cell_centres

CARD_MM = 12.0
"""The side of the square cards that the printed mask holder takes."""
MOULD_FLOOR_MM, MOULD_WALL_MM, CAST_THICKNESS_MM, DRAFT_MM = 1.0, 1.5, 1.0, 0.2

_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def aperture_svg(mask: Mask) -> bytes:
    width, height = mask.aperture_width_mm, mask.aperture_height_mm
    return _card(mask, [(-width / 2, -height / 2, width / 2, height / 2)])


def pattern_svg(mask: Mask) -> bytes:
    """An amplitude mask, cut off at its aperture. Each run of open cells is one opening."""
    pitch_mm = mask.pitch_um / 1000
    rows, columns = mask.cells.shape
    changes = np.diff(np.pad(mask.cells > 0.5, [(0, 0), (1, 1)]))
    row, column = np.nonzero(changes)
    boxes = np.column_stack([column[::2], row[::2], column[1::2], row[::2] + 1])
    boxes_mm = (boxes - np.tile([columns / 2, rows / 2], 2)) * pitch_mm
    limits = np.tile([mask.aperture_width_mm / 2, mask.aperture_height_mm / 2], 2)
    return _card(mask, boxes_mm.clip(-limits, limits).tolist())


def _card(mask: Mask, openings: list[tuple[float, float, float, float]]) -> bytes:
    """Black is opaque. One path with holes, so that what is open is truly empty."""
    side = max(CARD_MM, mask.aperture_width_mm + 4, mask.aperture_height_mm + 4)
    half = side / 2
    path = "\n".join(
        f"M{left:.4f} {top:.4f}H{right:.4f}V{bottom:.4f}H{left:.4f}Z"
        for left, top, right, bottom in [(-half, -half, half, half), *openings]
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{side:g}mm" height="{side:g}mm" '
        f'viewBox="{-half:g} {-half:g} {side:g} {side:g}">\n'
        f'<path fill="black" fill-rule="evenodd" d="{path}"/>\n</svg>\n'
    ).encode()


def mould_stl(mask: Mask) -> Iterator[bytes]:
    """A binary STL, in mm, of a walled tray whose floor is the mask's negative and mirror image."""
    y, x = (cell_centres(count, mask.pitch_um / 1000) for count in mask.cells.shape)
    floor = MOULD_FLOOR_MM + (mask.cells.max() - mask.cells[::-1, ::-1]) / 1000
    rows, columns = _lines_that_matter(floor), _lines_that_matter(floor.T)
    z = np.pad(floor[np.ix_(rows, columns)], 2, constant_values=floor.max() + CAST_THICKNESS_MM)
    wall = np.array([DRAFT_MM, DRAFT_MM + MOULD_WALL_MM])
    y, x = (np.r_[line[0] - wall[::-1], line, line[-1] + wall] for line in (y[rows], x[columns]))
    top = np.stack([*np.meshgrid(x, y), z], axis=-1).astype(np.float32)

    rim = np.concatenate([top[0, :-1], top[:-1, -1], top[-1, :0:-1], top[:0:-1, 0], top[:1, 0]])
    foot = rim * np.array([1, 1, 0], np.float32)
    count = 2 * (len(y) - 1) * (len(x) - 1) + 3 * (len(rim) - 1)
    yield b"unlens mask mould, millimetres".ljust(80) + struct.pack("<I", count)
    for lower, upper in [*pairwise(top), (foot, rim)]:
        yield _triangles(lower[:-1], lower[1:], upper[1:])
        yield _triangles(lower[:-1], upper[1:], upper[:-1])
    yield _triangles(foot[1:], foot[:-1], np.zeros_like(foot[1:]))


def _lines_that_matter(heights: Floats) -> list[int]:
    """Rows that match both neighbours add nothing, and most of a lenslet mask's map is flat."""
    differs = (heights[1:] != heights[:-1]).any(axis=1)
    return np.flatnonzero(np.r_[True, differs] | np.r_[differs, True]).tolist()


def _triangles(first: Floats, second: Floats, third: Floats) -> bytes:
    triangles = np.zeros(len(first), _STL_TRIANGLE)
    normals = np.cross(second - first, third - first)
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    triangles["corners"] = np.stack([first, second, third], axis=1)
    return triangles.tobytes()
