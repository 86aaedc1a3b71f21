from dataclasses import replace

import numpy as np
import pytest

from napari_shapemaps import LandmarkSequence, ShapeMapsError, VolumeSequence
from napari_shapemaps.samples import four_boxes, leaf_pictures
from napari_shapemaps.study import Study, annotation, models


@pytest.fixture(scope="module")
def leaves(tmp_path_factory):
    sample = leaf_pictures(count=10, size=64)
    study = Study.of(sample.saved(tmp_path_factory.mktemp("leaves")).select(slice(0, None, 2)))
    study = models.with_relation(models.with_shape_model(study), sample.table, "habitat")
    study = models.with_sparse_set(models.with_appearance_model(study), 6)
    return models.with_sampling_curve(models.with_comparison(study))


def test_models_come_back_from_the_file(leaves, tmp_path):
    leaves.save(tmp_path / "a.shapemap")
    loaded = Study.load(tmp_path / "a.shapemap")
    for name in ("shape", "relation", "comparison", "curve"):
        assert getattr(loaded.models, name).table().equals(getattr(leaves.models, name).table())
    np.testing.assert_array_equal(
        loaded.models.appearance.synthesise([1, 2])[0],
        leaves.models.appearance.synthesise([1, 2])[0],
    )
    assert models.projected(loaded, 3, 2).error == models.projected(leaves, 3, 2).error
    assert models.sparse_set(loaded).names == models.sparse_set(leaves).names


def test_models_go_stale_with_what_they_rest_on(leaves):
    def kept(study):
        return {name for name, model in vars(study.models).items() if model is not None}

    assert kept(annotation.place(leaves, [0], [0], np.ones((1, 2)))) == set()
    assert kept(leaves.configured(seed=1)) == {"shape", "relation", "appearance"}
    scan = VolumeSequence(np.zeros((10, 1, 64, 64)))
    assert kept(leaves) - kept(leaves.with_volumes(scan)) == {"appearance"}


def test_models_follow_a_renamed_landmark(leaves):
    renamed = annotation.rename(leaves, 0, "base")
    shape = renamed.models.need_shape()
    np.testing.assert_allclose(shape.project(renamed.landmarks), shape.scores, atol=1e-8)
    assert models.projected(renamed, 0).error < 0.01


def test_filling_keeps_the_results_and_can_be_undone():
    whole = four_boxes()
    coords = whole.coords.copy()
    coords[3, 5] = coords[9, 20] = np.nan
    study = models.with_shape_model(Study.of(replace(whole, coords=coords)).analysed(), segment=2)
    assert study.models.shape.members.tolist() == np.flatnonzero(study.labels == 2).tolist()
    filled = models.filled(study)
    assert filled.segmentation is study.segmentation and filled.models is study.models
    assert np.abs(filled.landmarks.coords - whole.coords).max() < 1.5
    assert sorted(models.filled_table(filled.landmarks).index) == [(3, 5), (9, 20)]
    np.testing.assert_array_equal(models.filled(filled).landmarks.coords, filled.landmarks.coords)
    np.testing.assert_array_equal(models.unfilled(filled).landmarks.coords, coords)
    with pytest.raises(ShapeMapsError, match="no segment 9"):
        models.with_shape_model(study, segment=9)
    with pytest.raises(ShapeMapsError, match="no gaps"):
        models.filled(Study.of(whole))


def test_another_case_may_be_of_either_hand_where_the_specimens_are():
    rng = np.random.default_rng(0)
    bones = 10 * rng.normal(size=(14, 3)) + 0.1 * rng.normal(size=(16, 14, 3))
    bones[::3, :, 0] *= -1
    study = Study.of(LandmarkSequence(bones[:12], ordering="specimens"))
    gappy = bones[12:].copy()
    gappy[:, :3] = np.nan
    whole = models.filled_case(study, LandmarkSequence(gappy, ordering="specimens"))
    assert np.abs(whole.coords - bones[12:]).max() < 1
