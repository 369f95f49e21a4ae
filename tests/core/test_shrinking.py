import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unlens.frame import Frame
from unlens.imaging.raw import develop
from unlens.imaging.resize import shrink_kernel


@given(st.integers(20, 90), st.integers(1, 10), st.sampled_from([8, 12, 16]), st.booleans())
def test_developing_small_averages_by_area_at_any_ratio_and_depth(height, rows, depth, bright):
    full_scale = 2**depth - 1
    counts = np.random.default_rng(0).integers(bright * (full_scale - 9), full_scale, (height, 12))
    expected = cv2.resize(counts / full_scale, (4, rows), interpolation=cv2.INTER_AREA)
    developed = develop(Frame(counts.astype(np.uint16), depth), (rows, 4))
    np.testing.assert_allclose(developed[..., 1], expected, atol=2e-4)


@given(st.integers(60, 90), st.integers(60, 90), st.integers(2, 5))
def test_a_shrunk_kernel_still_shifts_nothing(height, width, factor):
    down, across = np.ogrid[:height, :width]
    spot = np.exp(-((down - height // 2) ** 2 + (across - width // 2) ** 2) / 50, dtype=np.float32)
    small = shrink_kernel(spot, (height // factor, width // factor))
    middle = [np.average(places, weights=small) for places in np.indices(small.shape)]
    np.testing.assert_allclose(middle, np.array(small.shape) // 2, atol=0.04)
