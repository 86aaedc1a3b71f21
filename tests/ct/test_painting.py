import gc
import weakref
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_shapemaps.ct import density_volumes, label_volumes, painting
from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.samples.stent import stent_landmarks
from napari_shapemaps.volumes import VolumeSequence


def nearest_wire(phantom, phase, voxels):
    points = phantom.volumes.to_world(np.argwhere(voxels)[:, ::-1])
    distance, nearest = KDTree(phantom.wire.coords[phase]).query(points)
    return distance, phantom.wire.labels[nearest]


@pytest.mark.parametrize("count", [120, 451, 5000])
def test_the_wire_and_only_the_wire_takes_its_rings_label_in_every_phase(chest, count):
    landmarks = stent_landmarks(count=count, phases=3)
    painted = label_volumes(chest.volumes, landmarks, landmarks.labels)
    np.testing.assert_array_equal(painted.affine, chest.volumes.affine)
    for phase in range(3):
        labels, metal = painted.volume(phase), chest.volumes.volume(phase) > 1100
        assert (labels[metal] == nearest_wire(chest, phase, metal)[1]).mean() > 0.97
        assert np.quantile(nearest_wire(chest, phase, (labels > 0) & (labels < 9))[0], 0.99) < 1.5


def test_outliers_and_missing_landmarks_paint_nothing(rings):
    coords, truth = rings.landmarks.coords.copy(), rings.landmarks.labels
    coords[1] = np.nan
    painted = label_volumes(rings.volumes, LandmarkSequence(coords), np.where(truth == 1, 0, 300))
    labels = painted.volume(0)
    assert set(np.unique(labels)) == {0, 300}
    assert (nearest_wire(rings, 0, labels)[1] != 1).all()
    assert not painted.volume(1).any()


def test_density_lies_on_the_same_voxels(rings):
    labels = label_volumes(rings.volumes, rings.landmarks, rings.landmarks.labels)
    density = density_volumes(rings.volumes, rings.landmarks, rings.landmarks.labels / 4)
    np.testing.assert_array_equal(density.volume(3), labels.volume(3) / 4)


def test_work_is_done_on_demand_and_once_for_all_colourings(rings, monkeypatch):
    phases, flood = [], painting._flood_phase
    monkeypatch.setattr(painting, "_flood_phase", lambda *a: phases.append(a[1]) or flood(*a))
    volumes, landmarks = replace(rings.volumes), rings.landmarks
    first = label_volumes(volumes, landmarks, landmarks.labels)
    assert phases == []
    second = label_volumes(volumes, replace(landmarks), 2 * landmarks.labels)
    np.testing.assert_array_equal(2 * first.volume(2), second.volume(2))
    assert phases == [2]
    fewer = landmarks.select(landmarks.labels == 1)
    assert label_volumes(volumes, fewer, fewer.labels).volume(2).sum() < first.volume(2).sum() / 3


def test_a_closed_scan_is_not_kept_alive(rings):
    volumes = replace(rings.volumes, voxels=da.from_array(rings.volumes.voxels))
    label_volumes(volumes, rings.landmarks, rings.landmarks.labels).volume(0)
    alive = weakref.ref(volumes)
    del volumes
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("brightness", [200, -200])
def test_in_2d_paint_follows_each_line_past_a_nearer_landmark(brightness):
    image = np.zeros((40, 40))
    image[10, 5:30] = image[14, 5:30] = brightness
    landmarks = LandmarkSequence([[[6, 10], [28, 14]]])
    painted = label_volumes(VolumeSequence(image[None, None], units="px"), landmarks, [1, 2])
    image[10, 5:30], image[14, 5:30] = 1, 2
    np.testing.assert_array_equal(painted.volume(0)[0], image)


def test_mismatches_are_named(rings):
    with pytest.raises(InputError, match="labels must have the shape"):
        label_volumes(rings.volumes, rings.landmarks, [1, 2])
    with pytest.raises(InputError, match="2 values for 90"):
        density_volumes(rings.volumes, rings.landmarks, [1, 2])
    with pytest.raises(InputError, match="1 phases and the scan has 5"):
        label_volumes(rings.volumes, rings.landmarks.select(examples=0), rings.landmarks.labels)
