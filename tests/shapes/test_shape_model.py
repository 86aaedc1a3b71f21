from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps import LandmarkSequence, ShapeMapsError, fit_shape_model, read_landmarks
from napari_shapemaps.shapes import pose_directions
from napari_shapemaps.shapes.procrustes import centroid_size
from tests.shapes.test_procrustes import posed


def two_modes(seed=0, dims=2, count=60, noise=0.0):
    """Shapes with two known modes, whose variances are exactly as 4 to 1."""
    rng = np.random.default_rng(seed)
    mean = rng.normal(size=(15, dims))
    ways = pose_directions(mean - mean.mean(0)).reshape(-1, mean.size)
    modes = np.linalg.qr(np.vstack([ways, rng.normal(size=(2, mean.size))]).T).Q.T[-2:]
    draws = np.linalg.qr(np.column_stack([np.ones(count), rng.normal(size=(count, 2))])).Q[:, 1:]
    shapes = mean + (draws * [0.1, 0.05] * count**0.5 @ modes).reshape(count, *mean.shape)
    return posed(shapes + noise * rng.normal(size=shapes.shape), rng)


@given(st.integers(0, 1000), st.sampled_from([2, 3]), st.sampled_from(["orthogonal", "scaled"]))
def test_known_modes_are_found_in_any_pose(seed, dims, tangent):
    landmarks = LandmarkSequence(two_modes(seed, dims))
    model = fit_shape_model(landmarks, tangent=tangent)
    np.testing.assert_allclose(model.variance_ratio[:2], [0.8, 0.2], atol=1e-3)
    assert model.modes_for(0.95) == 2
    moved = LandmarkSequence(posed(landmarks.coords, np.random.default_rng(seed)))
    np.testing.assert_allclose(model.project(moved), model.scores, atol=1e-7)


def test_size_stays_in_the_model_without_scale():
    coords = two_modes()
    model = fit_shape_model(LandmarkSequence(coords), scale=False)
    np.testing.assert_allclose(centroid_size(model.aligned), centroid_size(coords))
    assert abs(np.corrcoef(model.scores[:, 0], model.sizes)[0, 1]) > 0.99


def test_samples_vary_as_the_model_says():
    model = fit_shape_model(LandmarkSequence(two_modes()))
    drawn = model.sample(4000, seed=1)
    np.testing.assert_allclose(model.project(drawn, 2).var(0), model.variances[:2], rtol=0.1)
    np.testing.assert_allclose(np.cov(model.aligned[:, 3].T), model.landmark_covariances[3])
    step = model.shape_at([0, 3]) - model.mean
    np.testing.assert_allclose(step, 3 * model.variances[1] ** 0.5 * model.modes[1], atol=1e-12)


def test_a_segment_is_modelled_alone_and_found_by_name():
    rng = np.random.default_rng(0)
    landmarks = LandmarkSequence(np.hstack([rng.normal(size=(60, 5, 2)), two_modes()]))
    model = fit_shape_model(landmarks, np.arange(20) >= 5)
    np.testing.assert_allclose(model.variance_ratio[:2], [0.8, 0.2], atol=1e-3)
    shuffled = landmarks.select(rng.permutation(20))
    np.testing.assert_allclose(model.project(shuffled), model.scores, atol=1e-7)


@pytest.mark.parametrize("dims", [2, 3])
def test_gaps_barely_change_the_model(dims):
    coords = two_modes(dims=dims, noise=0.002)
    hidden = np.random.default_rng(1).random((60, 15, 1)) < 0.2
    damaged = LandmarkSequence(np.where(hidden, np.nan, coords))
    whole, model = fit_shape_model(LandmarkSequence(coords)), fit_shape_model(damaged)
    np.testing.assert_allclose(model.variance_ratio[:2], whole.variance_ratio[:2], atol=0.01)
    np.testing.assert_allclose(model.sizes, whole.sizes, rtol=0.005)
    np.testing.assert_allclose(whole.project(damaged, 2), whole.scores[:, :2], atol=0.02)


def test_what_shows_nothing_is_left_out_and_named():
    coords = two_modes()
    coords[4] = coords[:, 7] = np.nan
    model = fit_shape_model(LandmarkSequence(coords))
    assert 4 not in model.examples and 7 not in model.members
    assert [note.split(": ")[1] for note in model.notes] == ["8", "number 5"]


def test_only_the_example_with_swapped_landmarks_is_unusual():
    coords = two_modes(noise=0.005)
    coords[11, [2, 9]] = coords[11, [9, 2]]
    table = fit_shape_model(LandmarkSequence(coords)).table()
    assert table.example[table.unusual].tolist() == ["12"]
    np.testing.assert_allclose(table.centroid_size, centroid_size(coords))


@pytest.mark.parametrize(
    ("coords", "options", "message"),
    [
        (two_modes()[:1], {}, "at least 2 examples"),
        (posed(two_modes()[[0, 0, 0]], np.random.default_rng(0)), {}, "same shape"),
        (two_modes(), {"members": []}, "at least 2 examples"),
        (two_modes(), {"members": [99]}, "indices or a mask"),
        (two_modes(), {"tangent": "curved"}, "'orthogonal' or 'scaled'"),
    ],
)
def test_unusable_input_is_explained(coords, options, message):
    with pytest.raises(ShapeMapsError, match=message):
        fit_shape_model(LandmarkSequence(coords), **options)


def test_other_landmarks_are_refused():
    landmarks = LandmarkSequence(two_modes(), units="mm")
    model = fit_shape_model(landmarks)
    for other, message in [
        (LandmarkSequence(two_modes(dims=3)), "3D, but the model is 2D"),
        (LandmarkSequence(two_modes()[:, :9]), "9 unnamed landmarks"),
        (replace(landmarks.select([0, 1, 2]), names="abc"), "No landmark has"),
    ]:
        with pytest.raises(ShapeMapsError, match=message):
            model.project(other)


def test_hands_give_stegmanns_modes(public_data):
    coords = np.loadtxt(public_data / "hands/shapes.txt").T.reshape(40, 2, 56).mT
    model = fit_shape_model(LandmarkSequence(coords), tangent="scaled")
    assert (100 * model.variance_ratio[:5]).round(2).tolist() == [66.28, 17.56, 7.85, 2.33, 1.92]


def test_skulls_agree_with_the_r_package_shapes(public_data):
    model = fit_shape_model(read_landmarks(public_data / "formats/morphologika/thylacine.txt"))
    np.testing.assert_allclose(100 * model.variance_ratio[:2], [50.3294, 14.5835], atol=0.02)


@pytest.mark.parametrize("dims", [2, 3])
@pytest.mark.parametrize("left", [slice(10), slice(39, None), slice(1, None, 2)])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_mirror_images_are_named_and_give_the_model_of_one_hand(dims, left, gaps):
    rng = np.random.default_rng(dims)
    coords = rng.uniform(0, 100, (12, dims)) + rng.normal(0, 4, (40, 12, dims))
    coords[rng.random((40, 12)) < gaps] = np.nan
    mixed = coords.copy()
    mixed[left, :, 1] *= -1
    both = LandmarkSequence(mixed, ordering="specimens")
    clean, model = fit_shape_model(LandmarkSequence(coords)), fit_shape_model(both)
    assert model.reflected == tuple(range(40)[left]) and not clean.reflected
    assert model.table()["mirrored"][left].all()
    assert "were reflected" in model.notes[0]
    np.testing.assert_allclose(model.variances[:10], clean.variances[:10], rtol=1e-5)
    np.testing.assert_allclose(model.project(both), model.scores, atol=15 if gaps else 1e-6)
    assert fit_shape_model(both, unmirror=False).variances[0] > 3 * clean.variances[0]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("wave", [False, True])
def test_a_sheet_that_bends_either_way_has_no_mirror_images(seed, wave):
    rng = np.random.default_rng(seed)
    coords = np.pad(rng.uniform(-50, 50, (15, 2)), ((0, 0), (0, 1))) + rng.normal(
        0, 0.1, (30, 15, 3)
    )
    bends = np.sin(np.arange(30) + seed) if wave else rng.normal(size=30)
    coords[..., 2] += bends[:, None] * coords[..., 0] ** 2 / 200
    assert not fit_shape_model(LandmarkSequence(coords)).reflected
