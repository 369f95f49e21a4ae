"""The parts in place, around models of the boards. No printed part has been measured."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from build123d import Pos
from hypothesis import given
from hypothesis import strategies as st

from tests.cad import meshes
from unlens.optics.sensors import SENSORS
from unlens_cad import bench, case, holder
from unlens_cad.catalogue import assemble
from unlens_cad.dimensions import CAMERAS, Dimensions, changed
from unlens_cad.render import triangles
from unlens_cad.shapes import block, rods
from unlens_cad.stack import PLUG_DEPTH, least_distance, presets, stack_for

SIZE = Dimensions()
UP, DOWN = (0, 0, 1), (0, 0, -1)
MEASURED = changed(
    {"module3.housing_height": "5", "module3.sensor_height": "2.1", "module3.axis_from_edge": "10"}
)
BUILDS = {
    **{f"{camera}-{kind}": (camera, kind, SIZE) for camera in CAMERAS for kind in presets(camera)},
    "measured-by-the-user": ("module3", "rml", MEASURED),
}


def model_of(board):
    """The board, covered in components but for its rim and screw pads, and the sensor."""
    pcb = block(board.width, board.length, -board.thickness, 0, board.centre)
    parts = block(board.width - 2, board.length - 2, 0, board.parts_height, board.centre)
    if board.holes:
        parts -= rods(board.screw + 2, at=board.holes)
    return pcb + parts + block(board.housing_width, board.housing_width, 0, board.housing_height)


def overlap(one, other):
    return one.volume - (one - other).volume


class Build:
    def __init__(self, camera, kind, size):
        self.board, self.preset = size.board(camera), presets(camera)[kind]
        self.sensor = SENSORS[CAMERAS[camera]]
        self.parts = [
            part
            for _, part in assemble(camera, f"card-{camera}-{kind}", self.preset.distance, size)
        ]
        self.mesh = np.concatenate([triangles(part) for part in self.parts])
        self.mask_z = 100 - meshes.first_hits(self.mesh, (0, 3.5, 100), DOWN)[0]


@pytest.fixture(scope="module", params=BUILDS)
def build(request):
    return Build(*BUILDS[request.param])


def test_the_pieces_clear_the_board_and_each_other(build):
    solids = [model_of(build.board), *build.parts]
    heights = [(box.min.Z, box.max.Z) for box in (solid.bounding_box() for solid in solids)]
    for one, other in combinations(range(len(solids)), 2):
        if heights[one][1] > heights[other][0] + 1e-3:
            assert overlap(solids[one], solids[other]) < 1e-3


def test_the_mask_is_at_the_stated_distance(build):
    distance = build.mask_z - build.board.sensor_height
    assert distance == pytest.approx(stack_for(build.board, build.preset.distance).distance)
    assert distance == pytest.approx(build.preset.distance, abs=0.101)


def test_the_aperture_is_centred_on_the_optical_axis(build):
    ways = [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]
    reach = meshes.first_hits(build.mesh, (0, 0, build.mask_z - 0.1), ways)
    assert reach == pytest.approx(np.repeat([build.preset.width, build.preset.height], 2) / 2)


def test_light_reaches_the_sensor_only_through_the_aperture(build):
    """Rays from the sensor in random directions, and more along the joints."""
    rng = np.random.default_rng(0)
    half = np.array([build.sensor.width_mm, build.sensor.height_mm]) / 2
    origins = np.c_[rng.uniform(-half, half, (1500, 2)), np.full(1500, build.board.sensor_height)]
    ways = rng.normal(size=(1500, 3)) * np.c_[np.ones((1500, 2)), rng.choice([0.3, 5], 1500)]
    ways[:, 2] = np.abs(ways[:, 2])
    escapes = np.isinf(meshes.first_hits(build.mesh, origins, ways))
    at_mask = origins + ways * ((build.mask_z - origins[:, 2]) / ways[:, 2])[:, None]
    through = (2 * np.abs(at_mask[:, :2]) < (build.preset.width, build.preset.height)).all(axis=1)
    assert escapes.any()
    assert through[escapes].all()


def test_nothing_shades_the_middle_of_the_aperture_from_the_sensors_corners(build):
    x, y = build.sensor.width_mm / 2, build.sensor.height_mm / 2
    corners = np.array(
        [(i * x, j * y, build.board.sensor_height) for i in (-1, 1) for j in (-1, 1)]
    )
    assert np.isinf(meshes.first_hits(build.mesh, corners, (0, 0, build.mask_z) - corners)).all()


@given(st.sampled_from(list(CAMERAS)), st.floats(0, 19))
def test_every_distance_in_range_has_a_stack_whose_plug_still_engages(camera, added):
    board = SIZE.board(camera)
    stack = stack_for(board, wanted := least_distance(board) + added)
    heights = sum(stack.risers) + sum(stack.shims) + stack.lift
    assert least_distance(board) + heights == pytest.approx(wanted, abs=0.101)
    assert PLUG_DEPTH - sum(stack.shims) > 0.59


@pytest.mark.parametrize("camera", CAMERAS)
def test_the_guide_lists_the_pieces_of_each_preset(camera):
    guide = (Path(__file__).parents[2] / "hardware" / "README.md").read_text("utf-8")
    row = next(line for line in guide.splitlines() if f"| `base-{camera}` |" in line)
    for preset in presets(camera).values():
        stack = stack_for(SIZE.board(camera), preset.distance)
        assert f"{stack.distance:g} mm: `{'`, `'.join(stack.pieces)}` |" in row


@pytest.mark.parametrize(
    ("camera", "holes"),
    [
        ("module2", [(-10.5, 0), (10.5, 0), (-10.5, 12.5), (10.5, 12.5)]),
        ("hq", [(-15, -15), (15, -15), (-15, 15), (15, 15)]),
    ],
)
def test_screw_holes_match_the_board_and_let_no_light_through(camera, holes):
    mesh = triangles(holder.base(SIZE.board(camera), SIZE))
    depths = meshes.first_hits(mesh, [(x, y, 0) for x, y in holes], UP)
    assert ((depths > 3) & (depths < 6)).all()


def test_the_dart_adapters_fit_a_two_inch_mount_and_the_clips_reach_the_board():
    adapter, lens_adapter = holder.dart_adapter(SIZE), bench.dart_lens_adapter(SIZE)
    for part in adapter, lens_adapter:
        assert 50.3 < part.bounding_box().size.Y < 50.8
    assert overlap(lens_adapter, block(29, 29, bench.WALL, 22)) < 1e-3
    screw = 0, 27 / 2 + holder.CLIP_SETBACK
    assert np.isinf(meshes.first_hits(triangles(adapter), (*screw, -9), UP))
    clip = Pos(*screw) * holder.dart_clip()
    assert pytest.approx(27 / 2 - 1) == clip.bounding_box().min.Y


def test_the_case_holds_a_pi_with_its_ports_open_and_its_lid_takes_a_base():
    top = case.PI_LEVEL + 1.6
    pi = block(85, 56, case.PI_LEVEL, top + 16)
    plugs = block(30, 52, top, top + 16, (50, 0)) + block(54, 30, top - 3, top + 8, (-10.5, -43))
    shell, lid = case.case(SIZE), Pos(Z=case.HEIGHT) * case.lid(SIZE)
    for one, other in [(shell, pi + plugs), (lid, pi + plugs), (shell, lid)]:
        assert overlap(one, other) < 1e-3
    holes = [(x - 42.5, y - 28, case.PI_LEVEL) for x in (3.5, 61.5) for y in (3.5, 52.5)]
    assert meshes.first_hits(triangles(shell), holes, DOWN) == pytest.approx(5)
    screws = [(x, y, 0) for x, y in holder.CASE_SCREWS]
    assert np.isinf(meshes.first_hits(triangles(lid), screws, UP)).all()


def test_a_tripod_screw_meets_a_nut_that_cannot_turn():
    mesh = triangles(bench.point_source(SIZE))
    assert meshes.first_hits(mesh, (0, 22, 10), (0, -1, 0)) > 6
    flats = meshes.first_hits(mesh, (0, 18, 10), [(1, 0, 0), (-1, 0, 0)]).sum()
    assert 11.11 < flats < 11.6


def test_the_cube_sits_at_the_beams_height_with_its_faces_free():
    pedestal = bench.beamsplitter_holder(SIZE)
    seat = 100 - meshes.first_hits(triangles(pedestal), (20, 20, 100), DOWN)[0]
    assert seat + 50.8 / 2 == pytest.approx(SIZE.beam_height)
    assert overlap(pedestal, block(50.8, 50.8, seat, seat + 50.8)) < 1e-3
    assert pedestal.bounding_box().max.Z - seat < 0.1 * 50.8
