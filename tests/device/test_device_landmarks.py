from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_shapemaps.device import NoDevice, detect_landmarks, leave_out, measure_device
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import Scanner, device_phantom
from tests.device.cases import bifurcated, found, share_within, tube


def test_landmarks_cover_the_whole_graft_and_know_their_ring():
    volumes, truth, device = bifurcated()
    points = detect_landmarks(volumes, device=device)
    distances, nearest = KDTree(truth.wire[0]).query(points)
    assert distances.max() < 0.8
    assert share_within(truth.wire[0], points, 5) > 0.995
    assert np.array_equal(device.ring_of(points), truth.wire_rings[nearest])


@pytest.mark.parametrize("phase", [0, 1, 5])
def test_landmarks_are_on_the_wire_of_the_phase_asked_for(phase):
    volumes, truth, _ = found(tube(), Scanner(phases=6, field="device"))
    assert share_within(detect_landmarks(volumes, 60, phase=phase), truth.wire[phase], 0.5) > 0.95


def test_measures_say_where_the_wire_is_if_they_are_the_devices_own():
    volumes, truth, device = found(tube(), Scanner(phases=6, field="device"))
    measures = measure_device(volumes, device)
    points = detect_landmarks(volumes, 60, phase=1, device=device, measures=measures)
    assert share_within(points, measures.points[1], 1e-6) == 1
    assert share_within(points, truth.wire[1], 0.5) > 0.95
    with pytest.raises(InputError, match="not of this device"):
        detect_landmarks(volumes, device=leave_out(device, device.points[0]), measures=measures)


def test_bone_landmarks_avoid_bright_blood():
    volumes, truth, device = found(tube(), Scanner(phases=1, contrast=480.0, noise_hu=50.0))
    on_bone = detect_landmarks(volumes, 30, bone=20, device=device)[30:]
    assert share_within(on_bone, truth.centrelines["body"][0], 14) == 0
    assert on_bone[:, 1].min() > truth.bone[:, 1].min() - 2


def test_tissue_is_followed_only_on_request():
    patient = tube(wire=(1e-3, 1e-3), markers=False)
    volumes = device_phantom(patient, Scanner(phases=1, field="device")).volumes
    for scan in (volumes, replace(volumes, modality="")):
        with pytest.raises(NoDevice, match="No stent"):
            detect_landmarks(scan)
    assert len(detect_landmarks(volumes, 10, tissue=True)) == 10


def test_a_mask_chooses_between_two_stents():
    volumes, _, _ = found(tube())
    width, voxels = volumes.voxels.shape[-1], np.asarray(volumes.voxels)
    both = replace(volumes, voxels=np.concatenate([voxels, voxels[..., ::-1]], axis=-1))
    on_right = np.broadcast_to(np.arange(2 * width) >= width, both.voxels.shape[1:])
    for side, mask in enumerate((~on_right, on_right)):
        points = detect_landmarks(both, 20, mask=mask)
        assert (both.to_index(points)[:, 0] // width).tolist() == [side] * 20
