import cv2
import numpy as np
import pytest

import unlens
from tests.core.conftest import caustic_psf, impulse
from unlens.imaging.match import MISMATCH_BELOW, PsfMatch
from unlens.imaging.scenes import draw_scene

SHAPE = 120, 192


def turned(psf, degrees):
    height, width = psf.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    return cv2.warpAffine(psf, turn, (width, height))


@pytest.mark.parametrize("seed", range(4))
def test_a_turned_mask_is_noticed_whatever_the_scene(seed):
    psf, scene = caustic_psf(SHAPE), draw_scene(SHAPE, np.random.default_rng(seed))
    match = PsfMatch(psf)
    assert match(unlens.simulate(scene, psf, 60, 0)) > 1.5 * MISMATCH_BELOW
    assert match(unlens.simulate(scene, turned(psf, 8), 60, 0)) < MISMATCH_BELOW


def test_darkness_noise_and_a_lens_give_no_verdict():
    noise = np.random.default_rng(0).normal(0, 0.01, (*SHAPE, 3)).astype(np.float32)
    assert PsfMatch(caustic_psf(SHAPE))(noise) is None
    assert PsfMatch(caustic_psf(SHAPE))(0 * noise) is None
    assert PsfMatch(noise[:1])(noise[:1]) is None
    assert PsfMatch(impulse(SHAPE))(draw_scene(SHAPE, np.random.default_rng(0))) is None


def test_real_captures_match_their_own_psf_and_not_a_turned_one(real_data):
    psf = unlens.read_psf(real_data / "dlmd/psf.png")
    paths = sorted((real_data / "dlmd/train/diffuser").iterdir())[::10]
    captures = [unlens.read_image(path, bit_depth=12, black_level=64) for path in paths]
    sound, bumped = (
        [score for score in map(PsfMatch(each), captures) if score is not None]
        for each in (psf, turned(psf, 6))
    )
    assert len(sound) > len(captures) / 2
    assert min(sound) > MISMATCH_BELOW > max(bumped)
