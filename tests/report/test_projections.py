from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from napari_shapemaps.landmarks import ExampleImage, LandmarkSequence
from napari_shapemaps.report.projections import MOST_FRAMES, landmark_projections
from napari_shapemaps.study import Study
from napari_shapemaps.volumes import VolumeSequence

CORNERS = np.array([[3, 4, 5], [15, 4, 5], [3, 13, 5], [3, 4, 11]])
"""Voxels (x, y, z) of a tetrahedron, which has a handedness."""


def marked_scan(linear):
    voxels = np.zeros((2, 14, 17, 20))
    voxels[(slice(None), *CORNERS.T[::-1])] = 1
    affine = np.eye(4)
    affine[:3] = np.column_stack([linear, [40, -70, 900]])
    volumes = VolumeSequence(voxels, affine)
    return Study.of(LandmarkSequence([volumes.to_world(CORNERS)] * 2), volumes)


def handedness(points):
    return np.sign(np.linalg.det(points[1:] - points[0]))


def under_landmarks(view):
    left, right, bottom, top = view.extent
    image, (x, y) = view.backdrops[0], view.points[0, :, :2].T
    rows, columns = (y - bottom) / (top - bottom), (x - left) / (right - left)
    return image[(rows * image.shape[0]).astype(int), (columns * image.shape[1]).astype(int)]


@given(seed=st.integers(0, 10**6), flip=st.sampled_from([1, -1]))
def test_on_any_grid_landmarks_lie_on_their_voxels_and_nothing_is_mirrored(seed, flip):
    study = marked_scan(Rotation.random(random_state=seed).as_matrix() * [0.5, 0.8, 2 * flip])
    views = landmark_projections(study)
    assert len(views) == 3
    for view in views:
        assert under_landmarks(view).all()
        assert handedness(view.points[0]) == handedness(study.landmarks.coords[0])


def test_the_front_view_has_the_patients_left_on_the_right_and_the_head_up():
    study = marked_scan(np.diag([-1.0, -1, 1]))
    front = landmark_projections(study)[0]
    left, _, head = study.landmarks.coords[0].T
    assert front.title == "From the front"
    np.testing.assert_allclose(np.diff(front.points[0, :, :2], axis=0).T, np.diff([left, head]))


def test_a_2d_scan_has_one_view_with_its_first_row_on_top():
    voxels = np.zeros((2, 1, 17, 20))
    voxels[:, 0, CORNERS[:, 1], CORNERS[:, 0]] = 1
    study = Study.of(LandmarkSequence([CORNERS[:, :2]] * 2), VolumeSequence(voxels, units="px"))
    (view,) = landmark_projections(study)
    assert under_landmarks(view).all()
    assert view.points[0, 0, 1] > view.points[0, 2, 1]


def test_landmarks_beside_the_scan_are_shown_without_it():
    study = marked_scan(np.eye(3))
    far = LandmarkSequence(study.landmarks.coords + 500)
    assert [view.backdrops for view in landmark_projections(replace(study, landmarks=far))] == [
        None
    ] * 3


@pytest.mark.parametrize("y_up", [False, True])
def test_flat_landmarks_stand_as_in_their_pictures(tmp_path, y_up):
    image = ExampleImage(tmp_path, np.diag([1, -1 if y_up else 1, 1]))
    (view,) = landmark_projections(
        Study.of(LandmarkSequence([CORNERS[:, :2]] * 2, images=[image] * 2))
    )
    assert (view.points[0, 2, 1] > view.points[0, 0, 1]) == y_up


def test_a_long_recording_is_thinned_out():
    view, *_ = landmark_projections(Study.of(LandmarkSequence([CORNERS] * 1000)))
    assert (len(view.examples), view.examples[-1]) == (MOST_FRAMES, 999)


def test_a_thin_oblique_stack_has_one_view_that_says_so():
    tilt = Rotation.from_euler("x", 30, degrees=True).as_matrix()
    (view,) = landmark_projections(marked_scan(tilt * [1, 1, 0.1]))
    assert view.title == "Obliquely from the feet"
