"""Random drawn scenes, for training where there are no photos.

Opaque shapes of every size, piled on each other, have the edges and the 1/f spectrum of photos.
"""

import string

import cv2
import numpy as np

from unlens.arrays import Floats, Image, Shape
from unlens.imaging.resize import resize


def draw_scene(shape: Shape, rng: np.random.Generator) -> Image:
    palette = _palette(rng)
    canvas = resize(palette[rng.integers(len(palette), size=(3, 2))], shape)
    canvas = np.rint(canvas * 255).astype(np.uint8)
    count = int(np.exp(rng.uniform(np.log(8), np.log(400))))
    sizes = np.sort(0.012 * max(shape) * (rng.pareto(rng.uniform(0.8, 1.5), count) + 1))[::-1]
    for size in np.minimum(sizes, 0.45 * max(shape)):
        colour = np.clip(palette[rng.integers(len(palette))] * rng.uniform(0.6, 1.3), 0, 1) * 255
        centre = rng.uniform(0, 1, 2) * shape[::-1]
        _draw_shape(canvas, centre, float(size), colour.tolist(), rng)
    scene = canvas.astype(np.float32) / 255
    scene *= np.exp(rng.uniform(0, 0.3) * _clouds(shape, rng))[..., None]
    return scene.clip(0, 1)


def _palette(rng: np.random.Generator) -> Floats:
    """A few related colours: real scenes vary more in brightness than in hue."""
    brightness = rng.uniform(0.02, 1, (rng.integers(3, 10), 1))
    vividness = rng.uniform(0.05, 0.8)
    tint = rng.normal(0, 0.4 * vividness, 3) + rng.normal(0, vividness, (len(brightness), 3))
    return np.clip(brightness * np.exp(tint), 0, 1).astype(np.float32)


def _draw_shape(
    canvas: cv2.Mat, centre: Floats, size: float, colour: list[float], rng: np.random.Generator
) -> None:
    place, smooth = np.rint(centre).astype(int).tolist(), cv2.LINE_AA
    kind = rng.choice(["ellipse", "polygon", "box", "line", "text"], p=[0.4, 0.25, 0.17, 0.1, 0.08])
    if kind == "ellipse":
        axes = round(size), round(size * min(rng.uniform(0.2, 1.3), 1))
        cv2.ellipse(canvas, place, axes, rng.uniform(0, 180), 0, 360, colour, cv2.FILLED, smooth)
    elif kind == "polygon":
        corners = centre + rng.normal(0, size, (rng.integers(3, 7), 2))
        cv2.fillPoly(canvas, [corners.astype(np.int32)], colour, smooth)
    elif kind == "box":
        corner = (centre + rng.normal(0, 1.5 * size, 2)).astype(int).tolist()
        cv2.rectangle(canvas, place, corner, colour, cv2.FILLED)
    elif kind == "line":
        end = (centre + rng.normal(0, 4 * size, 2)).astype(int).tolist()
        cv2.line(canvas, place, end, colour, int(rng.integers(1, 4)), smooth)
    else:
        word = "".join(rng.choice(list(string.ascii_letters + string.digits), rng.integers(1, 8)))
        font, weight = cv2.FONT_HERSHEY_SIMPLEX, 1 + int(size / 8)
        cv2.putText(canvas, word, place, font, 0.25 + size / 20, colour, weight, smooth)


def _clouds(shape: Shape, rng: np.random.Generator) -> Floats:
    """Shading and texture at every scale."""
    clouds = np.zeros((2, 2), np.float32)
    roughness = rng.uniform(0.5, 0.9)
    for octave, shrink in enumerate([64, 32, 16, 8, 4, 2, 1]):
        size = max(shape[0] // shrink, 2), max(shape[1] // shrink, 2)
        clouds = resize(clouds, size) + roughness**octave * rng.standard_normal(size, np.float32)
    return resize(clouds, shape)
