"""What holds of every method and bundle, at any size, exposure and settings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unlens
from tests.core.readers import STORED
from unlens.bundle import Bundle, Model
from unlens.imaging.pixels import PixelSettings
from unlens.imaging.view import View
from unlens.recon import METHODS
from unlens.recon.methods import build_method
from unlens.threads import in_threads

sides, seeds = st.integers(1, 11), st.integers(0, 1000)
BUNDLE = Bundle.read(STORED / "bundles/two-pass.unlens")


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=10)
@given(sides, sides, seeds, st.integers(-12, 4), st.integers(-8, 8))
def test_a_picture_follows_the_exposure_and_ignores_the_psfs_scale(
    method, height, width, seed, stops, psf_stops
):
    psf, scene = np.random.default_rng(seed).random((2, height, width, 3), np.float32) ** 4
    measurement = unlens.simulate(scene, psf, 40, seed)
    untouched = measurement.copy()
    picture = build_method(method, psf, 4)(measurement)
    assert (picture.shape, picture.dtype) == (scene.shape, np.float32)
    assert np.isfinite(picture).all()
    assert np.array_equal(measurement, untouched)
    scaled = build_method(method, psf * 2.0**psf_stops, 4)(measurement * 2.0**stops)
    np.testing.assert_allclose(scaled / 2.0**stops, picture, atol=0.01 * np.abs(picture).max())


@pytest.mark.parametrize("name", ["two-pass", "any-psf"])
def test_threads_that_share_a_model_get_their_own_pictures(name):
    model = unlens.load_model(
        STORED / f"bundles/{name}.unlens", unlens.read_psf(STORED / "psf.png")
    )
    measurements = list(np.random.default_rng(0).random((40, 32, 48, 3), np.float32))
    np.testing.assert_array_equal([*in_threads(model, measurements)], [*map(model, measurements)])


@given(
    st.text(max_size=20),
    st.builds(PixelSettings, bit_depth=st.integers(1, 32), black_level=st.floats(0, 1e4)),
    st.builds(View, flip_vertical=st.booleans(), gamma=st.floats(0.1, 10)),
    st.dictionaries(st.text("ab/é ", min_size=1, max_size=5).map("x{}y".format), st.binary()),
)
def test_a_bundle_comes_back_as_it_was_written(tmp_path_factory, name, pixels, view, more):
    manifest = BUNDLE.manifest.model_copy(update={"name": name, "pixels": pixels, "view": view})
    bundle = Bundle.pack(manifest, {**BUNDLE.files, **more})
    bundle.write(path := tmp_path_factory.getbasetemp() / "any.unlens")
    assert Bundle.read(path) == bundle


@settings(max_examples=6)
@given(st.integers(1, 4), seeds)
def test_a_model_gives_one_picture_for_its_frame_at_any_scale(factor, seed):
    model = Model(BUNDLE)
    measurement = np.random.default_rng(seed).random((32, 48, 3), np.float32)
    large = model.trace(measurement.repeat(factor, 0).repeat(factor, 1))["picture"]
    np.testing.assert_allclose(large, model.trace(measurement)["picture"], atol=1e-3)
