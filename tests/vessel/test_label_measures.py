from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import napari_shapemaps as sm
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import Label

GRID = sm.VolumeSequence(np.zeros((1, 60, 90, 90), np.int16), np.diag([1.0, 1.0, 1.5, 1.0]))
PLACES = GRID.to_world(np.indices(GRID.grid_size).T) - 44.3


def labels_of(*masks):
    volumes = replace(GRID, voxels=np.array(masks, np.uint8), phases=())
    return sm.LabelVolume(volumes, {1: Label("sac", "#ff0000")})


@settings(max_examples=6)
@given(st.tuples(*[st.floats(-1.5, 1.5)] * 3))
def test_an_oval_cylinder_is_measured_across_its_own_axis_however_it_lies(turn):
    x, y, z = np.moveaxis(PLACES @ Rotation.from_rotvec(turn).as_matrix(), -1, 0)
    inside = (np.hypot(x / 12, y / 8) < 1) & (np.abs(z) < 35)
    measures = sm.measure_labels(GRID, labels_of(inside))
    row, middle = measures.labels.iloc[0], measures.profile.iloc[len(measures.profile) // 2]
    assert (
        abs(row.volume_ml - np.pi * 12 * 8 * 70 / 1000) < row.volume_error_ml < 0.06 * row.volume_ml
    )
    assert abs(row.length_mm - 70) < row.length_error_mm
    assert abs(row.diameter_mm - 24) < row.diameter_error_mm < 1.2
    assert abs(middle.smallest_diameter_mm - 16) < middle.smallest_diameter_error_mm
    assert abs(middle.area_mm2 - np.pi * 96) < middle.area_error_mm2


def test_sections_follow_an_arch():
    x, y, z = np.moveaxis(PLACES, -1, 0)
    row = sm.measure_labels(GRID, labels_of((np.hypot(np.hypot(x, z) - 30, y) < 8) & (z > 0)))
    assert row.labels.length_mm[0] == pytest.approx(30 * np.pi, abs=4)
    assert row.labels.diameter_mm[0] == pytest.approx(16, abs=1)


def test_each_phase_has_its_own_volume_and_mean_value():
    radius = np.linalg.norm(PLACES, axis=-1)
    noise = np.random.default_rng(0).normal(0, 20, (2, *radius.shape))
    scan = replace(GRID, voxels=noise + np.array([40, 90])[:, None, None, None], phases=())
    table = sm.measure_labels(scan, labels_of(radius < 15, radius < 20)).labels
    assert list(table.name) == ["sac", "sac"]
    assert (abs(table.mean_hu - [40, 90]) < table.mean_error_hu).all()
    assert (
        abs(table.volume_ml - 4 / 3 * np.pi * np.array([1.5, 2]) ** 3) < table.volume_error_ml
    ).all()
    assert (abs(table.diameter_mm - [30, 40]) < table.diameter_error_mm).all()
    assert len(sm.measure_labels(scan, labels_of(radius < 15)).labels) == 2


def test_a_single_voxel_is_measured_and_no_voxel_is_refused():
    mask = np.zeros(PLACES.shape[:3], bool)
    with pytest.raises(InputError, match="empty"):
        sm.measure_labels(GRID, labels_of(mask))
    mask[0, 0, 0] = True
    assert sm.measure_labels(GRID, labels_of(mask)).labels.volume_ml[0] == pytest.approx(0.0015)
