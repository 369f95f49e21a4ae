"""A mask on disk: a folder with its map, its geometry, and the files to make it from."""

import io
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile
from pydantic import Field

from unlens.arrays import Floats, describe
from unlens.errors import InputError, naming
from unlens.files import atomic_open
from unlens.formats import Versioned, read_record
from unlens.imaging.decode import decode, read_bytes
from unlens.optics import fabrication
from unlens.optics.designs.base import (
    MAX_CELLS_ACROSS,
    ApertureSide,
    Distance,
    RefractiveIndex,
    SourceDistance,
)
from unlens.optics.mask import Mask
from unlens.optics.sensors import SENSORS, sensor_named

MANIFEST = "mask.json"
HEIGHTS, PATTERN = "height-map.tiff", "pattern.tiff"
MOULD, PATTERN_DRAWING, APERTURE_DRAWING = "mould.stl", "pattern.svg", "aperture.svg"
_FILES = MANIFEST, HEIGHTS, PATTERN, MOULD, PATTERN_DRAWING, APERTURE_DRAWING
_MAP_MARK = "unlens mask: "
_OWN_MARKS = {MANIFEST: '"unlens.mask"', HEIGHTS: _MAP_MARK, PATTERN: _MAP_MARK}


class MaskManifest(Versioned):
    format: Literal["unlens.mask"] = "unlens.mask"
    sensor: str
    pitch_um: float = Field(ge=0.1, le=1000)
    refractive_index: RefractiveIndex | None
    smooth: bool
    aperture_width_mm: ApertureSide
    aperture_height_mm: ApertureSide
    distance_mm: Distance
    source_mm: SourceDistance
    design: dict[str, Any] = Field(default_factory=dict)
    """How the map came about. Only a record: the map itself is what is read."""


_GEOMETRY = MaskManifest.model_fields.keys() - {"format", "format_version", "sensor", "design"}


def _is_our_own(path: Path) -> bool:
    if mark := _OWN_MARKS.get(path.name):
        return mark.encode() in read_bytes(path)
    return path.with_name(MANIFEST).exists()


def _refuse_others_files(folder: Path) -> None:
    """A mask's folder may be written again, but not a scan that has taken its map's place."""
    for path in (folder / name for name in _FILES):
        if path.exists() and not _is_our_own(path):
            raise InputError(
                f"{path}: unlens did not write this file, and would replace it.",
                hint="Choose another folder with -o.",
            )


def save_mask(folder: Path, mask: Mask, design: dict[str, Any]) -> list[str]:
    """Return the names of its files. They replace any mask that is there, once all are written."""
    _refuse_others_files(folder)
    sensor = next(name for name, known in SENSORS.items() if known == mask.sensor)
    geometry = {name: getattr(mask, name) for name in _GEOMETRY}
    manifest = MaskManifest(sensor=sensor, design=design, **geometry)
    files: dict[str, Iterable[bytes]] = (
        {PATTERN: [_tiff(mask)], PATTERN_DRAWING: [fabrication.pattern_svg(mask)]}
        if mask.refractive_index is None
        else {HEIGHTS: [_tiff(mask)], MOULD: fabrication.mould_stl(mask)}
    )
    files[APERTURE_DRAWING] = [fabrication.aperture_svg(mask)]
    files[MANIFEST] = [manifest.model_dump_json(indent=2).encode()]
    with ExitStack() as unnamed:  # they take their names in reverse, the manifest last
        for name, pieces in reversed(files.items()):
            file = unnamed.enter_context(atomic_open(folder / name))
            file.writelines(pieces)
            file.flush()
        for name in _FILES:  # so that no file of an old mask passes for the new one's
            (folder / name).unlink(missing_ok=True)
    return list(files)


def is_mask(path: Path) -> bool:
    return path.suffix.lower() == ".json" or (path / MANIFEST).is_file()


def load_mask(path: Path) -> Mask:
    """From a mask's folder, or the manifest in it."""
    path = path / MANIFEST if path.is_dir() else path
    manifest = read_record(MaskManifest, path)
    with naming(path):
        sensor = sensor_named(manifest.sensor)
    map_path = path.with_name(PATTERN if manifest.refractive_index is None else HEIGHTS)
    with naming(map_path):
        cells = _read_map(map_path, manifest)
    return Mask(cells, sensor=sensor, **manifest.model_dump(include=_GEOMETRY))


def _tiff(mask: Mask) -> bytes:
    """Float32, with the pitch in its resolution tags as ImageJ and profilometers read it."""
    file = io.BytesIO()
    meaning = "transmission" if mask.refractive_index is None else "height in micrometres"
    tifffile.imwrite(
        file,
        mask.cells,
        resolution=(1e4 / mask.pitch_um,) * 2,
        resolutionunit="CENTIMETER",
        description=f"{_MAP_MARK}{meaning}, cells of {mask.pitch_um:g} micrometres",
        metadata=None,
    )
    return file.getvalue()


def _read_map(path: Path, manifest: MaskManifest) -> Floats:
    cells = decode(read_bytes(path)).pixels
    if cells.ndim != 2 or cells.dtype.kind != "f" or not np.isfinite(cells).all():
        raise InputError("A mask's map is one plane of finite floating-point numbers.")
    needed_um = 1000 * np.array([manifest.aperture_height_mm, manifest.aperture_width_mm])
    if (np.multiply(cells.shape, manifest.pitch_um) < needed_um - 0.01).any():
        raise InputError(
            f"{describe(cells.shape)} cells of {manifest.pitch_um:g} µm do not fill the aperture."
        )
    if not 2 <= min(cells.shape) <= max(cells.shape) <= MAX_CELLS_ACROSS:
        raise InputError(f"A mask's map has 2 to {MAX_CELLS_ACROSS:,} cells each way.")
    if manifest.refractive_index is None and not 0 <= cells.min() <= cells.max() <= 1:
        raise InputError("An amplitude mask's transmission runs from 0 to 1.")
    return cells.astype(np.float32)
