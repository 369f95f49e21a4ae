"""The frame clock of cameras that have no sensor to keep time for them."""

import time


class FrameClock:
    def __init__(self, fps: float) -> None:
        self._period_s = 1 / fps
        self._due_s = 0.0

    def next_frame(self, exposure_us: int) -> int:
        """Wait for a free-running sensor's next frame, and return when its exposure began."""
        time.sleep(max(self._due_s - time.monotonic(), 0))
        period_s = max(self._period_s, exposure_us / 1e6)
        self._due_s = max(self._due_s + period_s, time.monotonic())
        return time.monotonic_ns() - exposure_us * 1000

    def fresh_frame(self, exposure_us: int) -> int:
        """Wait for an exposure that begins now, and return that time."""
        began_ns = time.monotonic_ns()
        time.sleep(exposure_us / 1e6)
        return began_ns
