from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_shapemaps.device import find_device, measure_device
from napari_shapemaps.errors import Cancelled, InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.samples import FollowUp
from napari_shapemaps.visits import Examination, NotComparable, measure_change
from napari_shapemaps.volumes import VolumeSequence
from tests.visits.cases import (
    ELSEWHERE,
    ROUTINE,
    SLID,
    TUBE,
    assert_true_within_errors,
    compared,
    misregistration,
    moved,
    scanned,
    true_transform,
)


def rigid(turn, shift):
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = Rotation.from_rotvec(turn, True).as_matrix(), shift
    return transform


def examined(volumes):
    device = find_device(volumes)
    return Examination(volumes, device, measure_device(volumes, device))


@pytest.mark.parametrize(
    "scanner",
    [
        ELSEWHERE,
        replace(ELSEWHERE, turn=(-14, 12, 75), contrast=0, noise_hu=45),
        replace(ELSEWHERE, spacing=(0.8, 0.8, 2), blur=0.65, contrast=450),
    ],
    ids=["routine", "on its side without contrast", "thick slices"],
)
def test_the_spine_gives_the_pose(first, scanner):
    later = scanned(TUBE, scanner, SLID)
    change = compared(first, later)
    assert misregistration(change, first, later).max() < 0.2
    assert change.registration.references.residual_mm.max() < 0.3


def test_a_slide_of_one_vertebra_is_not_taken_for_none(first):
    pitch = np.linalg.norm(np.diff(first.truth.vertebrae[8:11, :3, 3], axis=0), axis=1).mean()
    later = scanned(TUBE, ELSEWHERE, FollowUp(migration=round(pitch)))
    assert compared(first, later).rings.migration_mm.to_numpy() == pytest.approx(pitch, abs=2)


def test_the_order_of_the_axes_in_a_file_does_not_matter(first, later):
    volumes = later.visit.volumes
    affine = volumes.affine[:, [2, 1, 0, 3]] * [-1, 1, 1, 1]
    affine[:3, 3] = volumes.to_world([0, 0, volumes.voxels.shape[1] - 1])
    stored = replace(volumes, voxels=volumes.voxels[:, ::-1].transpose(0, 3, 2, 1), affine=affine)
    change = measure_change(first.visit, replace(later.visit, volumes=stored))
    assert misregistration(change, first, later).max() < 0.2


def test_a_bent_spine_widens_the_intervals_most_far_from_the_top(first, later):
    bent = scanned(TUBE, ELSEWHERE, replace(SLID, bend=2))
    change, straight = compared(first, bent), compared(first, later)
    assert_true_within_errors(change, first, bent)
    errors = change.rings.displacement_ap_error_mm
    assert errors.iloc[-1] > 1.5 * max(errors[0], straight.rings.displacement_ap_error_mm.max())
    assert np.diff(change.registration.references.turn_deg[-2:]) == pytest.approx(2, abs=0.2)
    assert any("spine bends" in note for note in change.notes)


def test_real_vertebrae_are_found_again_on_another_grid(public_data):
    voxels = np.load(public_data / "stent-ct" / "stent.npz")["arr_0"].astype(np.float32)
    first = VolumeSequence(voxels[None], np.diag([0.8, 0.8, 0.8, 1]))
    pose, affine = rigid((3, -2, 6), (6, -2, 9)), np.diag([0.75, 0.75, 0.9, 1])
    zyx = np.eye(4)[[2, 1, 0, 3]]
    pull = zyx @ np.linalg.inv(pose @ first.affine) @ affine @ zyx
    again = ndimage.affine_transform(voxels, pull, output_shape=(235, 140, 140), order=1)
    again += np.random.default_rng(0).normal(0, 25, again.shape)
    change = measure_change(examined(first), examined(VolumeSequence(again[None], affine)))
    points = change.profile[["x_mm", "y_mm", "z_mm"]].to_numpy()
    assert np.abs(change.registration.to_later(points) - moved(pose, points)).max() < 0.2
    assert len(change.registration.references) >= 5
    assert abs(change.profile.migration_mm.median()) < 0.5
    # Most of the body's wire is on no ring, which must not cost it the rings that it has.
    body = change.rings[change.rings.branch == "body"]
    assert len(body) >= 3 and (body.migration_mm.abs() < body.migration_error_mm).all()


def test_another_patient_is_refused(first):
    with pytest.raises(NotComparable, match="different patients"):
        compared(first, scanned(replace(TUBE, seed=4), ELSEWHERE))


def test_landmarks_overrule_another_spine_with_a_note(first):
    stranger = scanned(replace(TUBE, seed=4), ELSEWHERE)
    volumes, back = stranger.visit.volumes, np.linalg.inv(stranger.truth.pose)
    other = replace(first.visit, volumes=replace(volumes, affine=back @ volumes.affine))
    change = measure_change(first.visit, other, reference=[30 * np.eye(3)] * 2)
    assert change.notes[0].startswith("Check the patient")


def test_too_little_bone_is_refused(first):
    without = scanned(TUBE, replace(ROUTINE, field="device"))
    with pytest.raises(NotComparable, match="too little bone"):
        compared(first, without)
    with pytest.raises(NotComparable, match="too little bone"):
        compared(without, first)


def test_different_stretches_of_one_spine_are_refused(first):
    volumes = first.visit.volumes
    size = np.array(volumes.voxels.shape[:0:-1])
    middle = size[2] // 2
    halves = volumes.cropped([0, 0, 0], [*size[:2], middle]), volumes.cropped([0, 0, middle], size)
    with pytest.raises(NotComparable, match=r"little bone|different parts"):
        measure_change(*(replace(first.visit, volumes=half) for half in halves))


def test_a_scan_without_a_voxel_size_is_refused(first):
    bare = replace(first.visit, volumes=replace(first.visit.volumes, units="px"))
    with pytest.raises(NotComparable, match="no voxel size"):
        measure_change(first.visit, bare)


@settings(max_examples=4)
@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6))
def test_a_rough_start_is_refined(first, later, nudge):
    centre = rigid((0, 0, 0), first.truth.ring_centres[0, 0])
    start = (
        centre @ rigid(nudge[:3], nudge[3:]) @ np.linalg.inv(centre) @ true_transform(first, later)
    )
    change = compared(first, later, start=start)
    assert misregistration(change, first, later).max() < 0.2
    assert change.corrections == ("Fitted the bone from a given start",)


def test_a_level_shift_moves_one_vertebra_and_is_flagged(first, later):
    change = compared(first, later, level_shift=1)
    laid = change.registration.to_first(later.truth.vertebrae[9, :3, 3])
    assert np.linalg.norm(first.truth.vertebrae[:, :3, 3] - laid, axis=1).argmin() == 10
    assert "not alike" in change.notes[0]
    assert change.corrections == ("Laid the later scan 1 level towards the head",)


@pytest.mark.parametrize("miss", [3, 30])
def test_a_given_transform_is_kept_and_its_miss_becomes_its_error(first, later, miss):
    wrong = rigid((0, 0, 0), (0, 0, miss)) @ true_transform(first, later)
    change = compared(first, later, registration=wrong)
    assert change.registration.transform == pytest.approx(wrong)
    assert change.registration.references.residual_mm.to_numpy() == pytest.approx(miss, abs=0.2)
    assert_true_within_errors(change, first, later)


def test_a_given_transform_needs_no_bone(first):
    change = compared(
        first, scanned(TUBE, replace(ROUTINE, field="device")), registration=np.eye(4)
    )
    assert change.rings.displacement_mm.max() < 0.1
    assert change.rings.migration_error_mm.min() > 1.96


def test_the_intervals_hold_the_error_of_placing_landmarks(first, later):
    rng, back, held = np.random.default_rng(0), true_transform(first, later), []
    places = np.array([[-20, -30, 10], [25, -30, 5], [0, -55, 25], [0, 0, -60]])
    exact = compared(first, later, registration=back).rings.displacement_lr_mm
    volumes = later.visit.volumes
    boneless = replace(later.visit, volumes=replace(volumes, voxels=0 * volumes.voxels))
    for _ in range(12):
        marks = np.array([places, moved(np.linalg.inv(back), places)]) + rng.normal(
            0, 1.5, (2, 4, 3)
        )
        rings = measure_change(first.visit, boneless, reference=marks).rings
        held.append(abs(rings.displacement_lr_mm - exact) <= rings.displacement_lr_error_mm)
    assert np.mean(held) >= 0.85


def test_two_named_landmarks_fix_the_shift_and_bone_the_turn(first, later):
    names, renals = ("left renal", "right renal"), np.array([[15.0, -38, 8], [-8, -38, 9]])
    # The artery itself has come down by 5 mm against the spine.
    lower = moved(later.truth.pose, renals - [0, 0, 5])
    visits = [
        replace(each.visit, landmarks=LandmarkSequence(places[None], names))
        for each, places in ((first, renals), (later, lower))
    ]
    change = measure_change(*visits, reference=names)
    assert change.rings.migration_mm.to_numpy() == pytest.approx(SLID.migration - 5, abs=0.3)
    assert change.registration.references.name.tolist() == [*names]
    with pytest.raises(InputError, match="first visit has no landmark named 'coeliac'"):
        measure_change(*visits, reference="coeliac")


def test_landmarks_that_are_mixed_up_are_refused(first, later):
    places = np.array([[-20, -30, 10], [25, -30, 5], [0, -55, 25], [0, 0, -60]])
    with pytest.raises(NotComparable, match="do not fit together"):
        compared(first, later, reference=[places, places[[3, 1, 2, 0]]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"registration": 2 * np.eye(4)}, "only turns and shifts"),
        ({"start": np.diag([-1, 1, 1, 1])}, "only turns and shifts"),
        ({"start": np.eye(3)}, "4x4"),
        ({"start": np.eye(4), "registration": np.eye(4)}, "in one way"),
        ({"level_shift": 0.5}, "whole number"),
        ({"level_shift": 9}, "little bone"),
        ({"reference": np.zeros((3, 3))}, r"shape \(2, landmark, 3\)"),
        ({"reference": []}, r"shape \(2, landmark, 3\)"),
        ({"reference": np.full((2, 3, 3), np.nan)}, "needs a position"),
        ({"reference": np.zeros((2, 3, 3)), "reference_names": ["a", "b"]}, "2 names for 3"),
    ],
)
def test_a_bad_correction_names_its_fault(first, later, options, message):
    with pytest.raises(InputError, match=message):
        compared(first, later, **options)


def test_progress_rises_to_the_end_and_can_cancel(first, later):
    shares = []
    compared(first, later, progress=lambda done, step: shares.append(done))
    assert shares == sorted(shares) and shares[-1] == 1

    def cancel(done, step):
        raise Cancelled

    with pytest.raises(Cancelled):
        compared(first, later, progress=cancel)
