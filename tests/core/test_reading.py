"""Captures as people have them. Field reports 15 to 17."""

import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import unlens
from tests.core.conftest import save, sixteen_bit
from unlens.errors import InputError
from unlens.frame import Frame
from unlens.imaging.folders import list_images
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.raw import develop, mosaic
from unlens.imaging.read import decode_frame, read_measurement, read_photo
from unlens.imaging.write import encode_frame, encode_jpeg, encode_npy, encode_png

PATTERNS = "RGGB", "BGGR", "GRBG", "GBRG"
COLOUR = np.array([0.7, 0.4, 0.1], np.float32)
COUNTS = np.random.default_rng(0).integers(0, 65536, (12, 18, 3), dtype=np.uint16)
OPAQUE = np.dstack([COUNTS, np.full((12, 18), 65535, np.uint16)])
IMAGE = (COUNTS / 65535).astype(np.float32)
PLANES = np.moveaxis(COUNTS, -1, 0)

WRITERS = {
    "png": lambda path: path.write_bytes(encode_png(COUNTS)),
    "png with alpha": lambda path: path.write_bytes(imagecodecs.png_encode(OPAQUE)),
    "tiff": lambda path: tifffile.imwrite(path, COUNTS),
    "big-endian LZW tiff": lambda path: tifffile.imwrite(
        path, COUNTS, byteorder=">", compression="lzw"
    ),
    "planar tiff": lambda path: tifffile.imwrite(
        path, PLANES, photometric="rgb", planarconfig="separate"
    ),
    "ImageJ composite": lambda path: tifffile.imwrite(
        path, PLANES, imagej=True, metadata={"axes": "CYX"}
    ),
    "float tiff": lambda path: tifffile.imwrite(path, IMAGE, photometric="rgb"),
    "npy": lambda path: path.write_bytes(encode_npy(COUNTS)),
    "big-endian npy": lambda path: path.write_bytes(encode_npy(COUNTS.astype(">u2"))),
    "Fortran float64 npy": lambda path: path.write_bytes(
        encode_npy(np.asfortranarray(IMAGE, "f8"))
    ),
    "npy with a depth axis": lambda path: path.write_bytes(encode_npy(IMAGE[None])),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_of_file_keeps_its_full_depth_whatever_its_name(tmp_path, kind):
    path = tmp_path / "shots.npy" / "café 1.JPG"
    path.parent.mkdir()
    WRITERS[kind](path)
    image = unlens.read_image(path)
    assert image.dtype == np.float32
    np.testing.assert_allclose(image, IMAGE, atol=1e-6)


def test_grey_and_palette_files_become_rgb(tmp_path):
    grey = unlens.read_image(save(tmp_path / "grey.png", COUNTS[..., 0]))
    np.testing.assert_allclose(grey, IMAGE[..., [0, 0, 0]], atol=1e-6)
    palette = PIL.Image.fromarray((COUNTS >> 8).astype(np.uint8)).quantize()
    for name in ("palette.png", "palette.tif"):
        palette.save(tmp_path / name)
        expected = np.asarray(palette.convert("RGB")) / 255
        np.testing.assert_allclose(unlens.read_image(tmp_path / name), expected, atol=0.005)


def test_a_jpeg_has_its_gamma_undone_but_a_photo_keeps_it(tmp_path):
    path = save(tmp_path / "grey.jpg", np.full((16, 16, 3), 128, np.uint8))
    np.testing.assert_allclose(unlens.read_image(path), 0.216, atol=0.002)
    assert (read_photo(path) == 128).all()


def test_a_photo_is_turned_upright_but_a_capture_is_not(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (24, 16)).save(tmp_path / "phone.jpg", exif=exif)
    assert read_photo(tmp_path / "phone.jpg").shape == (24, 16, 3)
    assert read_photo(tmp_path / "phone.jpg", least_side=7).shape == (12, 8, 3)
    assert unlens.read_image(tmp_path / "phone.jpg").shape == (16, 24, 3)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_dng_supplies_its_pattern_black_and_white(tmp_path, pattern):
    counts = mosaic(np.broadcast_to(COLOUR * (4000 - 256) + 256, (32, 48, 3)), pattern)
    tags = [
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, ["RGB".index(colour) for colour in pattern]),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50714, "H", 1, 256),
        (50717, "H", 1, 4000),
    ]
    tifffile.imwrite(
        tmp_path / "pi.dng", counts.astype(np.uint16), photometric="cfa", extratags=tags
    )
    image = unlens.read_image(tmp_path / "pi.dng")
    assert image.shape == (32, 48, 3)
    assert np.abs(image - COLOUR).max() < 0.001


@given(st.sampled_from(PATTERNS), st.integers(8, 40), st.integers(8, 40), st.integers(1, 4))
def test_a_colour_survives_any_mosaic_size_and_shrinking(pattern, height, width, factor):
    counts = mosaic(np.broadcast_to(COLOUR * 4031 + 64, (height, width, 3)), pattern)
    shape = height // factor, width // factor
    image = develop(Frame(np.rint(counts).astype(np.uint16), 12, 64, pattern), shape)
    assert image.shape == (*shape, 3)
    assert np.abs(image - COLOUR).max() < 0.001


def test_a_dim_and_a_bright_frame_have_one_scale(tmp_path):
    for count in (70, 200, 4095):
        path = save(tmp_path / "frame.png", np.full((4, 4), count, np.uint16))
        image = unlens.read_image(path, bit_depth=12, black_level=64)
        np.testing.assert_allclose(image, (count - 64) / 4031, rtol=1e-5)
        np.testing.assert_allclose(unlens.read_image(path), count / 65535, rtol=1e-5)


@pytest.mark.parametrize(
    ("pixels", "settings", "cause"),
    [
        (np.uint8(9), {"black_level": 256}, "black level of 256"),
        (np.uint8(9), {"bit_depth": 12}, "8-bit pixels"),
        (np.uint16(5000), {"bit_depth": 12}, "do not fit 12 bits"),
    ],
)
def test_settings_that_cannot_be_the_files_are_refused(tmp_path, pixels, settings, cause):
    with pytest.raises(InputError, match=f"frame.png.*{cause}"):
        unlens.read_image(save(tmp_path / "frame.png", np.full((4, 4), pixels)), **settings)


def test_what_a_model_remembers_applies_only_to_files_like_its_cameras(tmp_path):
    remembered = PixelSettings(bit_depth=12, black_level=64)
    files = {
        "raw.png": encode_png(np.full((4, 4), 64 + 806, np.uint16)),
        "copy.png": encode_png(np.full((4, 4), 51, np.uint8)),
        "float.npy": encode_npy(np.full((4, 4), 0.2)),
        "stated.png": encode_frame(Frame(np.full((4, 4), 13107, np.uint16), 16)),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        image = read_measurement(tmp_path / name, remembered=remembered)
        np.testing.assert_allclose(image, 0.2, atol=0.001, err_msg=name)


def _png_claiming(height, width):
    png = encode_png(np.zeros((1, 1), np.uint8))
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def _pickled_npy(path):
    with path.open("wb") as file:
        np.save(file, np.array([{}], object))
    return path.read_bytes()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda _: b"", "empty"),
        (lambda _: b"exposure,gain\n", "not a PNG"),
        (lambda _: encode_png(COUNTS)[:600], "truncated"),
        (lambda _: encode_jpeg(COUNTS.astype(np.uint8))[:-200], "truncated"),
        (lambda _: encode_npy(IMAGE)[:-8], "truncated"),
        (lambda path: (tifffile.imwrite(path, COUNTS), path.read_bytes()[:-500])[1], "truncated"),
        (lambda _: _png_claiming(9000, 9000), "limit"),
        (lambda _: _png_claiming(60000, 60000), "limit"),
        (lambda _: encode_npy(np.full((4, 4), np.nan)), "NaN"),
        (lambda _: encode_npy(np.zeros((5, 8, 8))), "5×8×8"),
        (_pickled_npy, "not pixels"),
    ],
)
def test_a_bad_file_gets_one_message_with_its_name_and_the_cause(tmp_path, capfd, make, cause):
    path = tmp_path / "bad.png"
    path.write_bytes(make(path))
    with pytest.raises(InputError, match=f"bad.png: .*{cause}"):
        unlens.read_image(path)
    assert capfd.readouterr().err == ""


@given(st.sampled_from([encode_png, encode_npy]), st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_header_is_read_or_refused_and_never_crashes(encode, place, junk):
    data = encode(COUNTS)
    try:
        assert decode_frame(data[:place] + junk + data[place + len(junk) :]).pixels.ndim in (2, 3)
    except InputError as error:
        assert error.message


def test_a_folder_is_listed_in_natural_order_without_hidden_files(tmp_path):
    for name in ("im10.PNG", "im2.png", "._im2.png", "notes.txt", "Thumbs.db"):
        (tmp_path / name).touch()
    assert [path.name for path in list_images([tmp_path])] == ["im2.png", "im10.PNG"]


def test_a_psf_loses_its_background_and_its_scale(tmp_path, psf):
    path = save(tmp_path / "psf.png", sixteen_bit(0.05 + 0.6 * psf[..., 0] / psf.max()))
    np.testing.assert_allclose(unlens.read_psf(path, black_level=64), psf, atol=1e-3 * psf.max())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda psf: 0 * psf, "blank"),
        (lambda psf: np.random.default_rng(0).normal(0.01, 0.002, psf.shape), "blank"),
        (lambda psf: 0 * psf + 1, "saturated"),
        (lambda psf: 30 * psf / psf.max(), "saturated"),
    ],
)
def test_an_unusable_psf_is_refused_with_what_to_change(tmp_path, psf, spoil, cause):
    with pytest.raises(InputError, match=f"psf.png: .*{cause}") as refusal:
        unlens.read_psf(save(tmp_path / "psf.png", sixteen_bit(spoil(psf))))
    assert refusal.value.hint


def test_noise_between_a_psfs_spots_does_not_become_a_haze(tmp_path):
    rng, spots = np.random.default_rng(0), np.zeros((150, 240, 3), np.float32)
    spots[rng.integers(30, 120, 20), rng.integers(40, 200, 20)] = 0.8
    capture = 0.02 + spots + rng.normal(0, 0.0005, spots.shape)
    read = unlens.read_psf(save(tmp_path / "psf.png", sixteen_bit(capture)))
    assert read[spots > 0].sum() / 3 > 0.88  # cutting the noise off at zero would leave 0.6


def test_a_drawn_mask_and_a_laser_are_sound_psfs(tmp_path, psf):
    drawn = (psf > psf.mean()).astype(np.float32)
    for image in (drawn, psf / psf.max() * [1, 0, 0]):
        read = unlens.read_psf(save(tmp_path / "psf.png", sixteen_bit(image)))
        np.testing.assert_allclose(read[..., 2], image[..., 0] / image[..., 0].sum(), atol=1e-6)
