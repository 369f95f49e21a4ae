"""Datasets that people have edited, or carried between systems."""

import json
import unicodedata

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from tests.core.readers import PIXELS
from tests.datasets.test_format import add, make_dataset
from unlens.datasets import open_pairs
from unlens.datasets.conversion import ImportOptions
from unlens.datasets.importing import import_dataset
from unlens.datasets.inspection import verify
from unlens.datasets.writer import DatasetWriter
from unlens.errors import InputError
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.psf import read_psf
from unlens.imaging.write import encode_png

NAMES = "007", "012", "café", "shot.1", "shot.2"


def ids(folder, split):
    return [pair.id for pair in open_pairs(str(folder), split=split)]


def write_pairs(folder, names):
    """One half comes from a Mac."""
    for half, form, suffix in ("lensless", "NFD", ".PNG"), ("lensed", "NFC", ".png"):
        (folder / half).mkdir(parents=True, exist_ok=True)
        for name in names:
            path = folder / half / (unicodedata.normalize(form, name) + suffix)
            path.write_bytes(encode_png(PIXELS))
    return folder


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("007.png\ncafé.png\nshot.2.png\n", "utf-8"),
        ("File;Score\r\n\r\n7;1,5\r\nCafe\u0301;2\r\nshot.2;3", "utf-8-sig"),
        ("\tlensed\\007.png\t1\r\n\tcafé\t1\r\n\tshot.2.jpg.tiff\t1\r\n", "utf-16"),
        ('Held out\n"007",R&amp;D\n café ,2\n"shot.2",3\nabsent,4\n', "utf-8"),
    ],
)
def test_a_split_list_holds_the_same_pictures_out_however_it_was_saved(tmp_path, text, encoding):
    (write_pairs(tmp_path, NAMES) / "Dataset_Test.CSV").write_bytes(text.encode(encoding))
    assert ids(tmp_path, "test") == ["007", "café", "shot.2"]
    assert ids(tmp_path, "train") == ["012", "shot.1"]


@pytest.mark.parametrize(
    ("data", "cause"), [("café".encode("cp1252"), "UTF-8"), (b"x|007", "names none")]
)
def test_a_list_that_cannot_be_followed_trains_on_nothing(tmp_path, data, cause):
    (write_pairs(tmp_path, NAMES) / "dataset_test.csv").write_bytes(data)
    with pytest.raises(InputError, match=f"dataset_test.csv: .*{cause}"):
        ids(tmp_path, "train")


def test_no_other_name_for_a_split_gives_the_test_samples(tmp_path):
    with pytest.raises(InputError, match="'val' is not one of the splits"):
        ids(make_dataset(tmp_path / "own"), "val")
    cells = [{"bytes": encode_png(PIXELS)}]
    for name in "train", "Test", "valid", "extra":
        table = pyarrow.table({"id": [name], "lensless": cells, "lensed": cells})
        pyarrow.parquet.write_table(table, tmp_path / f"{name}-0.parquet")
    assert (ids(tmp_path, "test"), ids(tmp_path, "train")) == (["Test"], ["extra", "train"])


def test_a_dataset_saved_by_an_editor_loses_no_sample_and_takes_more(tmp_path):
    folder = make_dataset(tmp_path / "set")
    manifest, index = folder / "dataset.json", folder / "metadata.jsonl"
    manifest.write_bytes(manifest.read_text().encode("utf-16"))
    lines = [
        json.dumps(json.loads(line), sort_keys=True) for line in index.read_text().splitlines()
    ]
    index.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    with DatasetWriter(folder) as dataset:
        add(dataset, 5, 600)
    assert verify(folder) == (6, [], [], [])
    assert ids(folder, "test") == ["0", "5"]


def test_an_import_does_not_resume_from_a_source_that_has_changed(tmp_path):
    source = write_pairs(tmp_path / "source", ["bird", "cat"])
    import_dataset(source, tmp_path / "set", ImportOptions())
    write_pairs(source, ["dog"])
    assert import_dataset(source, tmp_path / "set", ImportOptions())["samples"] == 3
    write_pairs(source, ["ant"])
    with pytest.raises(InputError, match="gained or lost files"):
        import_dataset(source, tmp_path / "set", ImportOptions())


def test_python_gives_the_options_for_reading_pixels_by_name(tmp_path):
    pair = open_pairs(write_pairs(tmp_path, ["a"]), channels="BGR")[0]
    assert 255 * pair.measurement == pytest.approx(PIXELS[..., ::-1], abs=1e-3)


def test_an_imported_psf_keeps_the_pattern_that_it_was_imported_with(tmp_path):
    source, psf = write_pairs(tmp_path / "source", ["a"]), np.zeros((8, 12), np.uint8)
    psf[2, 2], psf[2, 5], psf[5, 9] = 200, 150, 100  # a red, a green and a blue site
    (source / "psf.png").write_bytes(encode_png(psf))
    import_dataset(source, tmp_path / "set", ImportOptions(PixelSettings(bayer="RGGB")))
    stored = read_psf(open_pairs(tmp_path / "set").psf_file)
    assert stored == pytest.approx(read_psf(source / "psf.png", bayer="RGGB"), abs=1e-6)


def test_own_pairs_named_like_dlmds_are_not_turned_or_cropped(tmp_path):
    for half in "lensless", "lensed":
        (tmp_path / half).mkdir()
        np.save(tmp_path / half / "im1.npy", np.zeros((27, 48, 3)))
    assert open_pairs(tmp_path).view.crop is None
    (tmp_path / "lensless").rename(tmp_path / "diffuser")
    assert open_pairs(tmp_path).view.flip_vertical


def test_splits_are_found_under_their_usual_other_names(tmp_path):
    for folder, name in {"Train": "1", "val": "2", "TEST": "3"}.items():
        write_pairs(tmp_path / folder, [name])
    assert [ids(tmp_path, s) for s in ("train", "validation", "test")] == [["1"], ["2"], ["3"]]
