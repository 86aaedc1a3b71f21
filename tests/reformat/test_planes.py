from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from napari_shapemaps.errors import InputError
from napari_shapemaps.reformat import Plane, Rectangle, direction_letters, patient_plane, resample
from napari_shapemaps.volumes import VolumeSequence
from tests.drawn_grafts import SPOTS, centred_affine, spotted_scan

GRIDS = {
    "plain": np.eye(3),
    "feet first and mirrored": np.diag([-1, 1, -1.2]),
    "sagittal slices": np.array([[0, 0, 1], [1, 0, 0], [0, -1, 0]]),
    "oblique": Rotation.from_rotvec([25, -15, 40], degrees=True).as_matrix() * [0.9, 1, 1.2],
    "tilted gantry": np.array([[1, 0, 0], [0, 1, 0.3], [0, 0, 1]]),
}


def where(picture, spot):
    rows, columns = np.nonzero(np.abs(picture.values - SPOTS[spot][1]) < 1)
    return np.array([columns.mean(), rows.mean()]) + 0.5 + picture.region[:2]


@pytest.mark.parametrize("grid", GRIDS)
def test_planes_follow_the_radiological_convention_on_any_grid(grid):
    scan = spotted_scan(GRIDS[grid])
    expected = {
        "axial": {"left": (14, 0), "front": (0, -10)},
        "coronal": {"left": (14, 0), "head": (0, -18)},
        "sagittal": {"front": (-10, 0), "head": (0, -18)},
    }
    for name, spots in expected.items():
        picture = resample(scan, patient_plane(name, (0, 0, 0)), pixel=1, nearest=True)
        for spot, place in spots.items():
            assert where(picture, spot) == pytest.approx(place, abs=1)  # a voxel


def test_letters_name_the_edges():
    edges = {
        name: [direction_letters(axis) for axis in patient_plane(name, (0, 0, 0)).axes[:2]]
        for name in ("axial", "coronal", "sagittal")
    }
    assert edges == {"axial": ["L", "P"], "coronal": ["L", "I"], "sagittal": ["P", "I"]}
    assert direction_letters(np.array([-0.6, 0, 0.8])) == "SR"


def test_an_axial_plane_of_a_plain_scan_is_its_slice():
    voxels = np.random.default_rng(0).integers(-1000, 3000, (2, 5, 6, 7)).astype(np.int16)
    scan = VolumeSequence(voxels, np.diag([0.5, 0.5, 2, 1]))
    plane = patient_plane("axial", (0, 0, 6))
    assert np.array_equal(resample(scan, plane, phase=1).values, voxels[1, 3])
    assert plane.slice_step(scan) == 2
    slab = resample(scan, plane, phase=1, slab=4).values
    assert np.array_equal(slab, voxels[1, 2:].max(0))


@given(st.integers(0, 1000))
def test_any_plane_agrees_with_scipy_in_memory_and_on_disk(seed):
    rng, shape = np.random.default_rng(seed), (20, 18, 22)
    voxels = rng.integers(-1000, 3000, (2, *shape)).astype(np.int16)
    turns = Rotation.random(2, random_state=seed).as_matrix()
    scan = VolumeSequence(voxels, centred_affine(turns[0] * rng.uniform(0.5, 2, 3), shape))
    plane = Plane.of(rng.normal(size=3) * 3, *turns[1][:2])
    options = {"phase": 1, "region": Rectangle(-8, -6, 8, 6), "pixel": 1.0}
    values = resample(scan, plane, **options).values
    indices = scan.to_index(plane.to_world(np.arange(-7.5, 8), np.arange(-5.5, 6)))
    expected = map_coordinates(voxels[1], indices.T[::-1], float, order=1, mode="nearest").T
    inside = ((indices >= -0.5) & (indices < np.array(shape[::-1]) - 0.5)).all(-1)
    np.testing.assert_allclose(values, np.where(inside, expected, np.nan), atol=0.01)
    lazy = replace(scan, voxels=da.from_array(voxels, chunks=(1, 4, -1, -1)))
    for slab in (0, 5):
        pictures = [resample(each, plane, slab=slab, **options).values for each in (scan, lazy)]
        np.testing.assert_allclose(*pictures, atol=0.01)


def test_a_scan_on_disk_is_read_only_where_it_is_cut_and_only_once():
    reads = []

    def read(block, block_id):
        reads.append(block_id[:2])
        return block

    blank = da.zeros((3, 64, 16, 16), dtype=np.int16, chunks=(1, 8, -1, -1))
    scan = VolumeSequence(blank.map_blocks(read, meta=np.empty((0,) * 4, np.int16)))
    for z in (18, 19, 20, 18):
        resample(scan, patient_plane("axial", (0, 0, z)), phase=2)
    assert reads == [(2, 2)]
    assert np.isnan(resample(scan, patient_plane("axial", (0, 0, 99))).values).all()


@pytest.mark.parametrize("dtype", [">i2", "f2", bool])
def test_voxels_of_unusual_types(dtype):
    scan = VolumeSequence(np.ones((1, 3, 3, 3), dtype))
    assert resample(scan, patient_plane("coronal", (1, 1, 1))).value_at(1, -1) == 1


def test_requests_that_cannot_be_met_are_refused():
    scan, plane = spotted_scan(), patient_plane("axial", (0, 0, 0))
    with pytest.raises(InputError, match="too large"):
        resample(scan, plane, pixel=1e-4)
    with pytest.raises(InputError, match="above zero"):
        resample(scan, plane, pixel=0)
    with pytest.raises(InputError, match="axial, coronal, sagittal"):
        patient_plane("frontal", (0, 0, 0))
