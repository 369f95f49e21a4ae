from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unlens.errors import InputError
from unlens_host.plan import Splits, load_plan, parse_plan, write_plan
from unlens_host.presets import preset_text
from unlens_host.sources import fit

SIM = preset_text("sim")
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


def parse(text):
    return parse_plan(text, Path("/rig/plan.yaml"))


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
        ("  count: 200", "  count: 2.000", "write 2000 or 2"),
        ("  folder: ", '  folder: "C:\\Users\\Zoe" ', "single quotes"),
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
        SIM.replace("  diffuser:", "  diffuser: &left")
        .replace("  lens:", "  lens:\n    <<: *left")
        .encode(),
        SIM.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        SIM.replace("count: 200", "count: 0200").replace("10%", "10 %").encode(),
        SIM.replace("bit_depth: 12", 'bit_depth: "12"').encode(),
    ],
)
def test_a_plan_means_the_same_however_it_was_saved(saved, tmp_path):
    (path := tmp_path / "Zoë’s plan.YAML").write_bytes(saved)
    assert load_plan(path) == parse_plan(SIM, path)


@pytest.mark.parametrize(
    "text",
    ["", "- 1", "a: &a {b: *a}", "#" * 70_000, "{[1]: 2}", "\x00", "a: \ud800", LAUGHS],
    ids=lambda text: ascii(text[:12]),
)
def test_what_is_no_plan_is_refused(text):
    with pytest.raises(InputError):
        parse(text)


def test_a_later_format_is_refused_in_plain_words():
    with pytest.raises(InputError, match="upgrade unlens"):
        parse(SIM.replace("format_version: 1", "format_version: 2"))


@given(
    st.integers(0, len(SIM)),
    st.integers(0, 40),
    st.text("{}[]:-&*!<>|?#%'\"\\, \n\t0a", max_size=8),
)
def test_any_slip_of_the_hand_gives_a_plan_or_a_message(start, lost, typed):
    try:
        assert parse(SIM[:start] + typed + SIM[start + lost :]).lensless
    except InputError as error:
        assert error.message.endswith(".")


def test_a_plan_with_a_token_is_saved_for_its_owner_alone(tmp_path):
    (path := tmp_path / "plan.yaml").write_text(SIM)
    path.chmod(0o644)
    write_plan(path, preset_text("hobby").replace("token:  ", "token: s3cret "))
    assert path.stat().st_mode & 0o777 == 0o600


def test_shares_hold_from_the_first_samples_on():
    splits = Splits(test="10%", validation="5%")
    for count in 40, 1000:
        found = Counter(map(splits.of, range(count)))
        assert found["test"] == pytest.approx(0.1 * count, abs=2)
        assert found["validation"] == pytest.approx(0.05 * count, abs=2)


@pytest.mark.parametrize(("counted", "shared"), [("test", "validation"), ("validation", "test")])
def test_a_number_beside_a_share_gets_all_its_samples(counted, shared):
    found = Counter(map(Splits(**{counted: 10, shared: "20%"}).of, range(110)))
    assert found[counted] == 10 and found[shared] == pytest.approx(20, abs=2)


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
