"""Parts that are joined to each other, and groups that are known to be whole."""

from dataclasses import replace

import numpy as np
import pytest

from napari_shapemaps import LandmarkSequence, compute_shape_map, segment
from napari_shapemaps.errors import InputError
from napari_shapemaps.measures import spatial_clusters
from napari_shapemaps.samples import Patient, device_truth
from tests.scenes import bent_rod, is_right, segments_of, sliding_rings


@pytest.fixture(scope="module")
def graft():
    return device_truth(Patient("thoracic", seed=2))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_rings_on_one_tube_are_told_apart(graft):
    landmarks = graft.landmarks(count=500, noise=0.01)
    shape_map = compute_shape_map(landmarks)
    assert shape_map.noise == pytest.approx(0.01, rel=0.2)
    for n_segments in (None, landmarks.labels.max()):
        assert is_right(landmarks.labels, segment(shape_map, n_segments).labels).mean() >= 0.95


def test_in_heavy_noise_rings_beat_spatial_clusters_without_overconfidence(graft):
    landmarks = graft.landmarks(count=500, noise=0.15)
    count = landmarks.labels.max()
    found = segments_of(landmarks.coords, count)
    right = is_right(landmarks.labels, found.labels).mean()
    assert right > is_right(landmarks.labels, spatial_clusters(landmarks, count)).mean() + 0.1
    assert found.confidence.mean() < right + 0.1


def test_a_long_chain_is_not_cut_into_ramps(rng):
    """Crowns of several rings lie on one ramp, which a stretch would fit."""
    coords, truth = sliding_rings(rng, rng.uniform(0.1, 0.3, 19), per_ring=20)
    assert is_right(truth, segments_of(coords).labels).all()


@pytest.mark.parametrize("counted", [True, False])
def test_confidence_matches_accuracy_over_hard_cases(counted):
    sure, right = [], []
    for seed, noise in enumerate([0.04, 0.06, 0.1, 0.15]):
        truth = device_truth(Patient("tube", seed=seed, rings=5, packing="nested"))
        landmarks = truth.landmarks(count=180, noise=noise)
        found = segments_of(landmarks.coords, 5 if counted else None)
        sure.append(found.confidence.mean())
        right.append(is_right(landmarks.labels, found.labels).mean())
    assert np.mean(right) < 0.9
    assert np.mean(sure) == pytest.approx(np.mean(right), abs=0.15)


def test_a_small_slide_is_a_border_and_a_gap_alone_is_none(rng):
    coords, truth = sliding_rings(rng, [0.06, 0, 0.06], per_ring=60, noise=0.02)
    assert is_right(np.array([0, 1, 2, 2, 3])[truth], segments_of(coords).labels).mean() >= 0.97


@pytest.mark.parametrize("most", [0.002, 0.01])
def test_an_evenly_bending_rod_has_no_sure_borders(most, rng):
    found = segments_of(bent_rod(rng, most * np.sin(np.arange(20) / 3 + 0.1))[0])
    assert found.labels.all()
    assert found.n_segments == 1 or ("bends smoothly" in found.caution)
    assert found.n_segments == 1 or found.confidence.mean() < 0.6


def test_groups_stay_whole_with_any_count(rng):
    coords, rings = sliding_rings(rng, [0.01, 0.5, 0.01, 0], noise=0.05)
    shape_map = compute_shape_map(LandmarkSequence(coords))
    assert is_right(1 + (rings > 2), segment(shape_map, groups=rings).labels).all()
    for n_segments in range(1, 6):
        labels = segment(shape_map, n_segments, rings).labels
        assert labels.max() == n_segments
        assert len(set(zip(rings, labels, strict=True))) == 5
    assert segment(shape_map, 7, rings).n_segments == 7


def test_a_group_that_moves_in_two_parts_is_divided(rng):
    coords, rings = sliding_rings(rng, [1.0, 1.0])
    shape_map = compute_shape_map(LandmarkSequence(coords))
    assert is_right(rings, segment(shape_map, groups=np.minimum(rings, 2)).labels).all()


def test_extra_segments_part_the_rings_before_the_bone(rng):
    coords, rings = sliding_rings(rng, [0, 0])
    bone = rng.normal(size=(40, 3)) * 6 + [40, 0, 0] + rng.normal(size=(10, 40, 3)) * 0.02
    shape_map = compute_shape_map(LandmarkSequence(np.concatenate([coords, bone], 1)))
    labels = segment(shape_map, 4, np.r_[rings, np.zeros(40)]).labels
    assert is_right(np.r_[rings, np.full(40, 4)], labels).all()


def test_groups_hold_for_landmarks_that_were_not_fitted(rng):
    coords, rings = sliding_rings(rng, [0.03, 0.03], per_ring=100, noise=0.05)
    shape_map = replace(compute_shape_map(LandmarkSequence(coords)), sample=np.arange(0, 300, 2))
    assert is_right(rings, segment(shape_map, 3, rings).labels).all()


@pytest.mark.parametrize(
    ("groups", "message"), [([1, 2], "60 landmarks"), ([-1] * 60, "whole"), (["a"] * 60, "whole")]
)
def test_bad_groups_are_refused(groups, message, rng):
    with pytest.raises(InputError, match=message):
        segment(compute_shape_map(LandmarkSequence(sliding_rings(rng, [1])[0])), groups=groups)
