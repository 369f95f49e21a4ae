"""The iterated Wiener filter."""

import numpy as np
import pytest

from unlens.imaging.forward import simulate
from unlens.imaging.metrics import psnr
from unlens.imaging.scenes import draw_scene
from unlens.optics.designs import mask_psf
from unlens.recon.methods import build_method


@pytest.mark.parametrize(("mask", "least_gain_db"), [("rml", 2), ("diffuser", 1)])
def test_it_improves_on_wiener_with_no_tuning_and_leaves_black_black(mask, least_gain_db):
    psf, scene = mask_psf(mask, (75, 120)), draw_scene((75, 120), np.random.default_rng(0))
    measurement = simulate(scene, psf, snr_db=40, seed=0)
    wiener, refined = (build_method(name, psf) for name in ("wiener", "refined"))
    assert psnr(refined(measurement), scene) > psnr(wiener(measurement), scene) + least_gain_db
    assert not refined(0 * measurement).any()
