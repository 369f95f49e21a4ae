import numpy as np
import pytest
import tifffile

from tests.datasets.test_format import make_dataset
from unlens.datasets import open_pairs


@pytest.fixture
def export(unlens_cli, tmp_path, monkeypatch):
    monkeypatch.setattr("unlens.datasets.exporting.SHARD_SAMPLES", 4)
    source = make_dataset(tmp_path / "set", count=10)
    psf = np.zeros((24, 32, 3), np.float32)
    psf[10:13, 15:18] = np.random.default_rng(0).uniform(0.2, 0.8, (3, 3, 3))
    (source / "calibration").mkdir()
    np.save(source / "calibration/rml-psf.npy", psf)

    def run(layout):
        command = "dataset", "export", source, "--format", layout, "-o", tmp_path / "out"
        assert unlens_cli(*command).exit_code == 0
        assert "not empty" in unlens_cli(*command).stderr
        return tmp_path / "out", open_pairs(source, split="train")

    return run


def assert_same_pairs(folder, pairs, tolerance):
    back = open_pairs(folder, split="train")
    assert back.psf_file
    for one, other in zip(back, pairs, strict=True):
        assert one.id == other.id
        assert one.measurement == pytest.approx(other.measurement, abs=tolerance)
        assert one.target == pytest.approx(other.target, abs=tolerance)


def test_the_pld_layout_has_plds_names_and_our_splits(export):
    folder, pairs = export("pld")
    stored = tifffile.imread(
        folder / "4x_undistorted_GT2RML/warped_4x_undistorted_img_2_cam_2.tiff"
    )
    assert (stored.dtype, stored.shape) == (np.uint8, (24, 32, 3))
    assert_same_pairs(folder, pairs, 0.51 / 255)


def test_hugging_faces_loader_reads_the_folder(export, huggingface):
    folder, pairs = export("huggingface")
    loaded = huggingface.load_dataset(str(folder))
    assert loaded.num_rows == {"train": 6, "validation": 2, "test": 2}
    row = loaded["train"][5]
    assert (row["id"], row["source"]) == (9, "=photo 9")
    assert np.array(row["lensless"]) / 255 == pytest.approx(pairs[5].measurement, abs=1 / 255)
    assert np.array(row["lensed"]) / 255 == pytest.approx(pairs[5].target, abs=1 / 255)
    assert_same_pairs(folder, pairs, 2e-4)


def test_webdatasets_loader_reads_the_shards(export):
    import webdataset

    folder, pairs = export("webdataset")
    shards = sorted(map(str, folder.glob("train-*.tar")))
    assert len(shards) == 2
    loaded = webdataset.WebDataset(shards, shardshuffle=False).decode()
    for row, pair in zip(loaded, pairs, strict=True):
        assert str(row["json"]["id"]) == pair.id
        assert np.array_equal(row["lensless.npy"], pair.measurement)
        assert np.array_equal(row["lensed.npy"], pair.target)
