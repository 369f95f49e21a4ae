"""Prisms between two heights, from which every part is added up and cut."""

from collections.abc import Iterable
from math import cos, pi

from build123d import (
    Circle,
    Part,
    Pos,
    Rectangle,
    RectangleRounded,
    RegularPolygon,
    Rot,
    Sketch,
    extrude,
    loft,
)

from unlens_cad.dimensions import Point

FAR = 500.0
"""Beyond any part, for a cut that goes right through."""
M2_5, M3, M6, QUARTER_INCH = 2.5, 3.0, 6.0, 6.35
FREE = 0.4
"""Added to a screw's diameter for a hole that it passes through."""
NUT_ACROSS_FLATS, NUT_THICKNESS = 11.11, 5.6
"""A 1/4-20 UNC nut, as on tripods."""
NUT_BLOCK_WIDTH, NUT_BLOCK_HEIGHT = 20.0, 12.0


def prism(outline: Sketch, bottom: float, top: float, at: Point = (0, 0)) -> Part:
    return Pos(*at, bottom) * extrude(outline, top - bottom)


def block(
    width: float, length: float, bottom: float, top: float, at: Point = (0, 0), radius: float = 0
) -> Part:
    outline = RectangleRounded(width, length, radius) if radius else Rectangle(width, length)
    return prism(outline, bottom, top, at)


def rods(
    diameter: float, bottom: float = -FAR, top: float = FAR, at: Iterable[Point] = ((0, 0),)
) -> list[Part]:
    return [prism(Circle(diameter / 2), bottom, top, point) for point in at]


def funnel(bottom_side: float, top_side: float, bottom: float, top: float) -> Part:
    ends = (bottom_side, bottom), (top_side, top)
    return loft([Pos(0, 0, z) * Rectangle(side, side) for side, z in ends])


def corners(width: float, length: float, centre: Point = (0, 0)) -> list[Point]:
    return [
        (centre[0] + x * width / 2, centre[1] + y * length / 2) for x in (-1, 1) for y in (-1, 1)
    ]


def nut_outline(clearance: float) -> Sketch:
    """With its flats facing along x."""
    return RegularPolygon((NUT_ACROSS_FLATS / 2 + clearance) / cos(pi / 6), 6, rotation=30)


def nut_block(height: float, clearance: float) -> Part:
    """A tripod's foot, against y = 0 and reaching to +y. The nut drops in from above."""
    middle = NUT_BLOCK_WIDTH / 2
    body = block(NUT_BLOCK_WIDTH, NUT_BLOCK_HEIGHT, 0, height, (0, NUT_BLOCK_HEIGHT / 2))
    chute = Pos(0, FAR / 2) * Rectangle(NUT_ACROSS_FLATS + 2 * clearance, FAR)
    # Built along z from the tripod's face inwards, then laid down.
    cuts = [
        prism(nut_outline(clearance) + chute, 1.2, 1.2 + NUT_THICKNESS + 2 * clearance),
        *rods(QUARTER_INCH + FREE, 0, NUT_BLOCK_HEIGHT - 2),
    ]
    return body - [Pos(0, NUT_BLOCK_HEIGHT, middle) * Rot(X=90) * cut for cut in cuts]
