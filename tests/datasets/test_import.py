import json
import pickle
import zipfile
from functools import partial

import cv2
import numpy as np
import pytest
import tifffile
import torch

from unlens.datasets import open_pairs
from unlens.datasets.pld import read_lens
from unlens.datasets.store import Dataset
from unlens.datasets.torch_file import read_matrix
from unlens.errors import InputError
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.scenes import draw_scene
from unlens.imaging.write import encode_png

TO_TRUTH = np.array([[0.82, 0.014, 26.1], [-0.014, 0.82, 47.5], [0, 0, 1]], np.float32)
CAMERA = np.array([[1631.8, 0, 986.9], [0, 1627.7, 656.0], [0, 0, 1]])
DISTORTION = np.array([[-0.503, 0.917, -0.0128, -0.0045, -2.68]])


def picture(seed, shape=(27, 48)):
    return (255 * draw_scene(shape, np.random.default_rng(seed))).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    writers = {".npy": np.save, ".tiff": partial(tifffile.imwrite, photometric="rgb")}
    writers.get(path.suffix, lambda path, pixels: path.write_bytes(encode_png(pixels)))(
        path, pixels
    )


@pytest.fixture
def imported(unlens_cli, tmp_path):
    def run(source, *options, exit_code=0):
        result = unlens_cli("dataset", "import", source, "-o", tmp_path / "set", "--json", *options)
        assert result.exit_code == exit_code, result.output
        return result.stderr if exit_code else json.loads(result.stdout)

    return run


def test_dlmd_is_paired_by_id_and_keeps_its_listed_splits(imported, tmp_path):
    source = tmp_path / "dlmd"
    for number in 2, 3, 10, 11, 12:
        stored = (picture(number, (270, 480))[..., ::-1] / 255 - 0.005).astype(np.float32)
        save(source / f"diffuser_images/im{number}.npy", stored)
        save(source / f"ground_truth_lensed/im{number}.npy", stored / 2)
    (source / "ground_truth_lensed/im3.npy").unlink()
    (source / "diffuser_images/im12.npy").write_bytes(b"\x93NUMPY")
    (source / "dataset_test.csv").write_text("im2.jpg.tiff,1\r\nim3.jpg.tiff,2\r\n")
    save(source / "psf.tiff", picture(0, (108, 192)))

    result = imported(source)
    assert (result["samples"], result["unpaired"]) == (3, ["im3"])
    assert "im12.npy" in result["skipped"][0]
    for folder in source, tmp_path / "set":
        pairs = open_pairs(folder, split="train")
        assert np.allclose(pairs[0].measurement, picture(10, (270, 480)) / 255 - 0.005, atol=1e-6)
        assert (pairs.view.flip_vertical, pairs.view.crop) == (True, (0, 210, 62, 442))
        assert (len(open_pairs(folder)), pairs.psf_file.suffix) == (1, ".tiff")
    assert imported(source)["samples"] == 3


def test_real_dlmd_reads_the_same_before_and_after(imported, real_data, tmp_path):
    pixels = PixelSettings(bit_depth=12, black_level=64)
    assert (
        imported(real_data / "dlmd/test", "--bit-depth", 12, "--black-level", 64)["samples"] == 23
    )
    before, after = open_pairs(real_data / "dlmd", pixels), open_pairs(tmp_path / "set")
    assert np.array_equal(before[7].measurement, after[7].measurement)
    assert np.array_equal(before[7].target, after[7].target)


@pytest.fixture(scope="module")
def pld_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("pld") / "01-02-2026_10.00.00"
    lensed = cv2.resize(picture(1, (60, 96)), (1920, 1200), interpolation=cv2.INTER_CUBIC)
    for number, camera in enumerate(["diffuser", "rml", "ground_truth"]):
        save(run / camera / f"img_64_cam_{number}.tiff", lensed // (3 - number))
    for lens_file in "datasetAWB_calibration.npz", "dataset100k26_calibration.npz":
        np.savez(run.parent / lens_file, camera_matrix=CAMERA, dist_coeffs=DISTORTION)
    for tag in "DC", "RML":
        name = f"{tag}2GT_homography_x4_color_detached.npy"
        torch.save(torch.tensor(TO_TRUTH)[None], run.parent / name)
    return run, lensed


def test_a_pld_run_is_processed_as_the_paper_does_it(imported, pld_run, tmp_path):
    run, lensed = pld_run
    assert "--release" in imported(run, exit_code=1)
    assert "GT2RML_homography_4x_2026" in imported(run, "--release", "2026", exit_code=1)
    assert imported(run, "--release", "awb")["samples"] == 1

    undistorted_matrix = cv2.getOptimalNewCameraMatrix(CAMERA, DISTORTION, (1920, 1200), 0)[0]
    truth = cv2.undistort(np.float32(lensed), CAMERA, DISTORTION, None, undistorted_matrix)
    truth = cv2.resize(truth[:, ::-1], (480, 300), interpolation=cv2.INTER_AREA)
    truth = cv2.warpPerspective(truth, np.linalg.inv(TO_TRUTH), (480, 300))
    name, measurement, target = open_pairs(tmp_path / "set/diffuser")[0]
    assert (name, measurement.shape) == ("64", (300, 480, 3))
    assert np.abs(target - truth / truth.max())[13:289, 104:380].mean() < 0.003


@pytest.mark.parametrize(
    "stored",
    [
        torch.tensor(TO_TRUTH)[None],
        torch.tensor(TO_TRUTH.T.copy()).T[None].double(),
        torch.tensor(np.stack([0 * TO_TRUTH, TO_TRUTH]))[1],
        TO_TRUTH[None],
        np.asfortranarray(TO_TRUTH, np.float64),
    ],
)
def test_a_saved_matrix_is_read_whatever_its_strides(stored, tmp_path):
    torch.save(stored, tmp_path / "matrix.npy")
    assert read_matrix(tmp_path / "matrix.npy") == pytest.approx(TO_TRUTH)


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with zipfile.ZipFile(tmp_path / "matrix.npy", "w") as archive:
        archive.writestr("matrix/data.pkl", pickle.dumps(Trap(), 2))
    with pytest.raises(InputError, match="3×3"):
        read_matrix(tmp_path / "matrix.npy")
    assert not (tmp_path / "ran").exists()


def test_the_published_calibration_files_have_their_published_values(real_data):
    folder = real_data / "pld-calibration"
    forward = read_matrix(folder / "DC2GT_homography_x8_color_detached.npy")
    backward = read_matrix(folder / "GT2DC_homography_x8_color_detached.npy")
    assert forward[0] == pytest.approx([0.79988, 0.01396, 14.96748], abs=1e-5)
    assert forward @ backward == pytest.approx(np.eye(3), abs=1e-4)
    assert read_lens(folder / "dataset100k26_calibration.npz").coefficients[0] == pytest.approx(
        -0.18715, abs=1e-5
    )


def test_pld_keeps_its_splits_when_a_file_is_absent(tmp_path):
    for number in 0, 999, 1000, 5000, 12_000:
        for folder, name in {
            "4x_rml": "4x_img_{}_cam_1",
            "4x_diffuser": "4x_img_{}_cam_0",
            "4x_undistorted_GT2RML": "warped_4x_undistorted_img_{}_cam_2",
            "4x_undistorted_GT2DC": "warped_4x_undistorted_img_{}_cam_2",
        }.items():
            save(tmp_path / folder / f"{name.format(number)}.tiff", picture(number + len(folder)))
    (tmp_path / "4x_rml/4x_img_0_cam_1.tiff").unlink()
    assert [pair.id for pair in open_pairs(tmp_path)] == ["999"]
    assert [pair.id for pair in open_pairs(tmp_path, split="train")] == ["5000", "12000"]
    assert [pair.id for pair in open_pairs(tmp_path / "4x_diffuser")] == ["0", "999"]


def test_lenslesspicam_captures_are_paired_with_the_pictures_shown(imported, tmp_path):
    shown = np.zeros((40, 60, 3), np.uint8)
    shown[:20, :30] = 255
    save(tmp_path / "shown/cat.png", shown)
    save(tmp_path / "captures/cat.png", np.full((38, 50, 3), 100, np.uint8))
    save(tmp_path / "captures/black_backgroundcat.png", np.full((38, 50, 3), 49, np.uint8))
    source = tmp_path / "captures", "--targets", tmp_path / "shown"
    assert "--place" in imported(*source, exit_code=1)
    imported(*source, "--place", 8, 10, 20, 30, "--upside-down")
    pairs = open_pairs(tmp_path / "set")
    assert pairs[0].measurement == pytest.approx(0.2, abs=1e-3)
    assert pairs.view.crop == (10, 30, 10, 40)
    assert np.array_equal(pairs.view.render(pairs[0].target), shown[::2, ::2])


@pytest.mark.parametrize("stored_as", ["parquet", "arrow"])
def test_a_hugging_face_copy_opens_and_imports(imported, tmp_path, huggingface, stored_as):
    def split(seeds):
        cells = [{"bytes": encode_png(picture(seed)), "path": None} for seed in seeds]
        columns = {"lensless": cells, "lensed": cells[::-1]}
        features = huggingface.Features(dict.fromkeys(columns, huggingface.Image()))
        return huggingface.Dataset.from_dict(columns, features)

    copy, splits = tmp_path / "copy", {"train": split([1, 2, 3]), "test": split([4, 5])}
    if stored_as == "arrow":
        huggingface.DatasetDict(splits).save_to_disk(copy)
    else:
        for name, part in splits.items():
            part.to_parquet(copy / f"data/{name}-00000-of-00001.parquet", batch_size=2)
    assert imported(copy)["samples"] == 5
    for folder in copy, tmp_path / "set":
        assert len(open_pairs(folder)) == 2
        _, measurement, target = open_pairs(folder, split="train")[2]
        assert np.array_equal(np.rint(255 * measurement), picture(3))
        assert np.array_equal(np.rint(255 * target), picture(1))


def test_captures_through_several_masks_are_never_mixed(imported, tmp_path, huggingface):
    cells = [{"bytes": encode_png(picture(seed)), "path": None} for seed in range(4)]
    table = {"lensless": cells, "lensed": cells, "mask_label": [0, 1, 0, 1]}
    huggingface.Dataset.from_dict(table).to_parquet(tmp_path / "copy/data/test-0.parquet")
    with pytest.raises(InputError, match="2 masks"):
        open_pairs(tmp_path / "copy")
    imported(tmp_path / "copy", "--mask", 1)
    assert Dataset(tmp_path / "set").index.ids() == [1, 3]
