"""The mask holder. The optical axis is z, pointing at the scene, and each piece rests on z = 0."""

from build123d import Circle, Part, RectangleRounded, Sketch, SlotOverall

from unlens.optics.fabrication import CARD_MM
from unlens_cad.dimensions import Board, Dimensions, ScrewedBoard
from unlens_cad.shapes import FAR, FREE, M2_5, block, corners, funnel, prism, rods
from unlens_cad.stack import BORE, CARD_THICKNESS, FLOOR, HEADROOM, PLUG_DEPTH, base_height

STACK_SCREWS = (-21.5, 0.0), (21.5, 0.0)
CASE_SCREWS = corners(45, 36)
CLIP_SETBACK = 5.0
"""From the dart's edge to the screw of its clip."""
LEDGE = 0.8
"""How far the base overlaps the board's edge, all round."""
POST_WALL = 1.0
PLATE_FLANGE, COVER_FLANGE, PLUG_WALL = 1.6, 1.2, 1.0
POCKET_DEPTH = PLUG_DEPTH + PLATE_FLANGE - FLOOR
WINDOW = 7.0
CAST = 7.9
"""The side of a mask cast in the mould that `unlens mask design` writes."""


def base(board: ScrewedBoard, size: Dimensions) -> Part:
    """The board's front face is z = 0. It is screwed on from behind, into blind holes."""
    body = _base(RectangleRounded(52, 44, 4), board, size)
    posts = rods(size.pilot * board.screw + 2 * POST_WALL, 0, base_height(board), board.holes)
    pilots = rods(size.pilot * board.screw, 0, base_height(board) - 1, board.holes)
    return body + posts - pilots - _bore() - rods(size.pilot * M2_5, at=CASE_SCREWS)


def dart_adapter(size: Dimensions) -> Part:
    """A base for the bare Basler dart, shaped as a 2-inch optic. Two clips hold the board."""
    outline = Circle(size.mount_diameter / 2 - size.clearance)
    reach = size.dart.length / 2 + CLIP_SETBACK
    clip_screws = [(0, size.dart.centre[1] + side * reach) for side in (-1, 1)]
    return _base(outline, size.dart, size) - _bore() - rods(size.pilot * M2_5, at=clip_screws)


def dart_clip() -> Part:
    """Its screw is at the origin, and it reaches 1 mm over the board, whose back stays open."""
    reach = CLIP_SETBACK + 1
    return block(8, reach + 3, 0, 2, (0, (3 - reach) / 2), radius=1) - rods(M2_5 + FREE)


def shim(height: float) -> Part:
    return _flange(height) - _bore()


def riser(height: float, size: Dimensions) -> Part:
    """The bore narrows into the plug on a slope, which prints without support."""
    inside, socket = _plug_side(size) - 2 * PLUG_WALL, height - PLUG_DEPTH
    hollow = [
        block(inside, inside, -FAR, FAR),
        funnel(inside, BORE, socket - 1.2, socket),
        block(BORE, BORE, socket, FAR),
    ]
    return _flange(height) + _plug(size) - hollow


def plate(lift: float, size: Dimensions) -> Part:
    """The card lies in its pocket. The window is a slot, so that the floor prints as bridges."""
    top, pocket = PLATE_FLANGE + lift, CARD_MM + 2 * size.clearance
    hollow = [block(pocket, pocket, top - POCKET_DEPTH, FAR), block(pocket, WINDOW, -FAR, FAR)]
    return _flange(top) + _plug(size) - hollow


def card(width: float, height: float) -> Part:
    return block(CARD_MM, CARD_MM, 0, CARD_THICKNESS) - block(width, height, -FAR, FAR)


def cover(size: Dimensions) -> Part:
    """Holds the card down, centres a cast mask, and flares so as not to shade the aperture."""
    bottom, opening = CARD_THICKNESS - POCKET_DEPTH, CAST + size.clearance
    hollow = [
        block(opening, opening, -FAR, FAR),
        funnel(opening, CARD_MM - 1, bottom + 1, COVER_FLANGE),
    ]
    return _flange(COVER_FLANGE) + block(CARD_MM, CARD_MM, bottom, 0) - hollow


def _base(outline: Sketch, board: Board, size: Dimensions) -> Part:
    """A skirt surrounds the board's edge, and a hollow within the ledge clears its components."""
    gap = 2 * size.clearance
    return prism(outline, -board.thickness, base_height(board)) - [
        block(board.width + gap, board.length + gap, -FAR, 0, board.centre),
        block(
            board.width - 2 * LEDGE,
            board.length - 2 * LEDGE,
            0,
            board.parts_height + HEADROOM,
            board.centre,
        ),
        *rods(size.pilot * M2_5, at=STACK_SCREWS),
    ]


def _flange(height: float) -> Part:
    return prism(SlotOverall(49, 22), 0, height) - rods(M2_5 + FREE, at=STACK_SCREWS)


def _bore() -> Part:
    return block(BORE, BORE, -FAR, FAR)


def _plug(size: Dimensions) -> Part:
    return block(_plug_side(size), _plug_side(size), -PLUG_DEPTH, 0)


def _plug_side(size: Dimensions) -> float:
    return BORE - 2 * size.clearance
