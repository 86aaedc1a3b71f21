from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_shapemaps.ct.tracking import track_landmarks
from napari_shapemaps.samples import Patient, Scanner, device_phantom


@pytest.fixture(scope="module")
def spine():
    """Two or three vertebrae without noise, and points on their rims."""
    scanner = Scanner(1, (0.8, 0.8, 0.8), 0.55, noise_hu=0)
    phantom = device_phantom(Patient("tube", rings=3), scanner)
    front = int(phantom.volumes.to_index([0, -22, 0])[1])
    volumes = phantom.volumes.cropped((0, front, 0), (999, front + 60, 999))
    inner = np.abs(volumes.to_index(phantom.truth.bone)[:, 2] / volumes.voxels.shape[1] - 0.5) < 0.4
    return volumes, phantom.truth.bone[inner][::13]


def tracking_errors(spine, pull, noise_hu=50):
    """Of a scan whose second and third phases show at `x` what the first has at `x + pull(x)`."""
    volumes, points = spine
    places = volumes.to_world(np.moveaxis(np.indices(volumes.volume(0).shape)[::-1], 0, -1))
    sources = np.moveaxis(volumes.to_index(places + pull(places))[..., ::-1], -1, 0)
    moved = ndimage.map_coordinates(volumes.volume(0), sources, order=2, mode="nearest")
    noise = np.random.default_rng(0).normal(0, 2 * noise_hu, (3, *moved.shape))
    voxels = ndimage.gaussian_filter(noise, (0, 0.5, 0.5, 0.5))
    voxels += [volumes.volume(0), moved, moved]
    found = track_landmarks(replace(volumes, voxels=voxels, phases=()), points)
    return np.linalg.norm(found.coords + pull(found.coords) - points, axis=-1)[1:], found


def test_still_bone_stays_still_in_heavy_noise(spine):
    errors, found = tracking_errors(spine, np.zeros_like)
    assert errors.max() < 0.06
    assert 0.4 < errors.mean() / found.noise_floor < 2.5


def test_bone_that_turns_and_shifts_is_followed_as_one_body(spine):
    turn = Rotation.from_rotvec([1, -0.5, 2], degrees=True).as_matrix() - np.eye(3)
    errors, found = tracking_errors(spine, lambda at: at @ turn + [1.2, -0.7, 0.9])
    assert errors.mean() < 0.08
    distances = np.linalg.norm(found.coords[:, :, None] - found.coords[:, None], axis=-1)
    assert np.ptp(distances, axis=0).max() < 1e-6


def test_what_looks_like_bone_but_bends_is_not_made_rigid(spine):
    errors, _ = tracking_errors(spine, lambda at: 0.8 * np.sin(at / 12), noise_hu=15)
    assert errors.mean() < 0.15


def test_hoops_side_by_side_are_not_taken_for_a_plate_of_bone():
    patient = Patient("tube", pattern="hoop", packing="nested", wire=(0.6, 0.5), motion=0.3)
    phantom = device_phantom(patient, Scanner(4, blur=0.55, window=0, field="device"))
    truth = phantom.truth.landmarks(40).coords
    found = track_landmarks(phantom.volumes, truth[0]).coords
    swell, true_swell = (np.ptp(np.linalg.norm(c.std(1), axis=-1)) for c in (found, truth))
    assert swell == pytest.approx(true_swell, rel=0.3)
