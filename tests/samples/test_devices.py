from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import KDTree

from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_phantom, device_truth

BARE = Patient("tube", rings=2, markers=False, calcium=0)
ONCE = Scanner(phases=1, field="device")
CLEAN = replace(ONCE, noise_hu=0, window=0, streaks=0, contrast=0)


def hounsfield(volumes, phase, points):
    index = volumes.to_index(points)[:, ::-1].T
    return ndimage.map_coordinates(volumes.volume(phase).astype(float), index, order=3)


def in_patient(truth, points):
    return (points - truth.pose[:3, 3]) @ truth.pose[:3, :3]


def test_wire_is_as_bright_as_its_thickness_and_the_blur_make_it():
    patient = replace(BARE, pattern="hoop", wire=(0.4, 0.4))
    phantom = device_phantom(patient, replace(CLEAN, blur=0.6, turn=(9, -5, 20), shift=(7, 8, 9)))
    peak = 18_500 * np.pi * 0.2**2 / (2 * np.pi * 0.6**2)
    values = hounsfield(phantom.volumes, 0, phantom.truth.wire[0])
    assert values.mean() - 42 == pytest.approx(peak, rel=0.03)
    assert values.std() < 0.05 * peak


def test_the_image_of_the_wire_is_centred_on_the_truth_in_every_phase():
    phantom = device_phantom(replace(BARE, wire=(0.4, 0.4)), replace(CLEAN, phases=3))
    for phase, wire in enumerate(phantom.truth.wire):
        for step in 0.3 * np.eye(3):
            ahead, behind = (hounsfield(phantom.volumes, phase, wire + s * step) for s in (1, -1))
            assert abs(np.mean(ahead - behind)) < 0.01 * ahead.mean()


def test_only_moving_wire_has_motion_artefacts():
    def artefact(motion):
        """How much a phase depends on where the X-ray tube stood as it began."""
        scanners = (replace(CLEAN, phases=5, window=0.2, seed=seed) for seed in (0, 1))
        one, other = (device_phantom(replace(BARE, motion=motion), each) for each in scanners)
        return np.abs(one.volumes.voxels - other.volumes.voxels).max()

    assert artefact(1) > 3 * artefact(0)


def test_blood_has_the_contrast_and_the_noise_that_were_asked_for():
    phantom = device_phantom(BARE, Scanner(3, field="device", noise_hu=20, modulation=2, streaks=0))
    rng = np.random.default_rng(0)
    for phase, spread in enumerate([40, 40, 20]):
        inside = phantom.truth.centrelines["body"][phase, ::4, None] + rng.uniform(-4, 4, (200, 3))
        x, y, z = phantom.volumes.to_index(inside).round().astype(int).T
        values = phantom.volumes.volume(phase)[z, y, x]
        assert values.mean() == pytest.approx(342, abs=5)
        assert values.std() == pytest.approx(spread, rel=0.2)


def test_a_whole_body_lies_in_air_and_has_bone_where_the_truth_says():
    scanner = Scanner(1, (1.5, 1.5, 1.5), 0.9, field="body", turn=(3, 5, -8), noise_hu=5)
    phantom = device_phantom(Patient(other_metal=True), scanner, FollowUp(bend=2))
    assert phantom.volumes.volume(0)[:, 0, 0].max() < -950
    assert np.median(hounsfield(phantom.volumes, 0, phantom.truth.bone)) > 300
    assert np.median(hounsfield(phantom.volumes, 0, np.vstack(phantom.truth.other_metal))) > 800


def test_the_seeds_decide_the_voxels():
    first, again, other = (
        device_phantom(BARE, replace(ONCE, seed=seed)).volumes.voxels for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).mean() > 0.9


@settings(max_examples=12)
@given(st.integers(0, 10_000))
def test_each_ring_of_any_design_has_the_centre_and_diameter_of_its_wire(seed):
    truth = device_truth(Patient.random(seed, ovality=0), Scanner.random(seed, phases=2))
    assert truth.wire_rings.max() == len(truth.rings) == truth.rings.name.nunique()
    for index in range(len(truth.rings)):
        offsets = truth.wire[1, truth.wire_rings == index + 1] - truth.ring_centres[1, index]
        across = np.linalg.norm(np.cross(offsets, truth.ring_axes[1, index]), axis=1)
        assert 2 * across == pytest.approx(truth.ring_diameters[1, index], abs=0.02)


def test_the_abdominal_graft_is_named_by_the_patients_sides():
    truth = device_truth(Patient(crossed=True), ONCE)
    left, right = truth.centrelines["left limb"][0], truth.centrelines["right limb"][0]
    assert left[0, 0] < right[0, 0]
    assert left[-1, 0] > right[-1, 0]
    assert KDTree(left).query(right)[0].min() > truth.diameters["left limb"][0, 0]
    assert list(truth.rings.name[:2]) == ["body 1", "body 2"]
    assert (truth.ring_axes[..., 2] < 0).all()


@pytest.mark.parametrize("pattern", ["helix", "lattice"])
def test_helices_and_lattices_have_no_rings(pattern):
    truth = device_truth(Patient("tube", pattern=pattern), ONCE)
    assert truth.rings.empty
    assert not truth.wire_rings.any()


def test_neighbouring_rings_move_almost_alike():
    centres = device_truth(Patient("thoracic")).ring_centres
    paths = centres - centres.mean(0)
    assert np.abs(np.diff(paths, axis=1)).mean() < 0.35 * np.abs(paths).mean()


def test_a_later_visit_is_the_same_patient_with_the_change_asked_for():
    patient, posed = Patient(seed=4, motion=0), replace(ONCE, turn=(4, -3, 9), shift=(10, 20, 30))
    first = device_truth(patient, ONCE)
    later = device_truth(patient, posed, FollowUp(migration=4, widening=1.5, extension=True))
    kept = np.flatnonzero(later.rings.serial <= len(first.rings))
    assert len(kept) == len(first.rings) < len(later.rings)
    moved = in_patient(later, later.ring_centres[0, kept]) - first.ring_centres[0]
    assert (moved * first.ring_axes[0]).sum(1) == pytest.approx(4, abs=0.05)
    wider = later.ring_diameters[0, kept] - first.ring_diameters[0]
    assert 1 < wider[0] < 1.5
    assert wider[-1] == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(
        np.linalg.inv(later.pose) @ later.vertebrae, first.vertebrae, atol=1e-9
    )


def test_landmarks_are_labelled_by_ring_and_then_by_spine():
    landmarks = device_truth(BARE, Scanner(4)).landmarks(40, bone=6)
    assert landmarks.coords.shape == (4, 46, 3)
    assert np.bincount(landmarks.labels).tolist() == [0, 20, 20, 6]


def test_an_unknown_design_is_refused_by_name():
    with pytest.raises(InputError, match=r"abdominal, thoracic, tube, .*, not 'aorta'"):
        Patient("aorta")
