"""The exported files, as a slicer would see them."""

import json
from pathlib import Path

import numpy as np
import pytest
from build123d import Box, import_step
from click.testing import CliRunner

from tests.cad import meshes
from unlens.cli import main
from unlens_cad.catalogue import catalogue
from unlens_cad.dimensions import Dimensions
from unlens_cad.render import triangles

PARTS = list(catalogue(Dimensions()))
COMMITTED = Path(__file__).parents[2] / "hardware" / "stl"
TWO_LINES_MM, ONE_LAYER_MM, LONGEST_BRIDGE_MM = 0.8, 0.2, 14


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    result = CliRunner().invoke(main, ["cad", "-o", str(folder), "--json"])
    assert json.loads(result.stdout)["parts"] == PARTS
    return folder


@pytest.fixture(scope="module", params=PARTS)
def part(request, exported):
    return request.param, meshes.read_stl(exported / f"{request.param}.stl")


def test_the_measures_find_faults():
    tube = triangles(Box(9, 9, 9) - Box(8, 7, 20))
    assert meshes.thinnest_wall(tube) == pytest.approx(0.5)
    assert not meshes.is_watertight(tube[1:])
    assert meshes.count_shells(np.concatenate([tube, tube + 20])) == 2


def test_it_is_one_watertight_solid(part):
    _, mesh = part
    assert meshes.is_watertight(mesh)
    assert meshes.count_shells(mesh) == 1
    assert meshes.volume(mesh) > 0


def test_its_walls_are_printable(part):
    name, mesh = part
    is_sheet = name.startswith(("shim", "card"))  # these are thin only in their layers
    assert meshes.thinnest_wall(mesh) > (ONE_LAYER_MM if is_sheet else TWO_LINES_MM) - 0.01


def test_it_prints_without_support_on_a_small_bed(part):
    _, mesh = part
    normals, areas = meshes.normals_and_areas(mesh)
    on_bed = np.abs(mesh[..., 2]).max(axis=1) < 1e-4
    assert areas[on_bed].sum() > 50
    assert np.ptp(mesh, axis=(0, 1)).max() <= 180
    under = mesh[(normals[:, 2] < -0.75) & ~on_bed].mean(axis=1) - (0, 0, 0.05)
    spans = [
        meshes.first_hits(mesh, under, way) + meshes.first_hits(mesh, under, -way)
        for way in np.eye(3)[:2]
    ]
    assert (np.minimum(*spans) <= LONGEST_BRIDGE_MM + 0.01).all()


def test_the_committed_file_is_current(part):
    """If this fails, run: unlens cad -o hardware/stl"""
    name, mesh = part
    committed = meshes.read_stl(COMMITTED / f"{name}.stl")
    assert meshes.volume(committed) == pytest.approx(meshes.volume(mesh), rel=1e-3)
    assert np.ptp(committed, axis=(0, 1)) == pytest.approx(np.ptp(mesh, axis=(0, 1)), abs=0.05)


def test_a_step_file_is_the_same_solid(exported):
    mesh = meshes.read_stl(exported / "base-hq.stl")
    assert import_step(exported / "base-hq.step").volume == pytest.approx(meshes.volume(mesh), 2e-3)


def test_a_measured_dimension_changes_the_part(unlens_cli, tmp_path):
    unlens_cli("cad", "card-custom", "--set", "aperture_width=5", "-o", tmp_path)
    card = meshes.read_stl(tmp_path / "card-custom.stl")
    assert meshes.first_hits(card, (0, 0, 0.3), (1, 0, 0)) == pytest.approx(2.5)
    assert [path.stem for path in tmp_path.glob("*.stl")] == ["card-custom"]


def test_a_stack_exports_just_its_pieces_and_a_picture(unlens_cli, tmp_path):
    result = json.loads(unlens_cli("cad", "--stack", "hq", 4.4, "-o", tmp_path, "--json").stdout)
    assert result["distance_mm"] == 4.4
    cards = {"card-hq-diffuser", "card-hq-rml"}
    assert set(result["parts"]) == {"base-hq", "cover", *cards, *result["pieces"]}
    assert (tmp_path / "assembly.png").exists()


def test_the_list_says_which_dimensions_are_guesses(unlens_cli):
    lines = {line.split()[0]: line for line in unlens_cli("cad", "--list").stdout.splitlines()}
    assert "unconfirmed" in lines["module3.holes_across"]
    assert "unconfirmed" in lines["hq.sensor_height"]
    assert "maker" in lines["hq.width"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "hq.hight=2"], "'hq.hight' is no dimension"),
        (["--set", "clearance=-1"], "clearance: Input should be greater"),
        (["--set", "clearance=0,2"], "clearance: Input should be a valid number"),
        (["--set", "module2.holes_across=30"], "holes must lie on the board"),
        (["--set", "hq.axis_from_edge=10"], "from both ends of the board"),
        (["--set", "beam_height=20", "beam*"], "beam_height of at least 35.4"),
        (["--stack", "hq", "40"], "reaches from 2.8 to 21.8 mm"),
        (["lid"], "No part is called 'lid'"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(unlens_cli, tmp_path, words, message):
    result = unlens_cli("cad", *words, "-o", tmp_path)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
