"""`unlens mask`, from a design to its files, its PSF and its scores."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
import tifffile

import unlens
from tests.cad import meshes
from unlens.imaging.folders import list_images
from unlens.optics import fabrication
from unlens.optics.designs import KINDS, lenslets
from unlens.optics.store import load_mask

SMALL = "--aperture", 1.2, 1.0


@pytest.fixture(autouse=True)
def brief_optimiser(monkeypatch):
    monkeypatch.setattr(lenslets, "RESTARTS", 1)
    monkeypatch.setattr(lenslets, "STEPS", 200)


@pytest.fixture
def design(unlens_cli, tmp_path):
    def run(kind, *options):
        cells = ["--cells", 140] if "map_cells" in KINDS[kind].model_fields else []
        result = unlens_cli("mask", "design", kind, *SMALL, *cells, *options, "-o", tmp_path / "m")
        assert result.exit_code == 0, result.output
        return tmp_path / "m"

    return run


def test_a_design_that_is_stopped_leaves_the_earlier_mask(design, unlens_cli, monkeypatch):
    def interrupted(mask):
        yield b"half a mould"
        raise KeyboardInterrupt

    folder = design("diffuser")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(fabrication, "mould_stl", interrupted)
    assert unlens_cli("mask", "design", "diffuser", *SMALL, "--seed", 2, "-o", folder).exit_code
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("name", ["height-map.tiff", "mask.json"])
def test_a_design_never_replaces_a_scan_or_another_programs_file(design, unlens_cli, name):
    theirs = design("diffuser") / name
    tifffile.imwrite(theirs, np.ones((140, 140), np.float32))
    before = theirs.read_bytes()
    assert (
        f"{name}: unlens did not"
        in unlens_cli("mask", "design", "mura", "-o", theirs.parent).stderr
    )
    assert theirs.read_bytes() == before


def openings(svg):
    root = ElementTree.parse(svg).getroot()
    boxes = np.array(re.findall(r"M(\S+) (\S+)H(\S+)V(\S+)H", root[0].get("d")), float)
    assert root.get("width") == root.get("viewBox").split()[2] + "mm"
    return boxes[1:]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gives_a_psf_that_the_rest_of_unlens_reads(kind, design, unlens_cli, tmp_path):
    path = tmp_path / "psf.png"
    unlens_cli("mask", "psf", design(kind), "-o", path, "--wavelength", 532)
    psf = unlens.read_psf(path)
    assert psf.shape == (300, 480, 3)
    assert psf[100:200, 180:300].sum() > 0.8 * psf.sum()


def test_the_height_map_states_its_units(design):
    with tifffile.TiffFile(design("rml", "--pitch", 5) / "height-map.tiff") as file:
        assert file.pages[0].get_resolution(tifffile.RESUNIT.MILLIMETER) == (200, 200)
        assert "height in micrometres" in file.pages[0].description


@pytest.mark.parametrize("kind", ["rml", "diffuser"])
def test_a_cast_from_the_mould_is_the_mask(design, kind):
    folder = design(kind, "--cells", 230)
    mesh, cells = meshes.read_stl(folder / "mould.stl"), load_mask(folder).cells
    assert meshes.is_watertight(mesh)
    assert meshes.volume(mesh) > 0
    rows, columns = np.random.default_rng(0).integers(230, size=(2, 12))
    # The cast is turned over left to right, and row 0 is at the top.
    above = np.c_[(114.5 - columns) / 100, (114.5 - rows) / 100, np.full(12, 5)]
    depths_um = 1000 * meshes.first_hits(mesh, above, (0, 0, -1))
    assert np.ptp(depths_um - cells[rows, columns]) < 0.01


def test_the_drawings_are_the_aperture_and_the_pattern_in_millimetres(design):
    folder = design("mura")
    assert openings(folder / "aperture.svg").tolist() == [[-0.6, -0.5, 0.6, 0.5]]
    drawn = np.zeros((25, 30))
    for left, top, right, bottom in np.rint(
        openings(folder / "pattern.svg") / 0.04 + [15, 12.5] * 2
    ):
        drawn[int(top) : int(bottom), int(left) : int(right)] = 1
    assert np.array_equal(drawn, load_mask(folder).cells)


def test_a_new_design_leaves_no_file_of_the_old_one_and_spares_the_users(design):
    (design("lens") / "notes.txt").touch()
    names = {path.name for path in design("mls").iterdir()}
    assert names == {"notes.txt", "mask.json", "aperture.svg", "pattern.svg", "pattern.tiff"}


def test_a_seed_repeats_its_design(design):
    first, again, other = (load_mask(design("rml", "--seed", seed)).cells for seed in (3, 3, 4))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_several_sources_make_a_folder_in_order_of_distance(design, unlens_cli, tmp_path):
    sources = [word for mm in ("inf", 100, 9.5, 9.25) for word in ("--source", mm)]
    result = unlens_cli("mask", "psf", design("mls"), *sources, "-o", tmp_path / "stack", "--json")
    files = [entry["file"] for entry in json.loads(result.stdout)]
    assert files == list(map(str, list_images([tmp_path / "stack"])))
    lit = [(psf > psf.max() / 10).sum() for psf in map(unlens.read_psf, files)]
    assert lit[0] > 1.2 * lit[-1]


def test_analysis_ranks_and_plots_masks_beside_psfs(design, unlens_cli, tmp_path):
    blur = tmp_path / "a $blur^$.npy"
    np.save(blur, np.outer(np.hanning(90), np.hanning(120)) ** 8)
    plots = tmp_path / "plots.png"
    result = unlens_cli("mask", "analyze", design("lens"), blur, "-o", plots, "--json")
    lens, blurred = json.loads(result.stdout)
    assert lens["mtf"][0] == blurred["mtf"][0] == 1
    assert lens["mean_mtf"] > 0.8 > 0.1 > blurred["mean_mtf"]
    assert lens["information_bits"] > 5 * blurred["information_bits"] > 0
    assert (np.diff(list(lens["bits_by_read_noise"].values())) < 0).all()
    assert (np.diff(list(lens["bits_by_bit_depth"].values())) > 0).all()
    nearest, furthest = lens["tolerance"]["range_mm"]
    assert 14 < nearest < 16 < furthest < 18
    assert blurred["tolerance"] is None
    assert np.asarray(PIL.Image.open(plots)).std() > 20


def test_the_papers_real_lenslets_rank_above_its_diffuser(unlens_cli, real_data):
    psfs = [real_data / "pld-from-figures" / name / "psf.png" for name in ("rml", "diffuser")]
    rml, diffuser = json.loads(unlens_cli("mask", "analyze", *psfs, "--json").stdout)
    assert np.greater(rml["mtf"][2:], diffuser["mtf"][2:]).all()
    for sweep in "bits_by_read_noise", "bits_by_bit_depth":
        assert all(rml[sweep][level] > bits for level, bits in diffuser[sweep].items())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("design mura --lenslets 3 -o m", 2, "--lenslets does not apply"),
        ("design --aperture 0 1 -o m", 1, "aperture_width_mm"),
        ("design --distance nan -o m", 2, "not a number"),
        ("design diffuser --pitch 0.5 -o m", 1, "the limit is 4,000"),
        ("design mls --feature 500 -o m", 1, "at least 7"),
        ("psf nothing -o p.png", 1, "neither a folder"),
        ("psf -o p.jpg", 2, ".png or .npy"),
        ("psf --wavelength 500 --wavelength 600 -o p.png", 1, "one wavelength"),
        ("analyze missing.png", 1, "missing.png"),
        ("analyze rml --photos .", 1, "no pictures"),
    ],
)
def test_bad_input_is_named(unlens_cli, tmp_path, monkeypatch, words, status, message):
    monkeypatch.chdir(tmp_path)
    result = unlens_cli("mask", *words.split())
    assert (result.exit_code, message in result.stderr) == (status, True), result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade unlens"),
        ({"sensor": "kodak"}, "no known sensor"),
        ({"aperture_width_mm": 9}, "do not fill the aperture"),
        ({"refractive_index": None}, "pattern.tiff"),
    ],
)
def test_an_edited_manifest_that_cannot_work_is_refused(design, change, message):
    manifest = design("lens") / "mask.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change), "utf-8-sig")
    with pytest.raises(unlens.UnlensError, match=message):
        load_mask(manifest)
