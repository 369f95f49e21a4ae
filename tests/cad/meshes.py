"""Measuring triangle meshes, with no help from the library that made them."""

import numpy as np

TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


def read_stl(path):
    data = path.read_bytes()
    triangles = np.frombuffer(data, TRIANGLE, offset=84)
    assert len(triangles) == int.from_bytes(data[80:84], "little")
    return triangles["corners"].astype(float)


def volume(mesh):
    return np.linalg.det(mesh).sum() / 6


def normals_and_areas(mesh):
    cross = np.cross(mesh[:, 1] - mesh[:, 0], mesh[:, 2] - mesh[:, 0])
    length = np.linalg.norm(cross, axis=1)
    return cross / length[:, None], length / 2


def edges(mesh):
    _, vertex = np.unique(mesh.reshape(-1, 3).round(5) + 0.0, axis=0, return_inverse=True)
    faces = vertex.reshape(-1, 3)
    return faces.ravel(), np.roll(faces, -1, axis=1).ravel()


def is_watertight(mesh):
    """Every edge is walked exactly once in each direction."""
    start, end = edges(mesh)
    forwards, backwards = np.sort(start * len(start) + end), np.sort(end * len(start) + start)
    return np.array_equal(forwards, backwards) and np.diff(forwards).all()


def count_shells(mesh):
    start, end = edges(mesh)
    labels = np.arange(start.max() + 1)
    while (labels[start] != labels[end]).any():
        np.minimum.at(labels, start, labels[end])
    return len(np.unique(labels))


def first_hits(mesh, origins, directions):
    """How far each ray goes before it meets the mesh, or infinity."""
    origins, directions = np.broadcast_arrays(np.atleast_2d(origins), np.atleast_2d(directions))
    corner, one, other = mesh[:, 0], mesh[:, 1] - mesh[:, 0], mesh[:, 2] - mesh[:, 0]
    normal = np.cross(one, other)
    scale = (normal**2).sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        reach = ((normal * corner).sum(axis=1) - origins @ normal.T) / (directions @ normal.T)
        u, v = (
            origins @ axis.T + reach * (directions @ axis.T) - (axis * corner).sum(axis=1)
            for axis in (np.cross(other, normal) / scale, np.cross(normal, one) / scale)
        )
        hit = (reach > 1e-4) & (u > -1e-9) & (v > -1e-9) & (u + v < 1 + 1e-9)
    return np.where(hit, reach, np.inf).min(axis=1)


def thinnest_wall(mesh):
    """The shortest way through the material, straight in from the middle of each triangle."""
    return first_hits(mesh, mesh.mean(axis=1), -normals_and_areas(mesh)[0]).min()
