import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.errors import InputError
from napari_shapemaps.samples.stent import stent_landmarks, stent_phantom


@pytest.fixture(scope="module")
def phantom():
    return stent_phantom(noise=0)


def hounsfield(volumes, phase, points):
    index = volumes.to_index(points)[:, ::-1].T
    return ndimage.map_coordinates(volumes.volume(phase), index, order=1)


def test_the_phantom_is_like_the_papers_case(phantom):
    assert phantom.landmarks.coords.shape == (8, 451, 3)
    assert set(phantom.landmarks.labels) == set(range(1, 10))
    assert phantom.volumes.phases[:2] == ("0%", "12.5%")
    assert phantom.volumes.modality == "CT"


def test_landmarks_lie_on_metal_and_on_bone_in_every_phase(phantom):
    on_wire = phantom.landmarks.labels < 9
    for phase, points in enumerate(phantom.landmarks.coords):
        values = hounsfield(phantom.volumes, phase, points)
        assert values[on_wire].min() > 1300
        assert 400 < np.median(values[~on_wire]) < 1000


def test_the_aorta_descends_in_front_and_to_the_left_of_a_still_spine(phantom):
    coords, labels = phantom.landmarks.coords, phantom.landmarks.labels
    left, back, _ = coords[0, labels == 8].mean(0) - coords[0, labels == 9].mean(0)
    assert left > 0 > back
    assert np.ptp(coords[:, labels == 9], axis=0).max() == 0


def test_some_rings_touch(phantom):
    wire, ring = phantom.wire.coords[0], phantom.wire.labels
    gaps = [KDTree(wire[ring == i]).query(wire[ring == i + 1])[0].min() for i in range(1, 8)]
    assert min(gaps) < 1.5 < max(gaps)


def test_the_seed_decides_the_phantom_and_its_landmarks():
    small = {"phases": 2, "rings": 1, "spine": False}
    first, again, other = (stent_phantom(seed, **small) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.volumes.voxels, again.volumes.voxels)
    np.testing.assert_array_equal(first.landmarks.coords, stent_landmarks(1, **small).coords)
    assert not np.allclose(first.landmarks.coords, other.landmarks.coords)


@given(st.integers(9, 30_000))
def test_any_count_is_shared_evenly_among_the_segments(count):
    sizes = np.bincount(stent_landmarks(count=count, phases=2).labels)[1:]
    assert sizes.sum() == count
    assert len(sizes) == 9
    assert np.ptp(sizes) <= 1


def test_noise_is_per_axis():
    scatter = stent_landmarks(noise=0.3).coords - stent_landmarks(noise=0).coords
    assert scatter.std() == pytest.approx(0.3, rel=0.03)


def test_too_few_landmarks_are_refused():
    with pytest.raises(InputError, match="at least 9 landmarks"):
        stent_landmarks(count=5)
