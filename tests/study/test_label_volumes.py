from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_shapemaps.errors import InputError
from napari_shapemaps.io import write_labels
from napari_shapemaps.label_volume import Label, LabelVolume
from napari_shapemaps.study import Study, annotation, combined, mask_on, read_study
from napari_shapemaps.volumes import VolumeSequence

LEGEND = {7: Label("neck", "#ff0000")}


@pytest.fixture
def neck(rings_study):
    """A coarse box around the first ring."""
    ring = rings_study.landmarks.coords[0, rings_study.landmarks.labels == 1]
    affine = np.diag([*(np.ptp(ring, axis=0) + 1) / 2, 1])
    affine[:3, 3] = ring.min(0) - 0.5 + np.diag(affine)[:3] / 2
    return LabelVolume(VolumeSequence(np.full((1, 2, 2, 2), 7, np.uint8), affine), LEGEND)


@given(arrays(np.uint16, array_shapes(min_dims=4, max_dims=4), elements=st.sampled_from([0, 7])))
def test_labels_are_kept_in_the_study(tmp_path_factory, voxels):
    path = tmp_path_factory.mktemp("labels") / "a.shapemap"
    labels = LabelVolume(VolumeSequence(voxels, np.diag([2.0, 3, -4, 1])), LEGEND)
    Study().with_label_volume(labels).save(path)
    (again,) = Study.load(path).label_volumes
    np.testing.assert_array_equal(np.asarray(again.volumes.voxels), voxels, strict=True)
    np.testing.assert_array_equal(again.volumes.affine, labels.volumes.affine)
    assert again.legend == LEGEND


def test_a_label_file_joins_the_open_study_and_leaves_with_its_scan(rings_study, neck, tmp_path):
    write_labels(neck, tmp_path / "neck.seg.nrrd")
    opened = read_study([tmp_path / "neck.seg.nrrd"])
    study = combined(rings_study, opened)
    assert study.segmentation is rings_study.segmentation
    assert study.label_volumes[0].legend == LEGEND
    assert len(combined(opened, Study.of(volumes=study.volumes)).label_volumes) == 1
    assert len(combined(study, Study.of(study.landmarks)).label_volumes) == 1
    next_patient = replace(study.volumes, voxels=study.volumes.voxels + 1)
    assert combined(study, Study.of(volumes=next_patient)).label_volumes == ()
    assert study.with_volumes(next_patient).label_volumes == ()


def test_labels_of_another_scan_are_refused(rings_study, neck):
    affine = neck.volumes.affine + np.eye(4, k=3) * 900
    far = Study().with_label_volume(replace(neck, volumes=replace(neck.volumes, affine=affine)))
    with pytest.raises(InputError, match="outside the scan"):
        combined(rings_study, far)


def test_labels_name_landmarks_and_serve_as_reference_and_mask(rings_study, neck):
    study = rings_study.with_label_volume(neck)
    points = study.landmarks.coords[0]
    ring = points[study.landmarks.labels == 1]
    inside = ((points > ring.min(0) - 0.5) & (points < ring.max(0) + 0.5)).all(1)
    named = annotation.reference_from_labels(annotation.name_from_labels(study, 0), 0)
    assert [name.startswith("neck ") for name in named.landmarks.names] == inside.tolist()
    assert named.landmarks.labels.tolist() == (7 * inside).tolist()
    assert named.segmentation is study.segmentation
    x, y, z = study.volumes.to_index(points).round().astype(int).T
    assert (mask_on(study.volumes, neck)[z, y, x] == inside).mean() > 0.95
