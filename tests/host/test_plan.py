from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlens.errors import InputError
from unlens_host.plan import Splits, load_plan, parse_plan
from unlens_host.presets import preset_text
from unlens_host.sources import fit

SIM = preset_text("sim")


def parse(text):
    return parse_plan(text if isinstance(text, bytes) else text.encode(), Path("/rig/plan.yaml"))


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


def test_the_paper_preset_asks_for_serial_numbers_and_then_has_the_papers_splits():
    text = preset_text("paper")
    with pytest.raises(
        InputError, match=rf"line {line_of(text, 'SERIAL_OF_RML')}: .*serial number"
    ):
        parse(text)
    plan = parse(text.replace("SERIAL_OF_", "4001"))
    assert (plan.lensless, plan.lens, plan.bit_depth) == (["rml", "diffuser"], "lens", 8)
    splits = [plan.splits.of(sample) for sample in (0, 999, 1000, 4999, 5000)]
    assert splits == ["test", "test", "validation", "validation", "train"]


def test_a_token_stays_out_of_what_a_dataset_records():
    plan = parse(preset_text("hobby").replace("token:  ", "token: s3cret "))
    assert plan.lens is None
    assert plan.cameras["pi"].token == "s3cret"
    assert "s3cret" not in f"{plan.dataset_settings()} {plan!r}"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("  settle_ms: auto", "  setle_ms: auto", "did you mean settle_ms"),
        ("  count: 200", "  count: 100,000", "photos.count"),
        ("  count: 200", "\tcount: 200", "not tabs"),
        ("    sees: right", "    sees: middle", "choose a copy: left, right"),
        ("    source: sim:rml", "    source: basler", "basler:SERIAL"),
        ("    source: sim:rml", "    source: basler:123", "cannot see a simulated monitor"),
        ("  diffuser:", "  rml: ", "rml is given twice"),
        ("  diffuser:", "  ../up:", "cannot name a folder"),
        ("  test: 10%", "  test: 0.1", "such as 5%"),
        ("  left: auto", "  left: {x: 5}", "copies.left.y"),
        ("  brightness_drift: 5%", "  brightness_drift: 5", "brightness_drift"),
        ("bit_depth: 12", "bit_depth: [8, 12]", "bit_depth"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, words):
    with pytest.raises(InputError, match=rf"(?s)^line {line_of(SIM, old)}: .*{words}"):
        parse(SIM.replace(old, new))


def test_one_serial_number_cannot_have_two_roles():
    text = preset_text("paper").replace("SERIAL_OF_RML", "1").replace("SERIAL_OF_DIFFUSER", "1")
    with pytest.raises(InputError, match=r"cameras\.diffuser\.source: this is already rml"):
        parse(text.replace("SERIAL_OF_", ""))


@pytest.mark.parametrize(
    "saved",
    [
        SIM.replace("\n", "\r\n").encode("utf-8-sig"),
        SIM.encode("utf-16"),
        SIM.replace("count: 200", "count: 0200").replace("10%", "10 %").encode(),
        SIM.replace("bit_depth: 12", 'bit_depth: "12"').encode(),
    ],
)
def test_a_plan_means_the_same_however_it_was_saved(saved):
    assert parse(saved) == parse(SIM)


@pytest.mark.parametrize(
    "text", ["", "- 1", "a: &a {b: *a}", "#" * 70_000, "format_version: 2", "{[1]: 2}", "\x00"]
)
def test_what_is_no_plan_is_refused(text):
    with pytest.raises(InputError):
        parse(text)


def test_a_later_format_is_refused_in_plain_words():
    with pytest.raises(InputError, match="upgrade unlens"):
        parse(SIM.replace("format_version: 1", "format_version: 2"))


def test_shares_hold_from_the_first_samples_on():
    splits = Splits(test="10%", validation="5%")
    for count in 40, 1000:
        found = Counter(map(splits.of, range(count)))
        assert found["test"] == pytest.approx(0.1 * count, abs=2)
        assert found["validation"] == pytest.approx(0.05 * count, abs=2)


def test_init_never_overwrites_an_edited_plan(unlens_cli, tmp_path):
    path = tmp_path / "plan.yaml"
    assert unlens_cli("rig", "init", "--sim", "-o", path).exit_code == 0
    assert load_plan(path).monitor.number is None
    path.write_text(SIM + "# mine\n")
    assert unlens_cli("rig", "init", "-o", path).exit_code == 1
    assert path.read_text().endswith("# mine\n")


@given(st.integers(8, 300), st.integers(8, 300), st.sampled_from(["crop", "pad"]))
def test_any_photo_fits_upright_and_unmirrored(height, width, rule):
    down, across = np.indices((height, width))
    photo = np.dstack([255 * down // height, 255 * across // width, 255 + 0 * down]).astype("u1")
    pixels, (top, bottom, left, right) = fit(photo, (90, 120), rule)
    lit = pixels[..., 2] > 0
    rows, columns = lit.any(axis=1), lit.any(axis=0)
    assert pixels.shape == (90, 120, 3)
    assert lit.all() if rule == "crop" else rows.all() or columns.all()
    assert abs((bottom - top) * columns.sum() - (right - left) * rows.sum()) <= 210 + height + width
    shown = pixels[rows][:, columns].astype(int)
    assert shown[-1, 0, 0] > shown[0, 0, 0]
    assert shown[0, -1, 1] > shown[0, 0, 1]
