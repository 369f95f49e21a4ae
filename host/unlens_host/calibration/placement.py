"""Finding where on the monitor each copy of the picture belongs."""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from unlens.arrays import Shape, describe
from unlens.datasets.geometry import Points
from unlens_host.calibration.bench import Bench
from unlens_host.calibration.locate import CalibrationError, centroid
from unlens_host.calibration.patterns import Box

_STRIPS = 5, 9
LENSLESS_FILL = 0.7
"""Of the frame, as in the paper: light from a picture any larger mostly misses the sensor."""
_LENS_FILL = 0.92


class Aim(NamedTuple):
    """Near `centre`, a monitor point appears at `seen + motion @ (point - centre)`."""

    centre: Points
    seen: Points
    motion: Points


def scan(bench: Bench) -> dict[str, Points]:
    """Roughly where each camera looks: the middle of the strips from which it gets most light."""
    bench.take_darks()
    height, width = bench.monitor
    middles: dict[str, list[float]] = {name: [] for name in bench.names}
    for axis in 1, 0:
        edges = np.linspace(0, bench.monitor[axis], _STRIPS[axis] + 1).astype(int).tolist()
        strips = [
            Box(x=start, y=0, height=height, width=end - start)
            if axis
            else Box(x=0, y=start, height=end - start, width=width)
            for start, end in pairwise(edges)
        ]
        lights = [{n: v.mean() for n, v in bench.light([s.filled()]).items()} for s in strips]
        places = [strip.centre[1 - axis] for strip in strips]
        for name in bench.names:
            light = np.array([by_camera[name] for by_camera in lights])
            weights = np.maximum(light - 0.25 * light.max(), 1e-9)
            middles[name].append(np.average(places, weights=weights))
    return {name: np.array(middle) for name, middle in middles.items()}


def take_aim(bench: Bench, start: Points) -> dict[str, Aim]:
    """Move a square until its light is centred on the first camera's sensor."""
    leader, side = bench.names[0], bench.monitor[0] // 12

    def probe(centre: Points) -> tuple[Points, dict[str, Points]]:
        box = Box.around(centre, (side, side), bench.monitor)
        return box.centre, {n: centroid(v) for n, v in bench.light([box.filled()]).items()}

    bench.expose_for([Box.around(start, (side, side), bench.monitor).filled()], 0.6, quantile=1)
    bench.take_darks()
    centre, seen = probe(start)
    inwards = np.where(centre < np.array(bench.monitor[::-1]) / 2, side, -side)
    moved = [probe(centre + step)[1] for step in np.diag(inwards)]
    motions = {n: np.stack([m[n] - seen[n] for m in moved], axis=1) / inwards for n in seen}
    middle = (np.array(bench.rig.stations[leader].view_shape[::-1]) - 1) / 2
    for _ in range(3):
        step = np.linalg.lstsq(motions[leader], middle - seen[leader], rcond=None)[0]
        if np.abs(step).max() < 1.5:
            break
        centre, seen = probe(centre + np.clip(step, -2 * side, 2 * side))
    return {name: Aim(centre, seen[name], motions[name]) for name in seen}


def tallest_in_view(aim: Aim, view: Shape, aspect: float, is_lens: bool) -> float:
    """The height of the largest picture that suits this camera."""
    half = np.array(view[::-1]) / 2
    room = _LENS_FILL * half - np.abs(aim.seen - half) if is_lens else LENSLESS_FILL * half
    return float(np.min(room / np.maximum(np.abs(aim.motion) @ [aspect / 2, 0.5], 1e-9)))


def arrange(
    wanted: dict[str, Box | tuple[Points, float]], aspect: float, monitor: Shape
) -> dict[str, Box]:
    """Place the copies that have only a centre and a height, shrunk until none touches another."""
    for shrink in np.arange(1, 0.3, -0.02):
        boxes = {}
        for name, place in wanted.items():
            if not isinstance(place, Box):
                height = int(shrink * min(place[1], monitor[0], monitor[1] / aspect))
                if height < 32:
                    raise CalibrationError(
                        f"The cameras that see copy {name} have almost no view in common.",
                        hint="Aim them at one spot, or give each a copy of its own.",
                    )
                place = Box.around(place[0], (height, round(height * aspect)), monitor)
            boxes[name] = place
        clashes = [(a, b) for a, b in combinations(boxes, 2) if boxes[a].overlaps(boxes[b])]
        if not clashes:
            return boxes
    raise CalibrationError(
        f"The copies {' and '.join(clashes[0])} would overlap on the monitor.",
        hint="Cameras that look at the same spot should see the same copy.",
    )


def check_fits(name: str, box: Box, monitor: Shape) -> None:
    if box.y + box.height > monitor[0] or box.x + box.width > monitor[1]:
        raise CalibrationError(
            f"copies.{name} reaches past the monitor, of {describe(monitor[::-1])} pixels."
        )
