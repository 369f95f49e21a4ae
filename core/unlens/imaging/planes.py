"""Between an image, whose colours are interleaved, and a stack of its planes."""

import cv2
import numpy as np

from unlens.arrays import Floats, Image, shape_of


def planes_of(image: Image) -> Floats:
    planes = np.empty((image.shape[2], *shape_of(image)), np.float32)
    cv2.split(image, list(planes))
    return planes


def image_of(planes: Floats) -> Image:
    image: Image = cv2.merge(list(planes))
    return image
