"""A case for a Raspberry Pi 3, 4 or 5, with the camera on its lid and a tripod nut beneath."""

from build123d import Part, Pos

from unlens_cad.dimensions import Dimensions
from unlens_cad.holder import CASE_SCREWS, STACK_SCREWS
from unlens_cad.shapes import FAR, FREE, M2_5, block, corners, nut_block, rods

PI_WIDTH, PI_LENGTH, PI_THICKNESS = 85.0, 56.0, 1.6
PI_HOLES = corners(58, 49, (-PI_WIDTH / 2 + 3.5 + 29, 0))
WALL, STANDOFF, HEIGHT = 2.0, 4.0, 34.0
PI_LEVEL = WALL + STANDOFF
INSIDE = PI_WIDTH + 3, PI_LENGTH + 3
OUTSIDE = INSIDE[0] + 2 * WALL, INSIDE[1] + 2 * WALL
LID_SCREWS = corners(OUTSIDE[0] + 1, OUTSIDE[1] + 1)
LUG = 6.0

# One wide gap for each row of connectors, since their order differs between models.
USB_GAP, USB_HEIGHT = 54.0, 17.5
SIDE_GAP, SIDE_CENTRE, SIDE_HEIGHT = 56.0, -10.5, 9.0


def case(size: Dimensions) -> Part:
    """USB faces +x, power and HDMI −y, and the tripod +y."""
    shell = block(*OUTSIDE, 0, HEIGHT, radius=2) + rods(LUG, 0, HEIGHT, LID_SCREWS)
    shell += Pos(0, OUTSIDE[1] / 2) * nut_block(20, size.clearance)
    shell -= block(*INSIDE, WALL, FAR)
    shell += rods(6, WALL, PI_LEVEL, PI_HOLES)
    vents = [block(2.5, 30, -FAR, WALL, (x, 0)) for x in range(-28, 29, 7)]
    return shell - [
        *_gaps(PI_LEVEL, WALL + 1, FAR, 0),  # the bodies of the side's plugs reach below the board
        block(2 * WALL, 14, WALL, PI_LEVEL + 1, (-OUTSIDE[0] / 2, 0)),  # the SD card
        *vents,
        *rods(size.pilot * M2_5, 1, PI_LEVEL, PI_HOLES),
        *rods(size.pilot * M2_5, HEIGHT - 10, FAR, LID_SCREWS),
    ]


def lid(size: Dimensions) -> Part:
    """It rests on z = 0. A camera's base sits on top, with its board and ribbon in the window."""
    below = PI_LEVEL + PI_THICKNESS - HEIGHT
    tongues = _gaps(below + USB_HEIGHT, below + SIDE_HEIGHT, 0, size.clearance)
    body = block(*OUTSIDE, 0, WALL, radius=2) + rods(LUG, 0, WALL, LID_SCREWS) + tongues
    return body - [
        block(38, 42, -FAR, FAR, radius=1),
        *rods(M2_5 + FREE, at=[*LID_SCREWS, *CASE_SCREWS, *STACK_SCREWS]),
    ]


def _gaps(usb_bottom: float, side_bottom: float, top: float, clearance: float) -> list[Part]:
    """The stretches of wall that the case leaves out and the lid fills above the connectors."""
    x, y = ((inside + WALL) / 2 for inside in INSIDE)
    return [
        block(WALL, USB_GAP - 2 * clearance, usb_bottom, top, (x, 0)),
        block(SIDE_GAP - 2 * clearance, WALL, side_bottom, top, (SIDE_CENTRE, -y)),
    ]
