from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_shapemaps as sm
from napari_shapemaps.imputation import METHODS
from napari_shapemaps.imputation.local_models import _left_out
from napari_shapemaps.samples import four_boxes
from napari_shapemaps.samples.stent import stent_landmarks
from tests.shapes.test_procrustes import posed

BOXES = four_boxes()
NEW = BOXES.select(examples=slice(34, None))


@pytest.fixture(scope="module")
def boxes_map():
    return sm.compute_shape_map(BOXES.select(examples=slice(34)))


def hidden(landmarks, share, seed=0):
    gaps = np.random.default_rng(seed).random((*landmarks.coords.shape[:2], 1)) < share
    return replace(landmarks, coords=np.where(gaps, np.nan, landmarks.coords))


def misses(filled, truth):
    return np.linalg.norm(filled.coords - truth.coords, axis=-1)[filled.filled]


def test_new_examples_are_filled_to_near_the_noise_and_marked(boxes_map):
    damaged = hidden(NEW, 0.1)
    filled = sm.impute(damaged, boxes_map)
    np.testing.assert_array_equal(filled.filled, damaged.missing)
    np.testing.assert_array_equal(filled.coords[~filled.filled], NEW.coords[~filled.filled])
    assert np.isnan(filled.uncertainty[~filled.filled]).all()
    assert misses(filled, NEW).mean() < 0.36
    assert np.nanmean(filled.uncertainty) == pytest.approx(misses(filled, NEW).mean(), rel=0.2)


def test_gaps_in_the_few_phases_of_a_stent_are_filled():
    stent = stent_landmarks(rings=3, count=120, noise=0.1)
    damaged = hidden(stent, 0.1)
    filled = sm.impute(damaged, sm.compute_shape_map(damaged))
    assert misses(filled, stent).mean() < 0.24
    assert np.nanmean(filled.uncertainty) == pytest.approx(misses(filled, stent).mean(), rel=0.3)


@pytest.mark.parametrize("method", METHODS)
def test_pose_and_units_carry_over(boxes_map, method):
    damaged = hidden(NEW, 0.1).select(examples=slice(6))
    turn = 1000 * np.array([[0.6, 0.8], [-0.8, 0.6]])
    moved = replace(damaged, coords=damaged.coords @ turn + 7)
    here, there = (sm.impute(case, boxes_map, method=method) for case in (damaged, moved))
    np.testing.assert_allclose(there.coords, here.coords @ turn + 7, atol=1)


def test_a_box_that_is_nearly_all_hidden_gets_a_large_uncertainty(boxes_map):
    coords = NEW.coords.copy()
    coords[:, np.flatnonzero(NEW.labels == 1)[1:]] = np.nan
    filled = sm.impute(replace(NEW, coords=coords), boxes_map)
    assert misses(filled, NEW).mean() > 3
    assert 0.5 < np.nanmean(filled.uncertainty) / misses(filled, NEW).mean() < 2


def test_one_landmark_alone_promises_little(boxes_map):
    filled = sm.impute(
        replace(NEW, coords=NEW.coords * np.r_[1, [np.nan] * 47][:, None]), boxes_map
    )
    assert np.nanmean(filled.uncertainty) == pytest.approx(misses(filled, NEW).mean(), rel=0.3)


def test_absent_landmarks_are_added_and_order_does_not_matter(boxes_map):
    few = NEW.select(np.arange(47, 3, -1))
    filled = sm.impute(few, boxes_map)
    assert filled.names == few.names + NEW.names[:4]
    assert np.abs(filled.coords[:, -4:] - NEW.coords[:, :4]).max() < 2


def test_earlier_fills_are_kept_but_not_believed(boxes_map):
    coords, marks = NEW.coords.copy(), np.zeros((41, 48), bool)
    first, second = np.flatnonzero(NEW.labels == 1)[:2]
    coords[:, first], marks[:, first], coords[:, second] = 500, True, np.nan
    filled = sm.impute(replace(NEW, coords=coords, filled=marks), boxes_map)
    assert (filled.coords[:, first] == 500).all() and filled.filled.sum() == 82
    assert np.abs(filled.coords[:, second] - NEW.coords[:, second]).max() < 2


def test_what_cannot_be_filled_stays_open_with_a_note(boxes_map):
    coords = NEW.coords.copy()
    coords[3] = np.nan
    filled = sm.impute(replace(NEW, coords=coords), boxes_map)
    assert filled.missing.sum() == 48 and filled.notes[-1].startswith("48 gaps stay open")


@given(st.integers(0, 1000), st.sampled_from([2, 3]), st.integers(2, 6), st.floats(0, 0.8))
def test_a_rigid_body_is_restored_whatever_is_missing(seed, dims, examples, share):
    rng = np.random.default_rng(seed)
    body = sm.LandmarkSequence(posed(np.tile(rng.normal(size=(9, dims)), (8, 1, 1)), rng))
    training = body.select(examples=slice(examples))
    damaged = hidden(body, share, seed)
    filled = sm.impute(damaged, sm.compute_shape_map(training))
    shown = (~damaged.missing).sum(1)
    assert not filled.missing[shown > 0].any()
    np.testing.assert_allclose(filled.coords[shown >= 4], body.coords[shown >= 4], atol=1e-3)


def test_left_out_errors_equal_those_of_refitting():
    data = np.random.default_rng(0).normal(size=(9, 8))
    offsets = data - data.mean(0)
    precision = np.linalg.inv(offsets.T @ offsets / 7 + 0.3 * np.eye(8))
    found, _ = _left_out(precision[None], offsets.reshape(1, 9, 4, 2), np.array([9]))
    for row, miss in enumerate(found[0]):
        rest = np.delete(data, row, 0)
        covariance, offset = np.cov(rest.T) + 0.3 * np.eye(8), data[row] - rest.mean(0)
        guess = covariance[:2, 2:] @ np.linalg.solve(covariance[2:, 2:], offset[2:])
        assert miss == pytest.approx(np.linalg.norm(offset[:2] - guess))


def test_the_map_beats_both_baselines_on_held_out_boxes(boxes_map):
    by_map, *baselines = sm.compare_imputation(boxes_map).table().mean_error
    assert by_map < 0.36 and by_map < 0.85 * min(baselines)


@pytest.mark.parametrize(
    ("landmarks", "options", "message"),
    [
        (NEW, {"method": "guess"}, "one of map, spatial, covariance"),
        (NEW, {"neighbours": 0}, "from 1 to"),
        (sm.LandmarkSequence(np.zeros((2, 48, 3))), {}, "3D, but the model is 2D"),
        (sm.LandmarkSequence(NEW.coords[:, :40]), {}, "40 unnamed landmarks"),
    ],
)
def test_unusable_input_is_explained(boxes_map, landmarks, options, message):
    with pytest.raises(sm.ShapeMapsError, match=message):
        sm.impute(landmarks, boxes_map, **options)
