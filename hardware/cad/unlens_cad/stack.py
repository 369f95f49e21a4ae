"""The pieces that stand between a camera's base and its mask, and which of them make a distance.

Each piece plugs into the square bore of the one below, so every joint turns light through a
corner. Their heights double from one to the next, like weights for a balance.
"""

from typing import NamedTuple

from unlens.errors import InputError
from unlens.optics.designs import make_design
from unlens_cad.dimensions import CAMERAS, Board

BORE, PLUG_DEPTH = 16.0, 2.0
FLOOR, CARD_THICKNESS = 0.8, 0.6
HEADROOM = 0.4
"""Between the board's components and anything printed."""

STEP, LIFT = 0.2, 1.6
SHIMS, RISERS = (0.2, 0.4, 0.8), (3.2, 6.4)
MOST_ADDED = 19.0


class Stack(NamedTuple):
    risers: list[float]
    shims: list[float]
    lift: float
    """How much higher than the low plate this stack's plate seats its card."""
    distance: float

    @property
    def pieces(self) -> list[str]:
        """From the base up."""
        return [
            *(f"riser-{height}" for height in self.risers),
            *(f"shim-{height}" for height in self.shims),
            "plate-high" if self.lift else "plate-low",
        ]


def base_height(board: Board) -> float:
    """Tall enough that a plug in the bore clears everything on the board."""
    return max(board.parts_height, board.housing_height) + HEADROOM + PLUG_DEPTH


def least_distance(board: Board) -> float:
    """From the sensor to the top of the card, where the mask lies."""
    return base_height(board) - PLUG_DEPTH + FLOOR + CARD_THICKNESS - board.sensor_height


def stack_for(board: Board, distance: float) -> Stack:
    """The pieces that come nearest to `distance`."""
    least = least_distance(board)
    if not -STEP / 2 <= distance - least < MOST_ADDED + STEP / 2:
        raise InputError(
            f"The holder reaches from {least:.1f} to {least + MOST_ADDED:.1f} mm, "
            f"not {distance:g} mm."
        )
    total = left = round((distance - least) / STEP)
    used = []
    for height in (RISERS[-1], *RISERS[::-1], LIFT, *SHIMS[::-1]):
        if left >= (steps := round(height / STEP)):
            used.append(height)
            left -= steps
    return Stack(
        [height for height in used if height in RISERS],
        [height for height in used if height in SHIMS],
        LIFT * used.count(LIFT),
        round(least + total * STEP, 2),
    )


class Preset(NamedTuple):
    width: float
    height: float
    distance: float


def presets(camera: str) -> dict[str, Preset]:
    """The aperture and distance that `unlens mask design` gives this camera's sensor."""
    designs = {kind: make_design(kind, CAMERAS[camera]) for kind in ("diffuser", "rml")}
    return {
        kind: Preset(design.aperture_width_mm, design.aperture_height_mm, design.distance_mm)
        for kind, design in designs.items()
    }
