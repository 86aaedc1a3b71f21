import numpy as np
import pytest

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.measures import compare_labels, spatial_clusters


def test_matches_lie_on_the_diagonal_whatever_their_numbers():
    agreement = compare_labels([1, 1, 1, 70, 70, 70, 70, 70], [3, 3, 2, 1, 1, 1, 3, 0])
    assert agreement.matches == {1: 3, 70: 1}
    assert list(agreement.confusion.columns) == [3, 1, 2, 0]
    assert agreement.confusion.to_numpy().tolist() == [[2, 0, 1, 0], [1, 3, 0, 1]]
    assert agreement.success_rate == 5 / 8


def test_the_best_matching_is_not_the_greedy_one():
    reference = np.repeat([1, 1, 2], [5, 4, 4])
    assert compare_labels(reference, np.repeat([1, 2, 1], [5, 4, 4])).success_rate == 8 / 13


def test_landmarks_without_a_reference_are_listed_but_not_scored():
    agreement = compare_labels([0, 0, 1, 2], [1, 2, 1, 2])
    assert agreement.success_rate == 1
    assert agreement.confusion.iloc[-1].to_dict() == {1: 1, 2: 1}


def test_outliers_match_nothing():
    assert compare_labels([1, 1], [0, 0]).success_rate == 0


@pytest.mark.parametrize(("reference", "cause"), [([0, 0], "No landmark"), ([1], "1 reference")])
def test_unusable_references_are_refused(reference, cause):
    with pytest.raises(InputError, match=cause):
        compare_labels(reference, [1, 2])


def test_spatial_clusters_follow_position_and_skip_unseen_landmarks():
    coords = np.tile([[0.0, 0], [1, 0], [50, 0], [51, 0], [np.nan, np.nan]], (3, 1, 1))
    coords[0, 0] = np.nan
    labels = spatial_clusters(LandmarkSequence(coords), 2)
    assert labels[0] == labels[1] != labels[2] == labels[3]
    assert labels[4] == 0
    assert spatial_clusters(LandmarkSequence(coords), 9).max() == 4
