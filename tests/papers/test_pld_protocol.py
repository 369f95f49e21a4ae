import json

import cv2
import numpy as np
import pytest
import torch

from unlens.datasets import open_pairs
from unlens.protocols import pld_protocol

AWB, NEW = "GT2{}_homography_x8_color_detached.npy", "GT2{}_homography_4x_2026_detached_numpy.npy"


def save_shift(path, right, down):
    torch.save(torch.tensor([[[1.0, 0, right], [0, 1, down], [0, 0, 1]]]), path)


@pytest.fixture
def pld(tmp_path):
    """Each target has one white pixel, at row 100 and column 200 of its camera's frame."""
    target = np.zeros((300, 480, 3), np.uint8)
    target[100, 200] = 255
    for camera, tag, number in (("rml", "RML", 1), ("diffuser", "DC", 0)):
        for name in (
            f"4x_{camera}/4x_img_0_cam_{number}.tiff",
            f"4x_undistorted_GT2{tag}/warped_4x_undistorted_img_0_cam_2.tiff",
        ):
            (tmp_path / name).parent.mkdir()
            cv2.imwrite(str(tmp_path / name), target)
    return tmp_path


def spot(dataset, release=None, calibration=None):
    pairs = open_pairs(dataset)
    picture, target = pld_protocol(dataset, pairs, release, calibration).prepare(*pairs[0][1:])
    assert np.array_equal(picture, target)
    return target.shape[:2], np.unravel_index(target[..., 0].argmax(), target.shape[:2])


def test_both_pictures_are_warped_by_the_inverse_of_their_cameras_homography(pld):
    save_shift(pld / NEW.format("RML"), 10, 4)
    save_shift(pld / NEW.format("DC"), -6, 20)
    assert spot(pld) == spot(pld / "4x_rml") == ((214, 214), (100 - 4 - 52, 200 - 10 - 129))
    assert spot(pld / "4x_diffuser") == ((214, 214), (100 - 20 - 52, 200 + 6 - 129))


def test_the_first_release_has_its_own_crop_and_half_size_files(pld):
    (folder := pld / "elsewhere").mkdir()
    save_shift(folder / AWB.format("RML"), 5, 2)
    assert spot(pld, calibration=folder) == ((201, 201), (100 - 4 - 52, 200 - 10 - 130))


def test_a_missing_or_doubtful_homography_is_never_guessed(pld, unlens_cli, psf):
    np.save(pld / "psf.npy", cv2.resize(psf, (480, 300)))
    command = "evaluate", pld, "--protocol", "convrml-pld", "--method", "gd", "--iterations", 1
    assert "has none" in unlens_cli(*command).stderr
    assert NEW.format("RML") in unlens_cli(*command, "--release", "2026").stderr
    for name in (AWB, NEW):
        save_shift(pld / name.format("RML"), 0, 0)
    assert "both" in unlens_cli(*command).stderr
    assert json.loads(unlens_cli(*command, "--release", "awb", "--json").stdout)["count"] == 1
