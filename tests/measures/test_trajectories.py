import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from napari_shapemaps.measures.trajectories import amplitude, path_length, rotation_amplitude

SQUARE = np.array([[0.0, 0], [3, 0], [3, 4], [0, 4]])[:, None]


@given(seed=st.integers(0, 10**6), examples=st.integers(1, 60), gaps=st.floats(0, 0.9))
def test_amplitude_is_the_largest_of_all_pairs(seed, examples, gaps):
    rng = np.random.default_rng(seed)
    tracks = rng.normal(size=(examples, 6, 3)).round(1)
    tracks[:, 0] /= np.linalg.norm(tracks[:, 0], axis=1, keepdims=True) + 1e-9
    tracks[:, 1] = 5.0
    tracks[rng.random((examples, 6)) < gaps] = np.nan
    known = [track[~np.isnan(track[:, 0])] for track in tracks.swapaxes(0, 1)]
    expected = [pdist(track).max() if len(track) > 1 else np.nan for track in known]
    np.testing.assert_allclose(amplitude(tracks), expected)


def test_only_a_cycle_returns_to_its_start():
    assert path_length(SQUARE, closed=True) == 14
    assert path_length(SQUARE, closed=False) == 10


@pytest.mark.parametrize(("gap", "open_length"), [(0, 7), (1, 8), (3, 7)])
def test_a_path_crosses_a_gap_in_a_straight_line(gap, open_length):
    track = SQUARE.copy()
    track[gap] = np.nan
    assert path_length(track, closed=True) == 12
    assert path_length(track, closed=False) == open_length


def test_rotation_amplitude_agrees_with_scipy():
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(size=(9, 3)) * 0.5)
    largest = max((turns * turn.inv()).magnitude().max() for turn in turns)
    assert rotation_amplitude(turns.as_matrix()) == pytest.approx(np.degrees(largest))
