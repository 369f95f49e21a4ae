"""Every part by name, and how the holder's pieces go together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from build123d import Part, Pos, Rot

from unlens_cad import bench, case, holder
from unlens_cad.dimensions import CAMERAS, Dimensions, ScrewedBoard
from unlens_cad.stack import LIFT, RISERS, SHIMS, base_height, presets, stack_for


class Recipe(NamedTuple):
    build: Callable[[], Part]
    prints_upside_down: bool = False

    def on_the_bed(self) -> Part:
        """Turned so that it prints without support."""
        part = Rot(X=180 * self.prints_upside_down) * self.build()
        return Pos(Z=-part.bounding_box().min.Z) * part


def catalogue(size: Dimensions) -> dict[str, Recipe]:
    recipes = {"fit-test": Recipe(partial(bench.fit_test, size))}
    for camera in CAMERAS:
        board = size.board(camera)
        recipes[f"base-{camera}"] = Recipe(
            partial(holder.base, board, size)
            if isinstance(board, ScrewedBoard)
            else partial(holder.dart_adapter, size),
            True,
        )
    recipes |= {f"riser-{h}": Recipe(partial(holder.riser, h, size), True) for h in RISERS}
    recipes |= {f"shim-{h}": Recipe(partial(holder.shim, h)) for h in SHIMS}
    recipes |= {
        "plate-low": Recipe(partial(holder.plate, 0, size), True),
        "plate-high": Recipe(partial(holder.plate, LIFT, size), True),
        "cover": Recipe(partial(holder.cover, size), True),
        "case": Recipe(partial(case.case, size)),
        "case-lid": Recipe(partial(case.lid, size), True),
        "point-source": Recipe(partial(bench.point_source, size)),
        "dart-clip": Recipe(holder.dart_clip),
        "dart-lens-adapter": Recipe(partial(bench.dart_lens_adapter, size)),
        "beamsplitter-holder": Recipe(partial(bench.beamsplitter_holder, size)),
        "divider": Recipe(partial(bench.divider, size)),
        "enclosure-corner": Recipe(partial(bench.enclosure_corner, size)),
        "card-custom": Recipe(partial(holder.card, size.aperture_width, size.aperture_height)),
    }
    for camera in CAMERAS:
        for kind, (width, height, _) in presets(camera).items():
            recipes[f"card-{camera}-{kind}"] = Recipe(partial(holder.card, width, height))
    return recipes


def assemble(camera: str, card: str, distance: float, size: Dimensions) -> list[tuple[str, Part]]:
    """The holder from its base up, in place over a board whose front face is z = 0."""
    recipes, board = catalogue(size), size.board(camera)
    stack = stack_for(board, distance)
    levels = [0, base_height(board)]
    for height in (*stack.risers, *stack.shims):
        levels.append(levels[-1] + height)
    top = levels[-1] + holder.PLATE_FLANGE + stack.lift
    names = [f"base-{camera}", *stack.pieces, card, "cover"]
    levels += [top - holder.POCKET_DEPTH, top]
    return [(name, Pos(Z=z) * recipes[name].build()) for name, z in zip(names, levels, strict=True)]
