from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from napari_shapemaps import Cancelled, LandmarkSequence, compute_shape_map, segment
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import four_boxes
from napari_shapemaps.samples.stent import stent_landmarks
from napari_shapemaps.segments import split_segment
from tests.scenes import driven_past, is_right, photographed, segments_of, turning_bodies, walker

STENT = stent_landmarks(seed=3)


@pytest.fixture(scope="module")
def stent_map():
    return compute_shape_map(STENT)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_stent_needs_no_settings(stent_map):
    found = segment(stent_map)
    assert is_right(STENT.labels, found.labels).mean() >= 0.99
    assert found.n_segments == found.counts[found.description_lengths.argmin()] == 9
    assert set(range(1, 11)) <= set(found.counts)
    assert found.confidence.mean() > 0.95
    assert found.caution == ""


@pytest.mark.parametrize("model", ["similarity", "rigid", "affine"])
@pytest.mark.parametrize("scene", [STENT, four_boxes()], ids=["stent", "boxes"])
def test_each_family_finds_the_parts(scene, model):
    assert is_right(scene.labels, segments_of(scene.coords, model=model).labels).mean() >= 0.99


@pytest.mark.parametrize("noise", [0.0, 0.01, 0.05])
def test_clean_data_is_not_split_more_finely(noise):
    assert segments_of(stent_landmarks(noise=noise).coords).n_segments == 9


def test_twice_the_noise_still_gives_the_rings():
    stent = stent_landmarks(noise=0.2)
    assert is_right(stent.labels, segments_of(stent.coords, 9).labels).mean() >= 0.97


@pytest.mark.parametrize("n_segments", [None, 9])
@pytest.mark.parametrize("noise", [0.2, 0.4, 0.8])
def test_confidence_is_honest_and_errors_come_with_a_caution(noise, n_segments):
    stent = stent_landmarks(noise=noise)
    found = segments_of(stent.coords, n_segments)
    right, sure = is_right(stent.labels, found.labels), found.confidence > 0.9
    assert np.mean(sure & ~right) <= 0.02
    assert sure.any() or found.caution
    assert found.confidence.mean() <= right.mean() + 0.15
    assert right.mean() > 0.8 or "too weak" in found.caution


def test_one_body_is_one_segment_and_says_so(rng):
    coords = turning_bodies(rng, 8, [200])[0] + rng.normal(size=(8, 200, 3)) * 0.01
    found = segments_of(coords)
    assert (found.labels == 1).all()
    assert "either one body" in found.caution


def test_units_pose_size_and_order_change_nothing(stent_map, rng):
    turns = Rotation.from_rotvec(rng.normal(size=(8, 3))).as_matrix()
    sizes, shifts = rng.uniform(0.5, 2, (8, 1, 1)), rng.normal(size=(8, 1, 3)) * 500
    changed = rng.permutation(STENT.coords @ turns * sizes + shifts) / 1000
    assert is_right(segment(stent_map).labels, segments_of(changed).labels).mean() >= 0.995


def test_the_affine_family_sees_through_shear(rng):
    sheared = STENT.coords @ (np.eye(3) + rng.normal(size=(8, 3, 3)) * 0.15)
    assert is_right(STENT.labels, segments_of(sheared, model="affine").labels).mean() >= 0.98


@pytest.mark.parametrize(("share", "error"), [(0.1, 1.0), (0.3, 1.0), (0.02, 100.0)])
def test_mistracked_landmarks_are_outliers(share, error, rng):
    bad = rng.random(STENT.n_landmarks) < share
    coords = STENT.coords + bad[:, None] * rng.normal(size=STENT.coords.shape) * error
    shape_map = compute_shape_map(LandmarkSequence(coords))
    assert is_right(STENT.labels * ~bad, segment(shape_map).labels).mean() >= 0.97
    assert segment(shape_map, outliers="none").labels.all()
    assert (segment(shape_map, outliers="density").labels == 0)[bad].mean() > 0.5


def test_a_few_wild_tracks_make_no_segment(rng):
    coords = STENT.coords.copy()
    coords[:, :10] += rng.normal(size=(8, 10, 3)) * 100
    found = segments_of(coords)
    assert (found.n_segments, found.labels[:10].any()) == (9, False)


def test_gaps_drop_no_landmark_that_was_ever_seen(rng):
    coords = np.where(rng.random((8, STENT.n_landmarks, 1)) < 0.2, np.nan, STENT.coords)
    coords[:, 0], coords[0, 1], coords[1:, 1], coords[5] = (
        np.nan,
        STENT.coords[0, 1],
        np.nan,
        np.nan,
    )
    found = segments_of(coords)
    assert is_right(STENT.labels, found.labels).mean() >= 0.97
    assert (found.labels[0], found.confidence[0]) == (0, 0)
    assert found.labels[1] > 0


def test_distant_landmarks_that_move_together_share_a_segment():
    spine = STENT.labels == STENT.labels.max()
    beyond = stent_landmarks(seed=4).coords[:, stent_landmarks(seed=4).labels == 9] + 400
    labels = segments_of(np.concatenate([STENT.coords, beyond], 1)).labels
    assert set(labels[STENT.n_landmarks :]) == set(labels[: STENT.n_landmarks][spine])
    assert labels.max() == 9


def test_a_small_part_is_found_among_many_landmarks():
    stent = stent_landmarks(count=9000)
    kept = (stent.labels != 9) | (np.cumsum(stent.labels == 9) <= 25)
    shape_map = compute_shape_map(stent.select(kept))
    found = segment(shape_map)
    assert found.n_segments == 9
    assert is_right(stent.labels[kept], found.labels).mean() >= 0.995
    assert np.mean(segment(shape_map, 2).labels == 0) < 0.005


def test_a_part_that_moves_in_few_of_many_examples_is_found(rng):
    coords, truth = turning_bodies(rng, 1000, [15, 15])
    coords[30:] = coords[0]
    found = segments_of(coords + rng.normal(size=coords.shape) * 0.01)
    assert is_right(truth, found.labels).all()


@pytest.mark.parametrize("size", [10, 30])
def test_a_brief_motion_is_found_beside_a_lasting_one(size, rng):
    coords, truth = turning_bodies(rng, 1500, [size] * 3)
    coords[:, truth > 1] = coords[0, truth > 1]
    coords[700:710, truth == 3] += [0, 0, 0.5]
    coords[:, truth == 3] += [4, 0, 0]
    assert is_right(truth, segments_of(coords + rng.normal(size=coords.shape) * 0.01).labels).all()


def test_a_few_landmarks_that_move_among_very_many_are_found(rng):
    coords = np.tile(rng.uniform(-10, 10, (12_000, 3)), (6, 1, 1))
    coords[:, :8] = coords[:, :8] / 10 + rng.normal(size=(6, 1, 3)) * 0.3
    labels = segments_of(coords + rng.normal(size=coords.shape) * 0.01).labels
    assert is_right(1 + (np.arange(12_000) < 8), labels).all()


def test_bodies_of_three_markers_are_found(rng):
    coords, truth = turning_bodies(rng, 60, [3, 4, 3, 5, 3, 4], turn=0.4)
    found = segments_of(coords + rng.normal(size=coords.shape) * 0.005)
    assert is_right(truth, found.labels).all()


@pytest.mark.parametrize("seed", [13, 21])
def test_joints_are_found_under_sliding_skin(seed):
    coords, truth = walker(np.random.default_rng(seed))
    found = segments_of(coords)
    assert found.n_segments == 8
    assert is_right(truth, found.labels).mean() >= 0.97


def test_the_camera_family_separates_bodies_in_perspective(rng):
    pixels, truth = photographed(rng, 25, [60, 25, 90])
    assert is_right(truth, segments_of(pixels, model="camera").labels).mean() >= 0.99


def test_a_car_is_found_from_a_camera_that_drives(rng):
    pixels, truth = driven_past(rng)
    assert is_right(truth, segments_of(pixels, model="camera").labels).mean() >= 0.99


def test_a_car_of_eight_long_tracks_is_found(rng):
    pixels, truth = driven_past(rng)
    kept = np.cumsum(truth == 2) <= 8
    assert is_right(truth[kept], segments_of(pixels[:, kept], 2, model="camera").labels).all()


def test_two_photographs_with_wrong_matches(rng):
    pixels, truth = photographed(rng, 2, [80, 80])
    wrong = rng.uniform(pixels.min((0, 1)), pixels.max((0, 1)), (2, 120, 2))
    found = segments_of(np.concatenate([pixels, wrong], 1), 2, model="camera")
    assert is_right(np.r_[truth, np.zeros(120, int)], found.labels).mean() >= 0.93


@pytest.mark.parametrize("n_segments", [1, 2, 3])
def test_too_few_segments_merge_whole_parts(n_segments):
    boxes = four_boxes()
    labels = segments_of(boxes.coords, n_segments).labels
    assert set(labels) == set(range(1, n_segments + 1))
    assert len(set(zip(boxes.labels, labels, strict=True))) == 4


def test_numbers_stay_put_between_seeds_and_counts(stent_map):
    labels = segment(stent_map).labels
    assert np.mean(segments_of(STENT.coords, seed=9).labels == labels) > 0.99
    assert np.mean(segment(stent_map, 10).labels == labels) > 0.9
    assert np.mean(segment(stent_map, 8).labels == labels) > 0.7


def test_an_answer_does_not_depend_on_earlier_questions(stent_map):
    for n_segments in (3, 14, 11):
        segment(stent_map, n_segments)
    later, first = segment(stent_map, 12), segment(replace(stent_map), 12)
    np.testing.assert_array_equal(later.labels, first.labels)
    np.testing.assert_array_equal(later.description_lengths, first.description_lengths)


def test_a_cancelled_search_can_be_run_again(stent_map):
    def cancel(done, step):
        if done > 0.5:
            raise Cancelled

    fresh = replace(stent_map)
    with pytest.raises(Cancelled):
        segment(fresh, progress=cancel)
    np.testing.assert_array_equal(segment(fresh).labels, segment(stent_map).labels)


def test_splitting_two_joined_rings_parts_them(stent_map):
    members = np.flatnonzero(np.isin(STENT.labels, [3, 4]))
    leaving = split_segment(stent_map, members)
    assert is_right(STENT.labels[members], leaving + 1).all()
    assert leaving.mean() <= 0.5
    with pytest.raises(InputError, match="needs 2 landmarks"):
        split_segment(stent_map, members[:1])


def test_the_published_method_finds_the_boxes_and_rejects_by_density():
    boxes = four_boxes()
    shape_map = compute_shape_map(boxes, preset="published")
    assert is_right(boxes.labels, segment(shape_map, outliers="none").labels).all()
    stent = stent_landmarks(count=120, rings=3)
    shape_map = compute_shape_map(stent, preset="published")
    assert is_right(stent.labels, segment(shape_map, 4, outliers="none").labels).mean() > 0.85
    sparse = shape_map.density < shape_map.density.mean() - shape_map.density.std()
    assert sparse.any()
    np.testing.assert_array_equal(segment(shape_map, 4).labels == 0, sparse)


@pytest.mark.parametrize("n_segments", [0, 49, 2.5])
def test_an_impossible_count_is_refused(n_segments):
    with pytest.raises(InputError, match="from 1 to 48"):
        segments_of(four_boxes(examples=5).coords, n_segments)


DEGENERATE = {
    "random": lambda coords: coords,
    "identical examples": lambda coords: coords[:1] + 0 * coords,
    "collinear": lambda coords: coords * (np.arange(coords.shape[2]) == 0),
    "coincident": lambda coords: coords[:, np.arange(coords.shape[1]) // 2],
    "collapsed example": lambda coords: coords * (np.arange(len(coords)) > 0)[:, None, None],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", DEGENERATE)
@given(
    st.tuples(st.integers(2, 4), st.integers(3, 12), st.integers(2, 3)),
    st.sampled_from(["default", "published"]),
    st.sampled_from([None, 1, 3]),
)
def test_tiny_and_degenerate_input_gets_a_whole_answer(kind, shape, preset, n_segments):
    coords = DEGENERATE[kind](np.random.default_rng(shape).normal(size=shape))
    shape_map = compute_shape_map(LandmarkSequence(coords), preset=preset)
    found = segment(shape_map, n_segments)
    assert np.isfinite(np.c_[shape_map.coords, shape_map.density]).all()
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    assert set(found.labels) - {0} == set(range(1, (n_segments or found.n_segments) + 1))
    if kind == "identical examples":
        assert found.caution
