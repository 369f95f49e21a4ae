"""Pictures of parts, drawn with a depth buffer so that no graphics card is needed."""

from collections.abc import Sequence

import cv2
import numpy as np
from build123d import Part

from unlens.arrays import Picture8
from unlens.optics.mask import Doubles

_BACKGROUND = (17, 19, 24)
_COLOURS = np.array(
    [(120, 170, 235), (240, 175, 90), (140, 205, 160), (215, 140, 190), (200, 200, 205)]
)
_OVERSAMPLE = 2
_TURN, _TILT = np.radians(-28), np.radians(36)
_RIGHT = np.array([np.cos(_TURN), -np.sin(_TURN), 0])
_UP = np.array([np.sin(_TURN) * np.sin(_TILT), np.cos(_TURN) * np.sin(_TILT), np.cos(_TILT)])
_VIEW = np.stack([_RIGHT, -_UP, np.cross(_RIGHT, _UP)])
_LIGHT = np.array([-0.35, -0.75, 0.56])


def triangles(part: Part) -> Doubles:
    points, faces = part.tessellate(0.02, 0.3)
    return np.array([[tuple(points[corner]) for corner in face] for face in faces])


def render(parts: Sequence[Part], width: int = 320, height: int = 240) -> Picture8:
    """The parts where they stand, each in its own colour, from above and to one side."""
    meshes = [triangles(part) @ _VIEW.T for part in parts]
    corners = np.concatenate(meshes)
    size = _OVERSAMPLE * np.array([width, height])
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    corners = (corners - (low + high) / 2) * (0.92 * size / (high - low)[:2]).min() + (*size / 2, 0)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    normals *= np.sign(normals[:, 2:])

    nearest, depth = _rasterise(corners, normals, *size)
    owner = np.repeat(np.arange(len(parts)) % len(_COLOURS), [len(mesh) for mesh in meshes])
    shades = _COLOURS[owner] * (0.55 + 0.45 * normals @ _LIGHT)[:, None]
    picture = np.vstack([shades, _BACKGROUND])[nearest]
    facing = np.vstack([normals, (0, 0, -1)])[nearest]
    for axis in (0, 1):
        crease = (facing * np.roll(facing, 1, axis)).sum(axis=2) < 0.85
        cliff = np.abs(depth - np.roll(depth, 1, axis)) * np.abs(facing[..., 2]) > 3
        picture[(crease | cliff) & (nearest >= 0)] *= 0.35
    shrunk: Picture8 = cv2.resize(
        picture.astype(np.uint8), (width, height), None, 0, 0, cv2.INTER_AREA
    )
    return shrunk


def _rasterise(
    corners: Doubles, normals: Doubles, width: int, height: int
) -> tuple[np.ndarray, Doubles]:
    """For each pixel, the index of the nearest triangle, or −1, and its depth."""
    nearest, depth = np.full((height, width), -1), np.full((height, width), -1e6)
    for index in np.flatnonzero(normals[:, 2] > 1e-3):
        triangle, normal = corners[index], normals[index]
        (left, top), (right, bottom) = (
            bound(triangle[:, :2], axis=0).astype(int) for bound in (np.min, np.max)
        )
        y, x = box = np.ogrid[top : bottom + 1, left : right + 1]
        sides = [
            (b[0] - a[0]) * (y - a[1]) >= (b[1] - a[1]) * (x - a[0])
            for a, b in zip(triangle, np.roll(triangle, 1, axis=0), strict=True)
        ]
        z = (normal @ triangle[0] - normal[0] * x - normal[1] * y) / normal[2]
        seen = (sides[0] == sides[1]) & (sides[1] == sides[2]) & (z > depth[box])
        window = np.s_[top : bottom + 1, left : right + 1]
        nearest[window][seen], depth[window][seen] = index, z[seen]
    return nearest, depth
