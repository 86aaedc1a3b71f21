from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.device import detect_landmarks
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples.stent import POINTS_PER_RING, stent_phantom
from napari_shapemaps.samples.thorax import SPINE
from napari_shapemaps.volumes import VolumeSequence


def from_wire(phantom, points, phase=0):
    return KDTree(phantom.wire.coords[phase]).query(points)


def test_landmarks_cover_the_wire_evenly_and_avoid_bone(chest):
    points = detect_landmarks(chest.volumes, phase=1)
    distance, nearest = from_wire(chest, points, 1)
    assert np.median(distance) < 0.2
    assert distance.max() < 1
    assert np.bincount(chest.wire.labels[nearest])[1:].min() > 30
    assert KDTree(points).query(chest.wire.coords[1])[0].max() < 4


@pytest.mark.parametrize("spacing", [(0.4, 0.4, 0.5), (0.8, 0.8, 2.0)])
def test_fine_and_thick_noisy_scans_need_no_setting(spacing):
    phantom = stent_phantom(2, phases=1, rings=2, spine=False, spacing=spacing, noise_hu=60)
    points = detect_landmarks(phantom.volumes)
    assert len(points) > 40
    assert (from_wire(phantom, points)[0] < 1).mean() > 0.97


@settings(max_examples=8)
@given(st.integers(1, 300))
def test_the_count_is_met(rings, count):
    assert len(np.unique(detect_landmarks(rings.volumes, count), axis=0)) == count


def test_bends_are_favoured(rings):
    wire = rings.wire.coords[0].reshape(3, POINTS_PER_RING, 3)
    chord = np.linalg.norm(np.roll(wire, 12, 1) - np.roll(wire, -12, 1), axis=-1).ravel()
    arc = np.linalg.norm(np.roll(wire, 1, 1) - wire, axis=-1).ravel()
    bent = chord < np.quantile(chord, 0.3)
    nearest = from_wire(rings, detect_landmarks(rings.volumes, 40))[1]
    assert bent[nearest].mean() > 2 * arc[bent].sum() / arc.sum()


def test_a_marker_gets_a_landmark_and_does_not_hide_the_wire(rings):
    marker = rings.wire.coords[0, 30]
    x, y, z = rings.volumes.to_index(marker).round().astype(int)
    voxels = rings.volumes.voxels[:1].copy()
    voxels[0, z : z + 2, y : y + 2, x : x + 2] = 20_000
    points = detect_landmarks(VolumeSequence(voxels, rings.volumes.affine), 40)
    assert np.linalg.norm(points - marker, axis=1).min() < 1.5
    assert np.bincount(rings.wire.labels[from_wire(rings, points)[1]])[1:].min() >= 10


def test_bone_landmarks_come_last_and_lie_on_the_spine(chest):
    points = detect_landmarks(chest.volumes, 100, bone=30)
    assert len(points) == 130
    assert from_wire(chest, points[:100])[0].max() < 1
    x, y, z = chest.volumes.to_index(points[100:]).round().astype(int).T
    assert chest.volumes.voxels[0, z, y, x].min() > 400
    assert np.abs(points[100:, 0] - SPINE[0]).max() < 28


def test_a_box_or_a_mask_limits_the_landmarks(rings):
    ring = rings.wire.coords[0, rings.wire.labels == 1]
    low, high = ring.min(0), ring.mean(0) + np.array([30, 30, 0])
    boxed = detect_landmarks(rings.volumes, 10, box=[high, low])
    assert len(boxed) == 10
    assert ((boxed >= low) & (boxed <= high)).all()

    mask = np.zeros(rings.volumes.voxels.shape[1:], bool)
    mask[:, 30:50] = True
    rows = rings.volumes.to_index(detect_landmarks(rings.volumes, mask=mask))[:, 1]
    assert 29.5 <= rows.min() < 33 < 46 < rows.max() <= 49.5


def test_a_given_threshold_is_used(rings):
    assert from_wire(rings, detect_landmarks(rings.volumes, threshold=1000))[0].max() < 1
    with pytest.raises(InputError, match="Lower the threshold"):
        detect_landmarks(rings.volumes, threshold=5000)


def test_the_faint_middle_of_the_real_stent_is_covered_like_its_ends(public_data):
    voxels = np.load(public_data / "stent-ct/stent.npz")["arr_0"]
    _, y, z = detect_landmarks(VolumeSequence(voxels[None])).T
    assert np.histogram(z, range(40, 221, 15))[0].min() >= 15
    assert y.max() < 95  # the spine lies behind this


@pytest.mark.parametrize("modality", ["MR", "CT", ""])
def test_an_image_without_metal_gets_landmarks_on_its_corners(modality):
    image = np.random.default_rng(0).normal(50, 1, (120, 120))
    image[30:80, 40:100] += 100
    points = detect_landmarks(VolumeSequence(image[None, None], modality=modality))
    corners = [[x, y, 0] for x in (40, 99) for y in (30, 79)]
    assert KDTree(corners).query(points)[0].max() < 6
    assert KDTree(points).query(corners)[0].max() < 3


@pytest.mark.parametrize("sign", [1, -1])
def test_bright_and_dark_spots_get_one_landmark_each(sign):
    spots = np.array([[x, y, z] for z in (12, 32) for y in (12, 32) for x in (12, 32)])
    image = np.zeros((45, 45, 45))
    image[tuple(spots.T)] = 5000 * sign
    image = ndimage.gaussian_filter(image, 1.5) + np.random.default_rng(0).normal(0, 2, image.shape)
    np.testing.assert_array_equal(
        detect_landmarks(VolumeSequence(image[None], modality="MR")), spots
    )


def test_wire_in_a_single_slice_is_found():
    y, x = np.indices((80, 80))
    circle = 2000 * np.exp(-((np.hypot(x - 40, y - 40) - 25) ** 2) / 2)
    points = detect_landmarks(VolumeSequence(circle[None, None], modality="CT"), 20)
    assert np.linalg.norm(points - [40, 40, 0], axis=1) == pytest.approx([25] * 20, abs=0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 0}, "at least 1"),
        ({"phase": 9}, "no phase 9"),
        ({"box": [[500, 0, 0], [600, 9, 9]]}, "holds no voxels"),
        ({"box": [1, 2, 3]}, "two opposite corners"),
        ({"mask": np.ones((2, 2, 2))}, "the scan's shape"),
        ({"bone": 10}, "No bone was found"),
    ],
)
def test_bad_settings_are_named(rings, options, message):
    with pytest.raises(InputError, match=message):
        detect_landmarks(rings.volumes, **options)


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (1, 1, 30, 30), (1, 20, 20, 20)])
def test_a_blank_scan_is_refused(shape):
    with pytest.raises(InputError, match="nothing to put landmarks on"):
        detect_landmarks(VolumeSequence(np.full(shape, 300)))


def test_bone_needs_a_ct(rings):
    with pytest.raises(InputError, match="only in CT"):
        detect_landmarks(replace(rings.volumes, modality="MR"), bone=5)
