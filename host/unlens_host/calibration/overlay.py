"""The picture that shows whether reconstruction and target line up."""

import cv2
import numpy as np

from unlens.arrays import Image, Picture8, Shape
from unlens.imaging.psf import remove_background
from unlens.imaging.view import View
from unlens.recon.wiener import Wiener
from unlens_host.calibration.locate import grey

CAPTIONS = "reconstruction", "aligned target", "overlay: grey where they agree"


def alignment_card(shape: Shape) -> Picture8:
    """Thin lines on black, which even a diffuser resolves, and a letter that shows a mirror."""
    height, width = shape
    card = np.zeros((height, width, 3), np.uint8)
    weight, inset = max(height // 50, 1), height // 16
    middle, white = (width // 2, height // 2), (255, 255, 255)
    cv2.rectangle(card, (inset, inset), (width - inset, height - inset), white, weight)
    cv2.circle(card, middle, round(0.32 * min(shape)), white, weight, cv2.LINE_AA)
    letter = np.array([[-2, 4], [-2, 0], [1.5, 0], [-2, 0], [-2, -4], [2.5, -4]]) * min(shape) / 24
    cv2.polylines(card, [(letter + middle).astype(np.int32)], False, white, weight)
    for corner, colour in enumerate([(255, 60, 60), (60, 255, 60), (60, 60, 255)]):
        x, y = (np.array(divmod(corner, 2)) * 0.66 + 0.17) * [width, height]
        cv2.circle(card, (round(x), round(y)), 2 * weight, colour, cv2.FILLED, cv2.LINE_AA)
    return card


def overlay_row(measurement: Image, psf: Image, target: Image, view: View) -> list[Picture8]:
    """In the overlay the reconstruction is magenta and the target green."""
    picture = Wiener(remove_background(psf))(measurement)
    picture *= (picture * target).sum(axis=(0, 1)) / (np.square(picture).sum(axis=(0, 1)) + 1e-12)
    both = cv2.merge([grey(picture), grey(target), grey(picture)])
    view = view.model_copy(update={"gamma": 1.3})
    return [view.render(image) for image in (picture, target, both)]
