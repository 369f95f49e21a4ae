import cv2
import numpy as np
import pytest

from unlens.imaging.scenes import draw_scene

SHAPE = 60, 96


def caustic_psf(shape, seed=0):
    """A web of thin bright lines over the middle of the frame, like a diffuser's."""
    noise = np.random.default_rng(seed).standard_normal(shape).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 2.5)
    lines = np.exp(-np.square(smooth / (0.12 * smooth.std()))) * (1 + 0.3 * np.tanh(noise))
    psf = np.zeros(shape, np.float32)
    middle = np.s_[shape[0] // 5 : -shape[0] // 5, shape[1] // 4 : -shape[1] // 4]
    psf[middle] = lines[middle]
    return np.dstack([psf / psf.sum()] * 3)


def impulse(shape, at=None):
    image = np.zeros((*shape, 3), np.float32)
    image[at or (shape[0] // 2, shape[1] // 2)] = 1
    return image


def scene_on_black(shape, seed=0):
    scene = np.zeros((*shape, 3), np.float32)
    middle = scene[shape[0] // 6 : -shape[0] // 6, shape[1] // 5 : -shape[1] // 5]
    middle[:] = cv2.GaussianBlur(
        draw_scene(middle.shape[:2], np.random.default_rng(seed)), (3, 3), 0
    )
    return scene


def save(path, pixels):
    """Write with OpenCV, a library that the reader does not decode with."""
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    return path


def sixteen_bit(image):
    return np.rint(image.clip(0, 1) * 65535).astype(np.uint16)


@pytest.fixture(scope="session")
def psf():
    return caustic_psf(SHAPE)


@pytest.fixture(scope="session")
def scene():
    return scene_on_black(SHAPE, seed=3)
