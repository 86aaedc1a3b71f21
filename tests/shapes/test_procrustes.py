import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.stats import special_ortho_group

from napari_shapemaps import LandmarkSequence, ShapeMapsError, align
from napari_shapemaps.shapes.procrustes import centroid_size, fit_similarity

seeds, dimensions = st.integers(0, 10_000), st.sampled_from([2, 3])


def posed(shapes, rng, scale=True):
    count, _, dims = shapes.shape
    turns = special_ortho_group.rvs(dims, count, random_state=rng)
    sizes = rng.uniform(0.5, 2, (count, 1, 1)) if scale else 1
    return sizes * shapes @ turns + rng.normal(size=(count, 1, dims)) * 50


def similar_shapes(rng, dims, noise, count=7, landmarks=12):
    return rng.normal(size=(landmarks, dims)) + noise * rng.normal(size=(count, landmarks, dims))


@given(seeds, dimensions, st.sampled_from(["mean", "first"]), st.booleans(), st.booleans())
def test_posed_copies_coincide(seed, dims, reference, scale, gaps):
    rng = np.random.default_rng(seed)
    whole = posed(similar_shapes(rng, dims, 0), rng, scale)
    hidden = gaps & (np.arange(12) % 7 == np.arange(7)[:, None])
    coords = np.where(hidden[..., None], np.nan, whole)
    result = align(LandmarkSequence(coords), scale=scale, reference=reference)
    assert result.converged
    expected = np.where(hidden[..., None], np.nan, result.mean)
    np.testing.assert_allclose(result.coords, expected, atol=1e-7)
    np.testing.assert_allclose(result.sizes, centroid_size(whole))
    np.testing.assert_allclose(result.transforms.apply(coords), result.coords, atol=1e-9)


@given(seeds, dimensions)
def test_generalised_alignment_matches_a_plain_loop(seed, dims):
    rng = np.random.default_rng(seed)
    coords = posed(similar_shapes(rng, dims, 0.1), rng)
    shapes = [(c - c.mean(0)) / np.linalg.norm(c - c.mean(0)) for c in coords]
    mean = shapes[0]
    for _ in range(30):
        shapes = [shape @ orthogonal_procrustes(shape, mean)[0] for shape in shapes]
        mean = np.mean(shapes, axis=0)
    result = align(LandmarkSequence(coords))
    ours = (result.coords - result.mean.mean(0)) / result.sizes.mean()
    np.testing.assert_allclose(
        ours @ orthogonal_procrustes(ours[0], shapes[0])[0], shapes, atol=1e-7
    )


@pytest.mark.parametrize("options", [{"reference": "first"}, {"scale": False}])
def test_the_first_example_stays_where_it_is(options):
    rng = np.random.default_rng(0)
    coords = posed(similar_shapes(rng, 3, 0.1), rng)
    np.testing.assert_allclose(align(LandmarkSequence(coords), **options).coords[0], coords[0])


@given(seeds, dimensions)
def test_a_mirror_image_is_undone_only_when_asked(seed, dims):
    shape = np.random.default_rng(seed).normal(size=(20, dims))
    landmarks = LandmarkSequence([shape, shape[:, ::-1]])
    np.testing.assert_allclose(np.linalg.det(align(landmarks).transforms.rotation), 1)
    np.testing.assert_allclose(*align(landmarks, reflect=True).coords, atol=1e-9)


def test_examples_that_overlap_only_in_a_chain_are_joined():
    rng = np.random.default_rng(0)
    whole = posed(similar_shapes(rng, 3, 0, count=9, landmarks=24), rng)
    start = 2 * np.arange(9)[:, None]
    shown = (np.arange(24) >= start) & (np.arange(24) < start + 8)
    mean = align(LandmarkSequence(np.where(shown[..., None], whole, np.nan))).mean
    np.testing.assert_allclose(fit_similarity(mean, whole[0]).apply(mean), whole[0], atol=1e-6)


def test_degenerate_examples_give_numbers_and_keep_their_gaps():
    line = np.linspace(0, 1, 5)[:, None] * [1, 2, 3]
    coords = np.array([line, line[:, ::-1] * 2, np.full((5, 3), 0.1), line * np.nan, line])
    coords[:, 2] = coords[4, 1:] = np.nan
    result = align(LandmarkSequence(coords))
    np.testing.assert_array_equal(np.isnan(result.coords), np.isnan(coords))
    np.testing.assert_allclose(result.coords[0], result.coords[1], atol=1e-9)
    assert np.isnan(result.mean[:, 0]).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("coords", "options", "message"),
    [
        (np.full((3, 4, 2), 0.1), {}, "no shape to align"),
        (np.zeros((3, 0, 2)), {}, "no shape to align"),
        (np.zeros((0, 3, 2)), {}, "no shape to align"),
        ([np.zeros((2, 2)), np.eye(2)], {"reference": "first"}, "Align to the mean"),
        ([np.eye(2)], {"reference": "last"}, "'mean' or 'first'"),
    ],
)
def test_unusable_input_is_explained(coords, options, message):
    with pytest.raises(ShapeMapsError, match=message):
        align(LandmarkSequence(coords), **options)


@given(seeds, dimensions)
def test_a_weight_counts_like_repeating_the_point(seed, dims):
    rng = np.random.default_rng(seed)
    points, target, weights = (
        rng.normal(size=(4, 6, dims)),
        rng.normal(size=(6, dims)),
        np.arange(6),
    )
    weighted = fit_similarity(points, target, weights)
    repeated = fit_similarity(points.repeat(weights, 1), target.repeat(weights, 0))
    np.testing.assert_allclose(weighted.apply(points), repeated.apply(points), atol=1e-9)
    np.testing.assert_allclose(weighted.inverse().apply(weighted.apply(points)), points, atol=1e-9)
