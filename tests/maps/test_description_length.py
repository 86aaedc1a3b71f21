from itertools import combinations, permutations
from math import log2, pi, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from napari_shapemaps import LandmarkSequence
from napari_shapemaps.maps.description_length import gaussian_bits, subset_variances
from napari_shapemaps.maps.published import pair_costs
from napari_shapemaps.maps.settings import MapSettings
from napari_shapemaps.progress import silent


def plain_bits(sigmas, n, extent):
    """Eq. 2 to 4 term by term, with Δ = 1."""
    total = 0.0
    for sigma in sigmas:
        if sigma > 2:
            delta = min(1, sigma * sqrt(12 / n))
            total += log2((extent / 2 - 2) / delta) + 1 + abs(log2(delta))
            total += n / 2 * log2(2 * pi * sigma**2) + n / 2 + n * delta**2 / (12 * sigma**2)
        else:
            total += n / 2 * log2(2 * pi * 4) + n / 2 * sigma**2 / 4
    return total


def plain_variances(shapes, scale):
    """Section 2.1, one example at a time."""
    shapes = [shape - shape.mean(0) for shape in shapes if not np.isnan(shape).any()]
    size = np.mean([np.linalg.norm(shape) for shape in shapes])
    aligned = []
    for shape in shapes:
        u, _, vt = np.linalg.svd(shape.T @ shapes[0])
        u[:, -1] *= np.linalg.det(u @ vt)
        aligned.append((shape @ u @ vt).ravel() * (size / np.linalg.norm(shape) if scale else 1))
    return np.linalg.eigvalsh(np.cov(np.transpose(aligned), bias=True))


@given(st.lists(st.floats(0, 50), min_size=1, max_size=9), st.integers(2, 5000))
def test_bits_follow_equations_2_to_4(sigmas, examples):
    bits = gaussian_bits(np.square(sigmas), examples, extent=200)
    assert bits == pytest.approx(plain_bits(sigmas, examples, 200))


@given(st.integers(0, 99), st.sampled_from([2, 3]), st.integers(3, 7), st.booleans())
def test_subset_modes_match_a_plain_alignment(seed, dims, size, scale):
    rng = np.random.default_rng(seed)
    coords = rng.normal(size=(9, dims)) * 10 + rng.normal(size=(6, 9, dims))
    coords[0, 2] = np.nan
    subsets = np.array([rng.permutation(9)[:size] for _ in range(4)])
    expected = [plain_variances(coords[:, subset], scale) for subset in subsets]
    found = subset_variances(coords.swapaxes(0, 1), subsets, scale)
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_pose_is_free_and_size_only_with_scale():
    rng = np.random.default_rng(0)
    turns = Rotation.from_rotvec(rng.normal(size=(5, 3))).as_matrix()
    coords = rng.normal(size=(4, 3)) @ turns * np.arange(1, 6)[:, None, None] + 7
    tracks, subsets = coords.swapaxes(0, 1), np.array([[0, 1, 2, 3]])
    assert subset_variances(tracks, subsets, scale=True).max() < 1e-12
    assert subset_variances(tracks, subsets, scale=False).max() > 1


def test_a_mirror_image_is_not_free():
    shape = np.random.default_rng(0).normal(size=(4, 3))
    tracks = np.stack([shape, shape * [-1, 1, 1]], 1)
    assert subset_variances(tracks, np.array([[0, 1, 2, 3]]), scale=True).max() > 1e-3


@pytest.mark.parametrize("size", [3, 4])
def test_pair_costs_are_the_minimum_of_equation_6(size):
    rng = np.random.default_rng(1)
    coords = rng.normal(size=(6, 3)) * 30 + rng.normal(size=(5, 6, 3)) * 3
    expected = np.full((6, 6), np.inf)
    for subset in combinations(range(6), size):
        sigmas = np.sqrt(plain_variances(coords[:, subset], True).clip(0))
        bits = plain_bits(sigmas, 5, np.ptp(coords, (0, 1)).max())
        for i, j in permutations(subset, 2):
            expected[i, j] = min(expected[i, j], bits)
    found = pair_costs(LandmarkSequence(coords), MapSettings(subset_size=size), 1.0, silent)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
