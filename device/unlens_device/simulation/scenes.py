"""The demo's moving scenes. Each is a function of the time, and takes under a millisecond."""

from functools import cache
from math import cos, pi, sin

import cv2
import numpy as np

from unlens.arrays import Picture8
from unlens_device.simulation.canvas import WIDTH, Canvas, Colour, glowing, gradient

SCENE_S, FADE_S = 9.0, 0.8

CREAM, CORAL, GOLD = (250, 240, 220), (238, 78, 72), (252, 196, 62)
TEAL, VIOLET, INK = (38, 186, 190), (146, 104, 226), (24, 22, 44)


def moving_scene(time_s: float) -> Picture8:
    """The scenes in turn, each fading into the next."""
    index, into_s = divmod(time_s, SCENE_S)
    current, following = (SCENES[(int(index) + step) % len(SCENES)] for step in (0, 1))
    fade = 1 - (SCENE_S - into_s) / FADE_S
    if fade <= 0:
        return current(into_s)
    blend: Picture8 = cv2.addWeighted(
        current(into_s), 1 - fade, following(into_s - SCENE_S), fade, 0
    )
    return blend


@cache
def _sunset() -> Picture8:
    sky = gradient((34, 40, 104), (118, 66, 140), (232, 112, 108), (252, 186, 110), GOLD)
    canvas = Canvas(glowing(sky, (300, 196), 85, (255, 214, 140)))
    canvas.disc((300, 196), 34, (255, 246, 214))
    return canvas.pixels


def _balloon(canvas: Canvas, x: float, y: float, size: float, stripes: list[Colour]) -> None:
    angles = np.linspace(0, 0.76 * pi, 16)
    side = np.vstack([np.column_stack([np.sin(angles), -np.cos(angles)]), (0.2, 1.22)]) * size
    outline = np.vstack([side, side[::-1] * (-1, 1)])
    for rope in -1, 1:
        ends = np.array([(rope * 0.18, 1.2), (rope * 0.13, 1.45)])
        canvas.line(ends * size + (x, y), INK, 1)
    basket = np.array([(-0.17, 1.42), (0.17, 1.42), (0.13, 1.64), (-0.13, 1.64)])
    canvas.polygon(basket * size + (x, y), (84, 46, 34))
    for width, colour in zip((1, 0.68, 0.25), stripes, strict=True):
        canvas.polygon(outline * (width, 1) + (x, y), colour)


def balloons(time_s: float) -> Picture8:
    canvas = Canvas(_sunset())
    canvas.ridge(218, [(14, 47), (6, 19)], 40 + 3 * time_s, (150, 74, 128))
    _balloon(canvas, 250 - 3 * time_s, 74 - 3 * time_s, 17, [GOLD, CORAL, GOLD])
    canvas.ridge(246, [(16, 61), (5, 23)], 260 + 8 * time_s, (86, 48, 108))
    _balloon(canvas, 408 - 5 * time_s, 118 - 6 * time_s, 34, [TEAL, CREAM, TEAL])
    canvas.ridge(278, [(12, 71), (4, 17)], 16 * time_s, (36, 28, 68))
    _balloon(canvas, 96 + 9 * time_s, 112 + 14 * sin(0.8 * time_s), 62, [CORAL, CREAM, CORAL])
    return canvas.pixels


@cache
def _sea() -> Picture8:
    water = gradient((30, 150, 190), (14, 92, 152), (10, 40, 96))
    canvas = Canvas(glowing(water, (150, -30), 130, (160, 232, 232)))
    canvas.ridge(276, [(8, 53), (3, 21)], 0, (222, 188, 128))
    star = [(24 if i % 2 else 10) * np.array([sin(i * pi / 5), cos(i * pi / 5)]) for i in range(10)]
    canvas.polygon(np.add(star, (300, 272)), CORAL)
    return canvas.pixels


def _fish(canvas: Canvas, x: float, y: float, size: float, body: Colour, band: Colour) -> None:
    """A negative size swims to the left."""
    radius, wag = abs(size), 0.1 * sin(x / 5)
    tail = [(-0.7, 0), (-1.45 + wag, -0.52), (-1.25 + wag, 0), (-1.45 + wag, 0.52)]
    for fin in tail, [(0.35, -0.45), (-0.3, -0.86), (-0.55, -0.35)]:
        canvas.polygon(np.array(fin) * (size, radius) + (x, y), body)
    canvas.oval((x, y), (radius, 0.58 * radius), body)
    for along, height in (0.25, 0.56), (-0.4, 0.52):
        canvas.oval((x + along * size, y), (0.13 * radius, height * radius), band)
    for eye, colour in (0.15, CREAM), (0.085, INK):
        canvas.disc((x + 0.62 * size, y - 0.12 * radius), eye * radius, colour)


def aquarium(time_s: float) -> Picture8:
    canvas = Canvas(_sea())
    rise = np.linspace(0, 1, 14)
    for root, height in (34, 150), (62, 104), (408, 96), (436, 170), (460, 120):
        sway = 14 * rise * np.sin(5 * rise - 1.6 * time_s + root)
        weed = np.column_stack([root + sway, 292 - height * rise])
        canvas.line(weed, (40, 110 + height // 2, 110), 11)
    for index, (x, y) in enumerate([(380, 52), (430, 84), (476, 46)]):
        _fish(canvas, x - 32 * time_s, y + 5 * sin(2 * time_s + index), -19, GOLD, GOLD)
    _fish(canvas, 420 - 26 * time_s, 214 + 8 * cos(time_s), -33, VIOLET, GOLD)
    _fish(canvas, 110 + 28 * time_s, 140 + 16 * sin(1.2 * time_s), 60, (250, 124, 34), CREAM)
    for index in range(6):
        level = 300 - (44 * time_s + 53 * index) % 320
        size = 5 + 2 * (index % 3)
        place = 362 + 9 * sin(level / 20 + index), level
        canvas.oval(place, (size, size), (206, 240, 250), outline=2)
    return canvas.pixels


@cache
def _space() -> Picture8:
    sky = glowing(gradient((10, 10, 36), (22, 16, 60)), (60, 270), 170, (96, 36, 116))
    canvas = Canvas(glowing(sky, (450, 20), 140, (22, 78, 128)))
    for x, y, size in np.random.default_rng(4).random((36, 3)):
        canvas.disc((WIDTH * x, 300 * y), 1 + 2 * size**2, CREAM)
    return canvas.pixels


def planet(time_s: float) -> Picture8:
    canvas, tilt = Canvas(_space()), -16 + 5 * sin(0.6 * time_s)
    centre = 240.0, 150.0
    for behind in True, False:
        for radius, width, colour in (122, 9, CREAM), (146, 6, (226, 150, 96)):
            half = (180, 360) if behind else (0, 180)
            canvas.oval(centre, (radius, radius / 4), colour, tilt=tilt, arc=half, outline=width)
        for angle, reach, size, colour in (
            (0.9 * time_s, 196, 19, TEAL),
            (3 - time_s, 170, 12, CORAL),
        ):
            if (sin(angle) < 0) == behind:
                place = 240 + reach * cos(angle), 150 + 0.56 * reach * sin(angle)
                canvas.disc(place, size * (1 + 0.25 * sin(angle)), colour)
        if behind:
            for height, colour in (76, GOLD), (52, (240, 140, 60)), (28, (250, 214, 140)):
                canvas.oval(centre, (76, height), colour, tilt=tilt)
    return canvas.pixels


@cache
def _poster() -> Picture8:
    canvas = Canvas(gradient((22, 28, 62), (16, 62, 86)))
    for word, baseline, colour in ("NO", 138, GOLD), ("LENS", 216, CREAM):
        font = cv2.FONT_HERSHEY_DUPLEX
        cv2.putText(canvas.pixels, word, (252, baseline), font, 2.5, colour, 7, cv2.LINE_AA)
    canvas.line([(124, 132), (124, 300)], CREAM, 7)
    return canvas.pixels


def pinwheel(time_s: float) -> Picture8:
    canvas = Canvas(_poster())
    for index, colour in enumerate([CORAL, GOLD, (96, 208, 112), TEAL, VIOLET, (244, 118, 178)]):
        turn = np.exp(1j * (0.9 * time_s + index * pi / 3))
        shade = colour[0] * 2 // 3, colour[1] * 2 // 3, colour[2] * 2 // 3
        for corners, paint in ([0, 62 + 48j, 104], colour), ([0, 62 + 48j, 24 + 42j], shade):
            points = np.array(corners) * turn + (124 + 132j)
            canvas.polygon(np.column_stack([points.real, points.imag]), paint)
    canvas.disc((124, 132), 11, CREAM)
    return canvas.pixels


SCENES = balloons, aquarium, planet, pinwheel
