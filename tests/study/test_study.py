from dataclasses import replace

import numpy as np
import pytest

import napari_shapemaps as sm
from napari_shapemaps.errors import InputError
from napari_shapemaps.study import Study, annotation, combined, detected, on_scan, tracked


def test_another_count_keeps_the_map(boxes_study):
    study = boxes_study.configured(n_segments=2).segmented()
    assert study.shape_map is boxes_study.shape_map
    assert set(study.labels) == {1, 2}


def test_another_model_drops_the_map_but_not_the_alignment(boxes_study):
    study = boxes_study.configured(model="rigid")
    assert study.shape_map is study.segmentation is None
    assert study.alignment is boxes_study.alignment


def test_nothing_is_computed_twice(boxes_study):
    assert boxes_study.configured(seed=0).analysed() is boxes_study


def test_moving_a_landmark_outdates_the_results_but_remembers_the_segments(boxes_study):
    study = annotation.place(boxes_study, [3], [5], np.array([1.0, 2.0]))
    assert study.shape_map is study.alignment is study.segmentation is None
    assert list(study.outdated_labels.values()) == boxes_study.labels.tolist()
    assert np.argwhere(study.landmarks.pinned).tolist() == [[3, 5]]


def test_naming_and_labelling_keep_the_results(boxes_study):
    study = annotation.assign_reference(annotation.rename(boxes_study, 0, " tip "), [0, 1], 7)
    assert study.segmentation is boxes_study.segmentation
    assert study.landmarks.names[0] == study.shape_map.landmarks.names[0] == "tip"
    assert study.landmarks.labels[:2].tolist() == [7, 7]


def test_a_name_in_use_is_refused(boxes_study):
    with pytest.raises(InputError, match="Two landmarks are named '2'"):
        annotation.rename(boxes_study, 0, "2")


def test_a_deleted_landmarks_name_is_never_given_again(boxes_study):
    last = boxes_study.landmarks.n_landmarks - 1
    study = annotation.add(annotation.delete(boxes_study, [last]), 0, np.zeros(2))
    assert study.landmarks.names[-1] not in boxes_study.landmarks.names


def test_pins_and_deletions_survive_tracking(rings_study):
    truth = rings_study.landmarks.coords
    study = annotation.place(rings_study, [2], [4], truth[2, 4] + 0.3)
    study = tracked(annotation.delete_positions(study, [3], [7]))
    assert np.array_equal(study.landmarks.coords[2, 4], truth[2, 4] + 0.3)
    assert study.landmarks.missing[3, 7]
    assert np.nanmedian(np.abs(study.landmarks.coords - truth)) < 0.15


def test_detecting_again_keeps_what_the_user_placed(small_phantom):
    point = small_phantom.landmarks.coords[0, 10]
    study = annotation.add(Study.of(volumes=small_phantom.volumes, count=40), 0, point)
    landmarks = detected(study).landmarks
    assert np.array_equal(landmarks.coords[0, 0], point)
    assert landmarks.n_landmarks > 30


def test_landmarks_of_one_phase_are_seeds(small_phantom):
    study = Study.of(small_phantom.landmarks.select(examples=0), small_phantom.volumes).analysed()
    assert study.landmarks.coords.shape == small_phantom.landmarks.coords.shape


def test_seeds_survive_a_reordering_and_a_detection(small_phantom):
    seeds = small_phantom.landmarks.select(slice(5), examples=0)
    study = Study.of(seeds, small_phantom.volumes, count=30).reordered([0, 5, 4, 3, 2, 1])
    landmarks = detected(study).landmarks
    assert np.array_equal(landmarks.coords[0, :5], seeds.coords[0])
    assert (landmarks.n_examples, landmarks.n_landmarks > 25) == (6, True)


def test_seeds_in_other_units_are_refused(small_phantom):
    seeds = replace(small_phantom.landmarks.select(examples=0), units="px")
    with pytest.raises(InputError, match="in px but the scan is in mm"):
        Study.of(seeds, small_phantom.volumes).analysed()


def test_detecting_nothing_new_keeps_the_landmarks(small_phantom):
    study = detected(Study.of(volumes=small_phantom.volumes, count=20))
    study = annotation.assign_reference(study, np.arange(study.landmarks.n_landmarks), 1)
    assert detected(study).landmarks.names == study.landmarks.names


def test_ordering_a_backdrop_drops_no_examples(small_phantom):
    study = Study.of(small_phantom.landmarks, small_phantom.volumes.reordered([0]))
    assert study.reordered([0]).landmarks is study.landmarks


def test_naming_a_studys_scan_again_keeps_its_phase_order(rings_study):
    study = rings_study.reordered([1, 2, 3, 4, 5, 0])
    assert on_scan(study, rings_study.volumes).scan.order == (1, 2, 3, 4, 5, 0)


def test_least_confident_puts_lost_first_and_skips_pinned():
    coords = np.zeros((2, 2, 2))
    coords[1, 1] = np.nan
    landmarks = sm.LandmarkSequence(
        coords, confidence=[[0.9, 0.2], [0.1, 0.5]], pinned=[[False, False], [True, False]]
    )
    assert annotation.least_confident(landmarks).tolist() == [[1, 1], [0, 1], [0, 0]]


def test_landmarks_stay_with_their_phase_through_two_reorderings(rings_study):
    study = rings_study.reordered([1, 2, 3, 4, 5, 0]).reordered([5, 4, 3, 2, 1, 0])
    order = [0, 5, 4, 3, 2, 1]
    assert np.array_equal(study.volumes.voxels, rings_study.volumes.voxels[order])
    assert np.array_equal(study.landmarks.coords, rings_study.landmarks.coords[order])


def test_landmarks_join_a_scan_only_if_they_lie_in_it(small_phantom):
    scan, landmarks = Study.of(volumes=small_phantom.volumes), small_phantom.landmarks
    assert combined(scan, Study.of(landmarks)).scan is scan.scan
    assert combined(Study.of(landmarks), scan).landmarks is landmarks
    assert combined(scan, Study.of(replace(landmarks, coords=landmarks.coords + 500))).scan is None
    assert combined(scan, Study.of(landmarks.select(examples=[0, 1]))).scan is None


def test_nothing_can_be_tracked_in_a_single_phase(small_phantom):
    with pytest.raises(InputError, match="one phase"):
        detected(Study.of(volumes=small_phantom.volumes.reordered([0])))


def test_cropping_to_the_landmarks_keeps_them_all_and_little_else(rings_study):
    volumes = rings_study.cropped_to_landmarks(margin=2).volumes
    indices = volumes.to_index(rings_study.landmarks.coords.reshape(-1, 3))
    to_edges = np.array([indices.min(0) + 0.5, volumes.grid_size - indices.max(0) - 0.5])
    spare_voxels = to_edges - 2 / volumes.spacing
    assert ((spare_voxels >= 0) & (spare_voxels <= 1)).all()


def test_mirror_images_among_specimens_change_no_result(small_phantom):
    specimens = replace(small_phantom.landmarks, ordering="specimens")
    coords = specimens.coords.copy()
    coords[3:5, :, 0] *= -1
    plain, mixed = (Study.of(replace(specimens, coords=c)) for c in (specimens.coords, coords))
    assert np.flatnonzero(mixed.mirrored).tolist() == [3, 4]
    plain, mixed = plain.analysed(), mixed.analysed()
    assert mixed.labels.tolist() == plain.labels.tolist()
    amplitudes = [
        study.motion().landmarks.filter(like="amplitude").iloc[:, 0] for study in (plain, mixed)
    ]
    np.testing.assert_allclose(*amplitudes, rtol=1e-4)
