"""A simulated optical bench: a subject, a mask, and the mistakes that a real set-up can have."""

import time
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from unlens.arrays import Image, Picture8, shape_of
from unlens.formats import Record
from unlens.imaging.forward import Convolution
from unlens.imaging.psf import as_psf
from unlens.imaging.resize import cover, fit_within, resize
from unlens_device.simulation.scenes import moving_scene

MOST_PIXELS = 270 * 480
POINT_PEAK = 2.5
"""So that the point source saturates the sensor until the exposure is found."""


class Arrangement(Record):
    subject: Literal["scenes", "photo", "point", "nothing", "covered"] = "scenes"
    room_light: float = Field(default=0, ge=0, le=1)
    misaim: float = Field(default=0, ge=-1, le=1)
    """How far to the side the point source stands, in half widths of the sensor."""
    mask_turn: float = Field(default=0, ge=-45, le=45)
    """In degrees, as after a bump."""
    defocus: float = Field(default=0, ge=0, le=1)


class Bench:
    """Call it with a time to get the light that then falls on the sensor."""

    def __init__(self, psf: Image) -> None:
        self.shape = fit_within(shape_of(psf), MOST_PIXELS)
        self.psf = as_psf(resize(psf, self.shape))
        self.arrangement = Arrangement()
        self._turn, self._turned, self._blur = 0.0, self.psf, Convolution(self.psf)
        self._photo: Image | None = None
        self._began_ns = time.monotonic_ns()
        # Light from one side of a warmly lit room.
        slope = np.linspace(0.3, 0.5, self.shape[1])[None, :, None] * (1.0, 0.9, 0.7)
        self._room = slope.astype(np.float32)

    def show_photo(self, photo: Picture8) -> None:
        self._photo = self._fitted(photo)
        self.arrangement = self.arrangement.model_copy(update={"subject": "photo"})

    def scene(self, monotonic_ns: int) -> Image:
        """What a perfect camera would show."""
        subject = self.arrangement.subject
        if subject in ("point", "nothing", "covered"):
            return np.zeros((*self.shape, 3), np.float32)
        if subject == "photo" and self._photo is not None:
            return self._photo
        return self._fitted(moving_scene(max(monotonic_ns - self._began_ns, 0) / 1e9))

    def __call__(self, monotonic_ns: int) -> Image:
        now = self.arrangement
        if now.mask_turn != self._turn:
            height, width = self.shape
            turn = cv2.getRotationMatrix2D((width // 2, height // 2), now.mask_turn, 1)
            self._turned = cv2.warpAffine(self.psf, turn, (width, height))
            self._turn, self._blur = now.mask_turn, Convolution(self._turned)
        light = self._point(now) if now.subject == "point" else self._blur(self.scene(monotonic_ns))
        if now.defocus:
            light = cv2.GaussianBlur(light, (0, 0), 0.3 + now.defocus * self.shape[1] / 40)
        if now.room_light and now.subject != "covered":
            light += now.room_light * self._room
        return light

    def _point(self, arrangement: Arrangement) -> Image:
        shift = round(arrangement.misaim * self.shape[1] / 2)
        moved = cv2.warpAffine(
            self._turned, np.array([[1.0, 0, shift], [0, 1, 0]]), self.shape[::-1]
        )
        light: Image = moved * np.float32(POINT_PEAK / self.psf.max())
        return light

    def _fitted(self, picture: Picture8) -> Image:
        # Shrunk while it is still 8-bit: a phone's photo as floats would take 600 MB.
        return cover(picture, self.shape).astype(np.float32) / np.float32(255)  # type: ignore[arg-type]
