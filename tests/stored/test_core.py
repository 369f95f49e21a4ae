"""A dataset, bundles and masks as version 0.1.0 wrote them, with the results that it gave.

Never write these files again: add a new format's beside them. All come from drawn scenes.
"""

import shutil
import typing
from pathlib import Path

import numpy as np
import pytest

import unlens
from unlens.bundle import Bundle
from unlens.bundle.manifest import StageSpec
from unlens.datasets import open_pairs
from unlens.datasets.inspection import verify
from unlens.datasets.manifest import SPLITS
from unlens.datasets.store import Dataset
from unlens.datasets.writer import DatasetWriter
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.view import View
from unlens.optics.propagate import compute_psf
from unlens.optics.store import load_mask

STORED = Path(__file__).with_name("core")
BUNDLES = sorted((STORED / "bundles").glob("*.unlens"))


def assert_as_before(found, name, worst=0.002):
    expected = np.load(STORED / "expected" / f"{name}.npy").astype(np.float32)
    np.testing.assert_allclose(found, expected, atol=worst * expected.max())
    assert np.abs(found - expected).mean() < 0.001 * expected.max()


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(STORED / "dataset", tmp_path / "dataset")


@pytest.mark.parametrize("path", BUNDLES, ids=lambda path: path.stem)
def test_a_stored_bundle_passes_its_sample_and_gives_the_same_picture(path):
    model = unlens.load_model(path, unlens.read_psf(STORED / "psf.png"))
    model.verify()
    assert_as_before(model(unlens.read_image(STORED / "capture.png"))[::2, ::2], path.stem)


def test_every_kind_of_stage_is_in_a_stored_bundle():
    specs = typing.get_args(typing.get_args(StageSpec)[0])
    stored = {type(stage) for path in BUNDLES for stage in Bundle.read(path).manifest.stages}
    assert stored == set(specs)


def test_a_stored_bundle_remembers_its_camera():
    manifest = Bundle.read(STORED / "bundles/two-pass.unlens").manifest
    assert manifest.pixels == PixelSettings(bit_depth=12, black_level=64)
    assert manifest.view == View(crop=(4, 28, 8, 40), flip_vertical=True)


@pytest.mark.parametrize("camera", ["rml", "diffuser"])
def test_the_stored_dataset_gives_the_same_pairs(dataset, camera):
    (train,), (validation,), (test,) = (open_pairs(dataset / camera, split=s) for s in SPLITS)
    assert (train.id, validation.id, test.id) == ("1000", "1", "0")
    # OpenCV 4 warps to the nearest 1/32 of a pixel, which shows at a sharp edge.
    assert_as_before([pair[1:] for pair in (train, validation, test)], f"dataset-{camera}", 0.02)


def test_the_stored_dataset_is_whole_and_takes_more_samples(dataset):
    assert verify(dataset) == (3, [], [], ["Sample 2: The photo is damaged."])
    pairs = open_pairs(dataset)
    assert pairs.view == View(crop=(2, 14, 4, 20), flip_vertical=True)
    assert unlens.read_psf(pairs.psf_file).shape == (32, 48, 3)
    with DatasetWriter(dataset) as writer:
        assert writer.index.ids(status="withdrawn") == [3]
        assert writer.confirmed_length() == writer.index.length
        first = writer.index[0]
        assert first.source == "café 0.jpg"
        frames = {name: writer.frame(first, name) for name in first.frames}
        writer.append(first.model_copy(update={"id": 3}), frames)
    assert Dataset(dataset).index.ids() == [0, 1, 3, 1000]
    assert not verify(dataset).problems


@pytest.mark.parametrize("name", ["lenslets", "mls"])
def test_a_stored_mask_gives_the_same_psf(name):
    psf = compute_psf(load_mask(STORED / "masks" / name), (150, 240))
    assert_as_before(1000 * psf[63:87, 108:132], f"mask-{name}")
