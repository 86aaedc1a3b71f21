from dataclasses import replace

import numpy as np
import pytest

import napari_shapemaps as sm
from napari_shapemaps.imputation.sparse_sampling import SPREADS
from napari_shapemaps.samples import four_boxes
from napari_shapemaps.samples.stent import stent_landmarks

BOXES = four_boxes().select(examples=slice(40))


@pytest.fixture(scope="module")
def boxes_map():
    return sm.compute_shape_map(BOXES)


def test_every_box_gets_the_three_landmarks_that_fix_it(boxes_map):
    assert np.bincount(BOXES.labels[sm.choose_landmarks(boxes_map, 16)])[1:].min() >= 3


@pytest.mark.parametrize("spread", SPREADS)
def test_a_smaller_set_starts_the_larger(boxes_map, spread):
    everything = sm.choose_landmarks(boxes_map, 48, spread)
    assert sorted(everything) == list(range(48))
    assert sm.choose_landmarks(boxes_map, 7, spread).tolist() == everything[:7].tolist()


def test_mistracked_landmarks_are_passed_over():
    stent = stent_landmarks(rings=3, count=120)
    coords = stent.coords.copy()
    coords[:, ::20] += np.random.default_rng(0).normal(size=(8, 6, 3))
    chosen = sm.choose_landmarks(sm.compute_shape_map(replace(stent, coords=coords)), 12)
    assert (chosen % 20 != 0).all()


def test_the_error_falls_and_is_least_over_the_map(boxes_map):
    by_map, *others = sm.sampling_curve(boxes_map, [6, 16]).errors
    assert by_map[1] < 0.5 < by_map[0]
    assert all(by_map[1] < other[1] for other in others)


def test_impossible_requests_are_explained(boxes_map):
    with pytest.raises(sm.ShapeMapsError, match="from 1 to 48"):
        sm.choose_landmarks(boxes_map, 49)
    with pytest.raises(sm.ShapeMapsError, match="from 1 to 47"):
        sm.sampling_curve(boxes_map, [48])
    with pytest.raises(sm.ShapeMapsError, match="at least 4 examples; there are 3"):
        sm.sampling_curve(sm.compute_shape_map(BOXES.select(examples=slice(3))))
