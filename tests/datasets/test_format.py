import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlens.datasets import open_pairs
from unlens.datasets.geometry import Alignment, as_matrix
from unlens.datasets.index import Entry
from unlens.datasets.manifest import Manifest, Stream
from unlens.datasets.store import Dataset
from unlens.datasets.writer import DatasetWriter, create_dataset, encode
from unlens.errors import InputError
from unlens.frame import Frame
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.read import decode_frame

SHAPE = 48, 64
SPLITS = "test", "validation", "train", "train", "train"


def make_dataset(folder, count=5):
    """Sample n has a flat mosaic of 100 (n + 1), and a truth that lies mirrored and to one side."""
    shift = as_matrix([[1, 0, 3], [0, 1, 0], [0, 0, 1]])
    alignment = Alignment(shape=(24, 32), truth_shape=(24, 32), homography=shift, mirror=True)
    sensor = {"shape": SHAPE, "bit_depth": 12, "bayer": "RGGB", "downsample": 2}
    streams = {
        "rml": Stream(role="lensless", alignment=alignment, **sensor),
        "lens": Stream(role="truth", **sensor),
    }
    create_dataset(folder, Manifest(origin="test", streams=streams), {})
    with DatasetWriter(folder) as dataset:
        for sample in range(count):
            add(dataset, sample, 100 * (sample + 1))
    return folder


def add(dataset, sample, level):
    truth = np.zeros(SHAPE, np.uint16)
    truth[10:12, 20:22] = 4095
    frames = {"rml": np.full(SHAPE, level, np.uint16), "lens": truth}
    entry = Entry(id=sample, split=SPLITS[sample % 5], source=f"=photo {sample}")
    dataset.append(entry, {name: Frame(pixels, 12, 0, "RGGB") for name, pixels in frames.items()})


@given(
    st.integers(2, 9),
    st.integers(2, 9),
    st.sampled_from([8, 10, 12, 16]),
    st.sampled_from(["RGGB", "GBRG", None]),
)
def test_a_frame_comes_back_bit_for_bit(height, width, bit_depth, bayer):
    dtype = np.uint8 if bit_depth == 8 else np.uint16
    pixels = np.random.default_rng(height).integers(0, 2**bit_depth, (height, width), dtype)
    back = decode_frame(encode(Frame(pixels, bit_depth, 3.5, bayer)))
    assert np.array_equal(back.pixels, pixels)
    assert (back.bit_depth, back.black_level, back.bayer) == (bit_depth, 3.5, bayer)


def test_a_noisy_mosaic_takes_less_than_a_quarter_of_an_rgb_tiff():
    light = np.tile([[0.7, 0.85], [0.85, 0.35]], (150, 240)) * np.linspace(0.5, 1, 480)
    counts = np.random.default_rng(0).poisson(10_500 * light) * 255 / 10_500
    assert len(encode(Frame(counts.astype(np.uint8), 8, 0, "RGGB"))) < 3 * counts.size / 4


def test_the_view_mirrors_and_shifts_the_truth_at_any_size(tmp_path):
    folder = make_dataset(tmp_path / "set")
    pairs = open_pairs(folder, split="train")
    assert [pair.id for pair in pairs] == ["2", "3", "4"]
    _, measurement, target = pairs[0]
    assert measurement == pytest.approx(300 / 4095, rel=1e-3)
    assert np.argwhere(target[..., 1] > 0.5).tolist() == [[5, 31 - 10 - 3]]
    whole = open_pairs(folder, PixelSettings(downsample=1))[0].target
    assert np.argwhere(whole[..., 1] > 0.4).mean(axis=0) == pytest.approx([10.5, 36.5], abs=0.3)
    assert pairs.pixel_settings() == PixelSettings(
        bit_depth=12, black_level=0, bayer="RGGB", downsample=2
    )


def test_the_cached_view_follows_a_retake_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("unlens.datasets.processed._SPARED_BYTES", 0)
    folder = make_dataset(tmp_path / "set")
    first = open_pairs(folder)[0].measurement
    (cached,) = (folder / "view").rglob("*.npy")
    assert np.array_equal(open_pairs(folder)[0].measurement, first)
    cached.write_bytes(cached.read_bytes()[:200])
    assert np.array_equal(open_pairs(folder)[0].measurement, first)
    with DatasetWriter(folder) as dataset:
        add(dataset, 0, 2000)
    assert open_pairs(folder)[0].measurement == pytest.approx(2000 / 4095, rel=1e-3)


def test_an_alignment_for_other_proportions_is_refused():
    alignment = Alignment(shape=(300, 480), truth_shape=(300, 480), homography=as_matrix(np.eye(3)))
    with pytest.raises(InputError, match=r"made for frames of 300×480.*380×507"):
        alignment.to_truth(np.zeros((1, 2)), (380, 507), (300, 480))


def test_a_torn_line_is_dropped_and_a_damaged_one_is_reported(unlens_cli, tmp_path):
    index = make_dataset(tmp_path / "set") / "metadata.jsonl"
    lines = index.read_bytes().splitlines(keepends=True)
    index.write_bytes(b"".join([lines[0], b"\0" * 40 + b"\n", *lines[2:]])[:-9])
    with DatasetWriter(index.parent) as dataset:
        assert dataset.index.ids() == [0, 2, 3]
        add(dataset, 4, 500)
    assert Dataset(index.parent).index.ids("train") == [2, 3, 4]
    verdict = json.loads(unlens_cli("dataset", "verify", index.parent, "--json").stdout)
    assert (verdict["samples"], verdict["problems"]) == (4, [f"{index}: Line 2 is damaged."])


def test_a_damaged_line_stops_the_use_of_a_dataset_until_it_is_given_up(unlens_cli, tmp_path):
    folder = make_dataset(tmp_path / "set")
    index = folder / "metadata.jsonl"
    index.write_bytes(index.read_bytes()[:-9])
    assert len(open_pairs(folder, split="train")) == 2
    index.write_bytes(index.read_bytes().replace(b'{"id":2', b'{"id"?2'))
    for source in folder, folder / "rml":
        with pytest.raises(InputError, match=r"Line 3 is damaged.*--repair"):
            open_pairs(source, split="train")
    exported = unlens_cli("dataset", "export", folder, "--format", "pld", "-o", tmp_path / "out")
    assert "Line 3 is damaged" in exported.stderr
    unlens_cli("dataset", "verify", folder, "--repair")
    assert unlens_cli("dataset", "verify", folder).exit_code == 0
    assert [pair.id for pair in open_pairs(folder, split="train")] == ["3"]


def test_a_cameras_folder_is_not_described_as_a_dataset_of_its_own(unlens_cli, tmp_path):
    camera = make_dataset(tmp_path / "set") / "rml"
    assert "part of a dataset" in unlens_cli("dataset", "info", camera).stderr


def test_a_newer_dataset_is_refused_in_plain_words(unlens_cli, tmp_path):
    manifest = make_dataset(tmp_path / "set") / "dataset.json"
    about = json.loads(unlens_cli("dataset", "info", manifest.parent, "--json").stdout)
    assert about["splits"] == {"train": 3, "validation": 1, "test": 1}
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    assert "upgrade unlens" in unlens_cli("dataset", "info", manifest.parent).stderr
