"""From the truth camera's frame to a target in a lensless camera's view."""

from dataclasses import replace

import cv2
import numpy as np

from unlens.arrays import Image, Shape
from unlens.datasets.geometry import pixel_grid
from unlens.datasets.manifest import Stream
from unlens.frame import Frame
from unlens.imaging.raw import develop
from unlens.imaging.resize import downsampled


class TargetMaker:
    """Shrinks, then undistorts, mirrors and warps in one step, so it blurs the truth only once."""

    def __init__(self, lensless: Stream, truth: Stream, shape: Shape) -> None:
        self._truth, self._shrunk, self._places = truth, shape, None
        if alignment := lensless.alignment:
            middle = np.array(shape[::-1]) / 2 + np.array([[0, 0], [1, 0], [0, 1]])
            origin, *moved = alignment.to_truth(middle, shape, truth.shape)
            stride = np.sqrt(abs(np.linalg.det(moved - origin)))
            # Halving is quick, and leaves the warp too little to shrink for it to alias.
            factor = 2 ** max(round(np.log2(stride)), 0)
            self._shrunk = downsampled(truth.shape, factor)
            places = alignment.to_truth(pixel_grid(shape), shape, self._shrunk)
            self._places = places.astype(np.float32)

    def __call__(self, frame: Frame, ambient: Frame | None = None) -> Image:
        if curve := self._truth.tone_curve:
            light = np.interp(np.arange(256), np.linspace(0, 255, len(curve)), curve)
            frame = replace(frame, pixels=cv2.LUT(frame.pixels, np.float32(light)), bit_depth=1)
        target = develop(frame, self._shrunk)
        if ambient:
            target -= develop(ambient, self._shrunk)
        if self._places is not None:
            # Cubic is sharper, but its overshoot would change a picture's maximum.
            method = cv2.INTER_LINEAR if self._truth.own_maximum else cv2.INTER_CUBIC
            target = cv2.remap(target, self._places, None, method).clip(0)
        if self._truth.own_maximum:
            return target / np.float32(max(target.max(), 1e-6))
        return np.minimum(target / np.array(self._truth.white, np.float32), 1)
