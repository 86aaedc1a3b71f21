import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_shapemaps.ct.sampling import values_at


@given(st.tuples(*[st.integers(1, 6)] * 3))
def test_values_are_scipys_unfiltered_cubic_spline_also_past_the_edges(shape):
    rng = np.random.default_rng(0)
    image, positions = rng.random(shape, np.float32), rng.uniform(-4, 9, (50, 3))
    padded = np.pad(image, 10, mode="edge")
    expected = ndimage.map_coordinates(padded, positions.T + 10, order=3, prefilter=False)
    assert values_at(image, positions) == pytest.approx(expected, abs=1e-5)
