"""Parts for the optical bench, and the tools for calibrating and checking the fit."""

from build123d import Circle, Part, Plane, Polygon, Pos, Rot, extrude

from unlens.errors import InputError
from unlens_cad.dimensions import Dimensions
from unlens_cad.shapes import (
    FAR,
    FREE,
    M2_5,
    M3,
    M6,
    NUT_BLOCK_WIDTH,
    block,
    nut_block,
    nut_outline,
    prism,
    rods,
)
from unlens_cad.stack import BORE

WALL = 2.0
M6_HEAD = 11.0
CUBE_FENCE = 3.0
GRID = 25.0
"""Of a metric breadboard. Slots allow for an imperial one."""
TRIAL_PILOTS = (0.76, 0.8, 0.84, 0.88, 0.92)


def dart_lens_adapter(size: Dimensions) -> Part:
    """The dart with its lens mount, in a 2-inch disc. A grub screw presses it into one side."""
    pocket = size.dart_housing + 2 * size.clearance
    grub = Pos(0, 0, 6) * Rot(Y=90) * rods(size.pilot * M3, 0)[0]
    disc = prism(Circle(size.mount_diameter / 2 - size.clearance), 0, 10)
    return disc - [block(pocket, pocket, WALL, FAR), *rods(size.dart_housing - 4), grub]


def beamsplitter_holder(size: Dimensions) -> Part:
    """A pedestal that puts the cube's centre at the beam's height, with a low fence round it."""
    seat = size.beam_height - size.cube / 2
    if seat < 10:
        raise InputError(f"This cube needs a beam_height of at least {size.cube / 2 + 10:g} mm.")
    pocket = size.cube + 2 * size.clearance
    side = pocket + 2 * WALL
    return block(side, side, 0, seat + CUBE_FENCE, radius=WALL) - [
        block(pocket, pocket, seat, FAR),
        *rods(M6 + FREE),
        *rods(M6_HEAD, 3),
    ]


def divider(size: Dimensions) -> Part:
    """A wall between two optical paths, lying on its side with its slotted foot upright."""
    length, height = size.divider_length, size.divider_height
    foot = block(length, 3, 0, 24, (0, 1.5))
    reach = GRID * ((length / 2 - 12) // GRID)
    slots = [
        Pos(x, 0, 14) * Rot(X=90) * block(12, M6 + FREE, -5, 5, radius=3) for x in (-reach, reach)
    ]
    rib = Plane.YZ * Polygon((0, 0), (40, 0), (0, 24), align=None)
    body = block(length, height, 0, WALL, (0, height / 2)) + foot
    return body + extrude(rib, WALL / 2, both=True) - slots


def enclosure_corner(size: Dimensions) -> Part:
    """Joins two upright panels. Four stand on the bench, and four, turned over, carry the roof."""
    slot, arm, height = size.panel + 2 * size.clearance, 40.0, 22.0

    def square(start: float, end: float, bottom: float, top: float) -> Part:
        return block(end - start, end - start, bottom, top, ((start + end) / 2,) * 2)

    channel = square(WALL, FAR, WALL, FAR) - square(WALL + slot, FAR, 0, FAR)
    inside = square(2 * WALL + slot, FAR, WALL, FAR)
    screw = (2 * WALL + slot + arm) / 2
    return square(0, arm, 0, height) - [channel, inside, *rods(M6 + FREE, at=[(screw, screw)])]


def point_source(size: Dimensions) -> Part:
    """A lamp's socket, face down on z = 0, behind a 1 mm hole that foil can make smaller."""
    side = NUT_BLOCK_WIDTH
    body = block(side, side, 0, side) + Pos(0, side / 2) * nut_block(side, size.clearance)
    return body - [*rods(size.lamp_diameter + 2 * size.clearance, 1.2), *rods(1)]


def fit_test(size: Dimensions) -> Part:
    """Both boards' hole patterns round the bore, a tripod nut's seat, and pilot holes to try."""
    trials = [
        hole
        for index, share in enumerate(TRIAL_PILOTS)
        for hole in rods(share * M2_5, at=[(22 + 4 * index, -13)])
    ]
    return block(62, 40, 0, 2.4, (11, 0), radius=3) - [
        block(BORE, BORE, -FAR, FAR),
        *rods(size.pilot * size.module2.screw, at=size.module2.holes),
        *rods(size.pilot * size.hq.screw, at=size.hq.holes),
        prism(nut_outline(size.clearance), -FAR, FAR, (30, 6)),
        *trials,
    ]
