"""A simulated monitor, with its own gamma, black glow and lag."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

from unlens.arrays import Shape
from unlens_host.displays.base import Display, Screen


class Shown(NamedTuple):
    since_ns: int
    screen: Screen


class SimulatedMonitor(Display):
    """With a `window`, it also passes every screen on to that real display."""

    slowest_settle_s = 0.15

    def __init__(self, shape: Shape, rng: np.random.Generator, window: Display | None) -> None:
        self.gamma, self.settle_s = rng.uniform(1.9, 2.5), rng.uniform(0.015, 0.04)
        self.glow = rng.uniform(1e-4, 5e-4)
        self.brightness = 1.0
        self._shape, self._window = shape, window
        self._upcoming: Screen = ()
        self._history = deque([Shown(0, ())], maxlen=8)

    @property
    def shape(self) -> Shape:
        return self._window.shape if self._window else self._shape

    def prepare(self, screen: Screen) -> None:
        self._upcoming = screen
        if self._window:
            self._window.prepare(screen)

    def flip(self) -> int:
        now_ns = self._window.flip() if self._window else time.monotonic_ns()
        self._history.append(Shown(now_ns, self._upcoming))
        return now_ns

    def close(self) -> None:
        if self._window:
            self._window.close()

    def tone_curve(self) -> np.ndarray:
        light = self.glow + (1 - self.glow) * np.linspace(0, 1, 256) ** self.gamma
        return light.astype(np.float32)

    def seen(self, start_ns: int, duration_s: float) -> list[tuple[float, Shown]]:
        """Each screen's share of the light during an exposure."""
        moments_ns = start_ns + np.linspace(0, duration_s * 1e9, 16)
        shares, replaced = [], 0.0
        for shown in reversed(list(self._history)):
            # Nothing happens for the first third of the settle time, and then the change eases out.
            phase = np.clip((moments_ns - shown.since_ns) / (1e9 * self.settle_s), 1 / 3, 1)
            arrived = float(np.mean(1 - (1.5 * (1 - phase)) ** 2))
            if arrived > replaced:
                shares.append((self.brightness * (arrived - replaced), shown))
                replaced = arrived
        return shares
