"""Pictures as other programs and systems leave them give the clean one's pixels."""

import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import unlens
from unlens.errors import InputError
from unlens.imaging.folders import list_photos
from unlens.imaging.read import read_photo
from unlens.imaging.scenes import draw_scene

RGB = (255 * draw_scene((32, 48), np.random.default_rng(1))).astype(np.uint8)
GREY, PLANES = RGB[..., 1], np.moveaxis(RGB, -1, 0)
DRAWN = GREY.mean() < GREY


def pillow(mode, kind, pixels=RGB):
    return lambda path: PIL.Image.fromarray(pixels).convert(mode).save(path, kind)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **{"metadata": None} | options)


SAVED = {
    "CMYK TIFF": (pillow("CMYK", "TIFF"), RGB),
    "YCbCr TIFF": (pillow("YCbCr", "TIFF"), RGB),
    "Lab TIFF": (pillow("LAB", "TIFF"), RGB),
    "BMP": (pillow("RGB", "BMP"), RGB),
    "grey PNG with alpha": (pillow("LA", "PNG", GREY), GREY),
    "1-bit PNG": (pillow("1", "PNG", DRAWN), 255 * DRAWN),
    "1-bit TIFF with 0 as white": (tiff(~DRAWN, photometric="miniswhite"), 255 * DRAWN),
    "TIFF with 0 as white": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "ImageJ with an inverting LUT": (
        tiff(GREY, photometric="miniswhite", description="ImageJ=1.54f\n"),
        GREY,
    ),
    "ImageJ composite": (tiff(PLANES, imagej=True, metadata={"axes": "CYX"}), RGB),
    "16-bit planar TIFF": (
        tiff(PLANES * np.uint16(256), photometric="rgb", planarconfig="separate"),
        RGB,
    ),
    "float TIFF": (tiff(RGB / np.float32(255), photometric="rgb"), RGB),
}


@pytest.mark.parametrize("kind", SAVED)
def test_it_reads_the_same_as_a_capture_and_as_a_photo(tmp_path, kind):
    write, expected = SAVED[kind]
    write(path := tmp_path / "my café.dat")
    for found in 255 * unlens.read_image(str(path)), read_photo(path):
        assert np.abs(found - np.atleast_3d(expected).astype(float)).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_photo_is_turned_as_an_8_bit_one_is(tmp_path, orientation):
    exif, deep = PIL.Image.Exif(), GREY * np.uint16(257)
    exif[0x0112] = orientation
    PIL.Image.fromarray(GREY).save(tmp_path / "8.png", exif=exif)
    PIL.Image.fromarray(deep).save(tmp_path / "16.png", exif=exif)
    tagged = {"extratags": [(0x0112, "H", 1, orientation)]}
    tiff(deep, **tagged)(tmp_path / "16.tif")
    tiff(GREY / np.float32(255), **tagged)(tmp_path / "float.tif")
    for name in "16.png", "16.tif", "float.tif":
        assert np.array_equal(read_photo(tmp_path / name), read_photo(tmp_path / "8.png"))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (tiff(PLANES, imagej=True, metadata={"axes": "ZYX"}), "3×32×48 is not one picture"),
        (tiff(PLANES[:2], imagej=True, metadata={"axes": "CYX"}), "2×32×48 is not one picture"),
        (lambda path: path.write_bytes(b"\0\0\0\x18ftypheic" + bytes(99)), "HEIC"),
        (lambda path: path.write_bytes(b"\0\0\0\x18ftypcrx " + bytes(99)), "CR3.*to DNG"),
    ],
)
@pytest.mark.parametrize("read", [unlens.read_image, read_photo])
def test_what_is_not_one_readable_picture_is_named(tmp_path, read, write, cause):
    write(tmp_path / "file")
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "file")


def test_a_raw_files_preview_never_passes_for_the_capture(tmp_path):
    with tifffile.TiffWriter(tmp_path / "shot.nef") as file:
        file.write(RGB[::4, ::4], subfiletype=1, subifds=1, metadata=None)
        file.write(GREY, metadata=None)
    with pytest.raises(InputError, match="RAW"):
        unlens.read_image(tmp_path / "shot.nef")


def test_thumbnails_and_the_trash_are_not_photos(tmp_path):
    for name in "trip/a.JPG", "trip/._a.JPG", "trip/@eaDir/a.jpg", ".Trashes/b.jpg", "Thumbs.db":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_photos(tmp_path) == [tmp_path / "trip/a.JPG"]


def test_a_folder_that_cannot_be_opened_hides_no_other_photos(tmp_path, monkeypatch):
    def closed(call):
        def refuse(path, *others, **options):
            if "lost+found" in Path(path).parts:
                raise PermissionError(13, "Permission denied")
            return call(path, *others, **options)

        return refuse

    (tmp_path / "lost+found").mkdir()
    (tmp_path / "photo.png").touch()
    monkeypatch.setattr(os, "scandir", closed(os.scandir))  # root may open any folder
    monkeypatch.setattr(Path, "exists", closed(Path.exists))
    assert list_photos(tmp_path) == [tmp_path / "photo.png"]
