"""Bundles: the built-in ones, and damaged ones."""

import json
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unlens
from unlens.bundle import Bundle, Model, builtin_names
from unlens.bundle.archive import find_bundle
from unlens.errors import InputError
from unlens.imaging.metrics import psnr
from unlens.imaging.scenes import draw_scene


@pytest.fixture(scope="module")
def demo():
    return unlens.load_model("demo")


@pytest.mark.parametrize("name", builtin_names())
def test_a_built_in_model_is_small_passes_its_sample_and_keeps_the_dark_dark(name):
    path = find_bundle(name)
    assert path.stat().st_size <= (10e6 if name == "dlmd-best" else 5e6)
    model = Model(Bundle.read(path))
    model.verify()
    assert np.abs(model(np.zeros((*model.shape, 3), np.float32))).max() < 0.002
    noise = np.random.default_rng(0).normal(0, 0.001, (*model.shape, 3)).astype(np.float32)
    assert np.quantile(model(noise), 0.999) < 0.05


@pytest.mark.parametrize("exposure", [1, 1 / 4, 1 / 16])
def test_the_demo_model_beats_wiener_at_any_exposure(demo, exposure):
    scene = draw_scene(demo.shape, np.random.default_rng(10**6))
    measurement = exposure * unlens.simulate(scene, demo.psf, snr_db=45, seed=0)
    untrained = psnr(unlens.Wiener(demo.psf)(measurement) / exposure, scene)
    assert psnr(demo(measurement) / exposure, scene) > untrained + 3


def test_a_model_answers_at_the_size_it_was_asked(demo):
    assert demo(np.zeros((300, 480, 3))).shape == (300, 480, 3)
    with pytest.raises(InputError, match=r"100×100.*150×240"):
        demo(np.zeros((100, 100, 3)))


def _edit_manifest(members, **changes):
    members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | changes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda members: members.pop("manifest.json"), "manifest.json"),
        (lambda members: members.pop("stage1.onnx"), "stage1.onnx"),
        (lambda members: members.update({"stage1.onnx": b"x"}), "checksum"),
        (lambda members: members.update({"../evil": b""}), "unsafe name"),
        (lambda members: members.update({"manifest.json": b"{"}), "JSON"),
        (lambda members: _edit_manifest(members, format_version=2), "newer"),
        (lambda members: _edit_manifest(members, shape=[10**6, 10**6]), "shape"),
        (lambda members: _edit_manifest(members, working_shape=[8192, 8192]), "larger"),
        (lambda members: _edit_manifest(members, shape=[240, 240]), "another frame"),
    ],
)
def test_a_damaged_bundle_is_refused_with_the_cause(tmp_path, damage, cause):
    with zipfile.ZipFile(find_bundle("demo")) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    damage(members)
    with zipfile.ZipFile(tmp_path / "model.unlens", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with pytest.raises(InputError, match=f"model.unlens: .*{cause}"):
        unlens.load_model(tmp_path / "model.unlens")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_that_understates_its_size_is_not_unpacked(tmp_path, method):
    with zipfile.ZipFile(path := tmp_path / "model.unlens", "w", method) as archive:
        archive.writestr("manifest.json", bytes(20_000_000))
        archive.getinfo("manifest.json").file_size = 100
    tracemalloc.start()
    with pytest.raises(InputError):
        Bundle.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_flipped_byte_never_gives_another_model(tmp_path_factory, demo, where, cut):
    data = bytearray(find_bundle("demo").read_bytes())
    data[int(where * len(data))] ^= 0x10
    path = tmp_path_factory.getbasetemp() / "hurt.unlens"
    path.write_bytes(data[: int(where * len(data))] if cut else data)
    try:
        assert Bundle.read(path) == demo.bundle
    except InputError as error:
        assert "hurt.unlens" in error.message


def test_a_graph_that_is_too_new_or_a_wrong_sample_is_refused(demo):
    manifest, files = demo.manifest, dict(demo.bundle.files)
    graph = onnx.load_from_string(files["stage1.onnx"])
    graph.opset_import[0].version = 999
    with pytest.raises(InputError, match="cannot run here"):
        Model(Bundle.pack(manifest, files | {"stage1.onnx": graph.SerializeToString()}))
    stages = [stage.model_copy(update={"gain": 1.0}) for stage in manifest.stages]
    with pytest.raises(InputError, match="sample"):
        Model(Bundle.pack(manifest.model_copy(update={"stages": stages}), files)).verify()
