"""Pairs keep their levels, whatever format they were saved in, or the cause is named."""

import json

import numpy as np
import PIL.Image
import pytest
import tifffile

import unlens
from tests.datasets.test_import import picture, save
from unlens.datasets import open_pairs
from unlens.datasets.conversion import ImportOptions
from unlens.datasets.importing import import_dataset
from unlens.errors import CameraError, InputError
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.read import read_photo
from unlens_device.cameras.replay import ReplayCamera

CAMERA = PixelSettings(bit_depth=12, black_level=64)
COUNTS, TARGET = 64 + 8 * picture(0).astype(np.uint16), picture(1)


def write_pair(folder, capture=COUNTS, target=TARGET):
    save(folder / "lensless/1.tiff", capture)
    save(folder / "lensed/1.tiff", target)
    return folder


def as_listed_and_imported(source, remembered):
    import_dataset(source, source.with_name("set"), ImportOptions())
    return [
        open_pairs(each, remembered=remembered)[0] for each in (source, source.with_name("set"))
    ]


def test_a_jpeg_target_has_the_levels_of_any_other(tmp_path):
    source = write_pair(tmp_path / "source")
    (source / "lensed/1.tiff").unlink()
    PIL.Image.fromarray(TARGET).save(source / "lensed/1.jpg", quality=100, subsampling=0)
    for pair in as_listed_and_imported(source, CAMERA):
        assert pair.target == pytest.approx(TARGET / 255, abs=0.02)


@pytest.mark.parametrize("kind", [np.uint16, np.int32])
def test_an_import_makes_up_no_bit_depth(tmp_path, kind):
    for pair in as_listed_and_imported(
        write_pair(tmp_path / "source", COUNTS.astype(kind)), CAMERA
    ):
        assert pair.measurement == pytest.approx((COUNTS - 64) / 4031, abs=1e-5)


def test_a_stated_bit_depth_outranks_a_model(tmp_path):
    stated = ImportOptions(PixelSettings(bit_depth=16))
    import_dataset(write_pair(tmp_path / "source"), tmp_path / "set", stated)
    pair = open_pairs(tmp_path / "set", remembered=CAMERA)[0]
    assert pair.measurement == pytest.approx(COUNTS / 65535, abs=1e-5)


def test_counts_saved_as_floats_are_read_as_the_camera_has_them(tmp_path):
    source = write_pair(tmp_path, COUNTS.astype(np.float32))
    pair = open_pairs(source, remembered=CAMERA)[0]
    assert pair.measurement == pytest.approx((COUNTS - 64) / 4031, abs=1e-5)


def test_floats_of_no_known_scale_are_refused_where_it_matters(tmp_path, unlens_cli):
    floats = TARGET.astype(np.float32)
    with pytest.raises(InputError, match=r"lensed.1\.tiff: Its floats run up to"):
        open_pairs(write_pair(tmp_path, target=floats))[0]
    with pytest.raises(InputError, match="Its floats run up to"):
        read_photo(tmp_path / "lensed/1.tiff")
    with pytest.raises(CameraError, match="Its floats run up to"):
        ReplayCamera(tmp_path / "lensed")
    words = "reconstruct", tmp_path / "lensed/1.tiff", "-o", tmp_path / "out.npy"
    assert "--bit-depth" in unlens_cli(*words, "--model", "dlmd").stderr
    tifffile.imwrite(tmp_path / "psf.tiff", np.pad([[900.0]], [(13, 13), (24, 23)]))
    assert unlens_cli(*words, "--psf", tmp_path / "psf.tiff").exit_code == 0
    with pytest.raises(InputError, match="holds integers"):
        unlens.load_model("dlmd")(TARGET)


def test_a_remembered_order_of_colours_is_for_both_arrays_and_no_picture(tmp_path):
    for half, pixels in ("lensless", COUNTS), ("lensed", TARGET):
        save(tmp_path / "arrays" / half / "1.npy", pixels[..., ::-1])
    remembered = PixelSettings(channels="BGR").over(CAMERA)
    for folder in tmp_path / "arrays", write_pair(tmp_path / "pictures"):
        _, measurement, target = open_pairs(folder, remembered=remembered)[0]
        assert measurement == pytest.approx((COUNTS - 64) / 4031, abs=1e-5)
        assert target == pytest.approx(TARGET / 255, abs=1e-5)


def test_a_black_level_is_remembered_with_its_depth(tmp_path):
    remembered = open_pairs(write_pair(tmp_path), black_level=64).pixel_settings()
    pair = open_pairs(write_pair(tmp_path, TARGET), remembered=remembered)[0]
    assert pair.measurement == pytest.approx(TARGET / 255, abs=1e-5)


def test_a_score_says_when_there_is_no_crop_to_score(tmp_path, unlens_cli):
    words = "evaluate", write_pair(tmp_path), "--model", "dlmd", "--protocol"
    assert "the whole frame" in unlens_cli(*words, "plain-crop").stdout
    whole, cropped = (unlens_cli(*words, name, "--json").stdout for name in ("plain", "plain-crop"))
    assert json.loads(whole)["psnr"] == json.loads(cropped)["psnr"]
