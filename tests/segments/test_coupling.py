import numpy as np
import pytest
from scipy.spatial.distance import squareform
from scipy.spatial.transform import Rotation

from napari_shapemaps import LandmarkSequence, compute_shape_map, measure_coupling
from napari_shapemaps.errors import InputError
from tests.scenes import bent_rod, sliding_rings

SLIDES = [0.1, 0.6, 0.2, 1.0, 0.0]


@pytest.fixture(scope="module")
def chain():
    coords, rings = sliding_rings(np.random.default_rng(0), SLIDES)
    return measure_coupling(compute_shape_map(LandmarkSequence(coords, units="mm")), rings)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_relative_motion_is_the_distance_slid(chain):
    neighbours = chain.table().query("border != ''")
    assert neighbours[["first", "second"]].values.tolist() == [[n, n + 1] for n in range(1, 6)]
    np.testing.assert_allclose(neighbours.relative_motion, SLIDES, rtol=0.05, atol=0.01)
    assert neighbours.border.tolist() == ["break"] * 4 + ["rigid"]


def test_the_tree_joins_the_tightest_first(chain):
    firsts = np.arange(6) * 30
    assert chain.cut(3)[firsts].tolist() == [1, 1, 2, 2, 3, 3]
    assert chain.cut(level=0.15)[firsts].tolist() == [1, 1, 2, 3, 4, 4]
    assert chain.cut(1).max() == chain.cut(level=99).max() == 1
    for options in ({}, {"n_clusters": 7}):
        with pytest.raises(InputError, match="clusters"):
            chain.cut(**options)


def test_the_map_puts_tightly_joined_parts_close_and_a_chain_in_order(chain):
    distances = squareform(chain.map_distance)
    steps = np.diagonal(distances, 1)
    assert steps[[0, 2, 4]].max() < steps[[1, 3]].min()
    assert (distances + np.diag([np.inf] * 6)).argmin(1).tolist() == [1, 0, 3, 2, 5, 4]
    assert steps[4] < steps[0]


def test_intervals_hold_the_truth_19_times_in_20():
    held = []
    for seed in range(40):
        slides = [0.0, 0.02, 0.05, 0.3]
        coords, rings = sliding_rings(np.random.default_rng(seed), slides, noise=0.1)
        clean = sliding_rings(np.random.default_rng(seed), slides, noise=0.0)[0]
        truth = measure_coupling(LandmarkSequence(clean), rings).relative_motion.round(6)
        low, high = measure_coupling(LandmarkSequence(coords), rings).interval.T
        held.extend((low <= truth) & (truth <= high))
    assert 0.92 <= np.mean(held) <= 0.99


def test_errors_that_a_tracker_states_widen_the_interval(rng):
    coords, rings = sliding_rings(rng, [0.5])
    tracked = LandmarkSequence(coords, uncertainty=np.full(coords.shape[:2], 0.17))
    assert measure_coupling(tracked, rings).interval[0] == pytest.approx([0.4, 0.6], abs=0.02)


def test_other_landmarks_gaps_and_pose_give_the_same_coupling(chain, rng):
    coords, rings = sliding_rings(rng, SLIDES, per_ring=70)
    coords = coords @ Rotation.from_rotvec(rng.normal(size=(10, 3))).as_matrix()
    coords[rng.random(coords.shape[:2]) < 0.2] = np.nan
    again = measure_coupling(LandmarkSequence(coords), rings)
    np.testing.assert_allclose(again.relative_motion, chain.relative_motion, rtol=0.06, atol=0.01)


def test_a_cut_through_an_even_bend_is_a_bend_and_a_hinge_is_a_break(rng):
    waves = np.sin(np.arange(20) / 3 + 0.1)
    bending, along = bent_rod(rng, 0.002 * waves)
    hinged, halves = bent_rod(rng, np.full(20, 1e-9))
    turns = Rotation.from_rotvec(np.outer(waves, [0, 0, 0.1])).as_matrix()
    hinged[:, halves > 50] = (hinged[:, halves > 50] - [50, 5, 5]) @ turns + [50, 5, 5]
    for coords, places, kind in ((bending, along, "bend"), (hinged, halves, "break")):
        shape_map = compute_shape_map(LandmarkSequence(coords))
        assert measure_coupling(shape_map, 1 + (places > 50)).borders == (kind,)


def test_swelling_over_a_heartbeat_counts_as_motion_with_a_map_too(rng):
    coords, rings = sliding_rings(rng, [0, 0], noise=0.002)
    swelling = 1 + 0.01 * np.sqrt(2) * np.sin(np.arange(10) * np.pi / 5)[:, None, None]
    landmarks = LandmarkSequence(coords * swelling, ordering="cycle")
    found = measure_coupling(compute_shape_map(landmarks), rings)
    np.testing.assert_allclose(found.relative_motion, [0.11, 0.22, 0.11], rtol=0.15)


def test_parts_too_small_to_measure_are_left_out(rng):
    coords, rings = sliding_rings(rng, [1.0])
    rings[:2] = 7
    coupling = measure_coupling(LandmarkSequence(coords), rings)
    assert coupling.parts.tolist() == [1, 2]
    assert coupling.cut(2)[:3].tolist() == [0, 0, 1]
    assert measure_coupling(LandmarkSequence(coords), rings * 0).table().empty
    with pytest.raises(InputError, match="2 examples"):
        measure_coupling(LandmarkSequence(coords[:1]), rings)


def test_a_break_must_exceed_the_error_that_tracked_neighbours_share(rng):
    coords, rings = sliding_rings(rng, [0.5])
    for error, kind in (0.0, "break"), (0.3, "bend"):
        tracked = LandmarkSequence(coords, uncertainty=np.full(coords.shape[:2], error))
        assert measure_coupling(compute_shape_map(tracked), rings).borders == (kind,)
