"""A guess at the light that missed the sensor."""

import cv2
import numpy as np

from unlens.arrays import Floats, Shape


class Extension:
    """Continues a measurement's edges outwards and fades them to zero.

    Padding with zeros would add a bright edge, which deconvolution turns into streaks.
    """

    def __init__(self, shape: Shape, grid: Shape | None = None) -> None:
        height, width = shape
        self.shape, self.grid = shape, grid or (_quick_size(height), _quick_size(width))
        top, left = (self.grid[0] - height) // 2, (self.grid[1] - width) // 2
        self.margins = top, self.grid[0] - height - top, left, self.grid[1] - width - left
        self.sensor = np.s_[top : top + height, left : left + width]
        down = np.pad(np.ones(height, np.float32), self.margins[:2], "linear_ramp")
        across = np.pad(np.ones(width, np.float32), self.margins[2:], "linear_ramp")
        self.fade = np.outer(down, across)

    def __call__(self, plane: Floats, smoothing: int = 1) -> Floats:
        """Smoothing the edges over a few pixels keeps their noise from being drawn out in lines."""
        edges = cv2.blur(plane, (smoothing, smoothing)) if smoothing > 1 else plane
        extended: Floats = cv2.copyMakeBorder(edges, *self.margins, cv2.BORDER_REPLICATE)
        extended *= self.fade
        if smoothing > 1:
            extended[self.sensor] = plane
        return extended


def _quick_size(side: int) -> int:
    return 2 * int(cv2.getOptimalDFTSize(round(0.8 * side)))
