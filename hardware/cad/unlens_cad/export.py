"""Writing parts as files, with pictures of them."""

import tempfile
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from build123d import Pos, Rot, export_step, export_stl

from unlens.errors import InputError, naming
from unlens.files import write_atomically
from unlens.imaging.sheet import wrapped_sheet
from unlens.imaging.write import encode_png
from unlens.progress import Progress
from unlens_cad import case
from unlens_cad.catalogue import assemble, catalogue
from unlens_cad.dimensions import Dimensions, ScrewedBoard
from unlens_cad.render import render
from unlens_cad.shapes import FAR, block

_SHEET_COLUMNS = 6


def export_parts(
    patterns: Sequence[str], size: Dimensions, folder: Path, progress: Progress
) -> list[str]:
    """Nothing is written unless every part can be built."""
    recipes = catalogue(size)
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in recipes):
            raise InputError(f"No part is called {pattern!r}.", f"They are {', '.join(recipes)}.")
    names = [name for name in recipes if any(fnmatch(name, pattern) for pattern in patterns)]
    pictures = []
    with tempfile.TemporaryDirectory() as scratch:
        for done, name in enumerate(names):
            progress(done, len(names))
            with naming(name):
                part = recipes[name].on_the_bed()
                if len(part.solids()) != 1 or not part.is_valid:
                    raise InputError("With these dimensions it is not one solid.")
            export_stl(part, Path(scratch, f"{name}.stl"), tolerance=0.02, angular_tolerance=0.4)
            export_step(part, Path(scratch, f"{name}.step"))
            pictures.append(render([part], 240, 180))
        for path in Path(scratch).iterdir():
            write_atomically(folder / path.name, path.read_bytes(), durable=False)
    sheet = wrapped_sheet(pictures, names, _SHEET_COLUMNS, 240)
    write_atomically(folder / "parts.png", encode_png(sheet), durable=False)
    return names


def export_assembly(camera: str, distance: float, size: Dimensions, folder: Path) -> None:
    """A picture of the holder pulled apart, cut through, and on the Pi's case."""
    pieces = [part for _, part in assemble(camera, f"card-{camera}-diffuser", distance, size)]
    near_half = block(FAR, FAR, -FAR, FAR, (0, -FAR / 2))
    views = {
        "In order, from the base up": [Pos(Z=16 * at) * part for at, part in enumerate(pieces)],
        "Cut through the optical axis": [part - near_half for part in pieces],
    }
    board = size.board(camera)
    if isinstance(board, ScrewedBoard):
        on_lid = Pos(Z=case.HEIGHT + case.WALL + board.thickness)
        whole = [on_lid * part for part in pieces]
        whole += [case.case(size), Pos(Z=case.HEIGHT) * case.lid(size)]
        views["On the case"] = [Rot(Z=-90) * part for part in whole]
    sheet = wrapped_sheet([render(parts, 440, 440) for parts in views.values()], [*views], 3, 440)
    write_atomically(folder / "assembly.png", encode_png(sheet), durable=False)
