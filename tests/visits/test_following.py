from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import napari_shapemaps as sm
from napari_shapemaps.device import flip_direction, leave_out, measure_device
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import FollowUp, Patient
from napari_shapemaps.visits import Examination, NotComparable, measure_change
from tests.visits.cases import (
    ELSEWHERE,
    ROUTINE,
    SLID,
    TUBE,
    assert_true_within_errors,
    compared,
    scanned,
    true_change,
    true_transform,
)


@pytest.fixture(scope="module")
def registration(first, later):
    return compared(first, later).registration


def with_device(scan, device):
    measures = measure_device(scan.visit.volumes, device)
    return replace(scan, visit=replace(scan.visit, device=device, measures=measures))


def without_ring(scan, ring):
    device = scan.visit.device
    return with_device(scan, leave_out(device, device.wires_of(ring)[0][0]))


def statuses(change):
    return [*change.unmatched[["ring", "later_ring", "status"]].itertuples(index=False, name=None)]


@pytest.mark.parametrize("pattern", ["zigzag", "saddle", "hoop"])
def test_a_slide_of_more_than_one_ring_is_followed(pattern):
    patient = replace(TUBE, pattern=pattern, rings=10 if pattern == "hoop" else 6)
    first, later = scanned(patient), scanned(patient, ELSEWHERE, SLID)
    change = compared(first, later)
    true = true_change(change, first, later)
    assert len(change.rings) == patient.rings and change.unmatched.empty
    assert abs(change.rings.migration_mm - true["migration_mm"]).mean() < 0.1
    assert abs(change.rings.diameter_change_mm - true["diameter_change_mm"]).mean() < 0.1
    assert (change.rings.threshold_mm == 10).all()
    assert_true_within_errors(change, first, later)


@pytest.mark.parametrize("pattern", ["helix", "lattice"])
def test_a_device_without_rings_is_followed_along_its_profile(pattern):
    patient = replace(TUBE, pattern=pattern, rings=8)
    change = compared(scanned(patient), scanned(patient, ELSEWHERE, SLID))
    profile = change.profile
    assert change.rings.empty and np.ptp(profile.position_mm) > 40
    assert profile.migration_mm.to_numpy() == pytest.approx(SLID.migration, abs=0.3)
    widening = SLID.widening * (1 - profile.position_mm / 50).clip(0)
    assert abs(profile.diameter_change_mm - widening).median() < 0.1
    assert change.branches.migration_mm[0] == pytest.approx(SLID.migration, abs=0.2)
    assert not change.branches.length_change_exceeds_error[0]


def test_an_extension_is_added_and_leaves_the_older_rings_paired():
    patient = replace(TUBE, pattern="saddle")
    first, later = scanned(patient), scanned(patient, ELSEWHERE, FollowUp(-9, extension=True))
    change = compared(first, later)
    assert_true_within_errors(change, first, later)
    assert len(change.rings) == 6 and set(change.unmatched.status) == {"added"}
    rings = later.truth.rings
    assert set(later.true_rings(change.unmatched.later_ring)) == set(
        rings.index[rings.component == 2]
    )
    growth = len(later.truth.diameters["body"][0]) - len(first.truth.diameters["body"][0])
    assert change.branches.added_mm[0] == pytest.approx(growth / 2, abs=1.5)
    assert change.branches.length_change_mm[0] == pytest.approx(0, abs=0.3)
    assert change.overlaps.later_overlap_mm[0] == pytest.approx(20, abs=1.5)


def test_rings_beyond_either_field_of_view_are_cut_off():
    first = scanned(TUBE, replace(ROUTINE, margin=(25, -6)))
    later = scanned(TUBE, replace(ELSEWHERE, margin=(-16, 30), turn=(0, 0, 12)), FollowUp(4))
    change = compared(first, later)
    assert_true_within_errors(change, first, later)
    assert first.true_rings(change.rings.ring).tolist() == [1, 2, 3]
    assert change.unmatched.status.tolist() == ["cut off", "cut off", "cut off before"]


@pytest.mark.parametrize("ring", [1, 3, 6])
def test_a_ring_that_is_not_found_again_is_hidden(first, later, registration, ring):
    later = without_ring(later, ring)
    change = compared(first, later, registration=registration)
    assert_true_within_errors(change, first, later)
    assert statuses(change) == [(ring, 0, "hidden")]


def test_a_ring_that_only_the_first_scan_missed_is_not_called_added(first, later, registration):
    change = compared(without_ring(first, 3), later, registration=registration)
    assert statuses(change) == [(0, 3, "hidden before")]


@pytest.mark.parametrize("ring", [1, 6])
def test_an_end_ring_that_the_first_scan_missed_is_no_extension(first, later, registration, ring):
    change = compared(without_ring(first, ring), later, registration=registration)
    assert statuses(change) == [(0, ring, "hidden before")]
    assert change.branches.added_mm[0] == 0 and "extension" not in change.summary


def test_rings_whose_wire_is_not_there_later_are_gone():
    patient = replace(TUBE, pattern="saddle")
    first, later = scanned(patient, ELSEWHERE, FollowUp(-9, extension=True)), scanned(patient)
    change = compared(first, later, registration=true_transform(first, later))
    assert len(change.rings) == 6 and "gone" in set(change.unmatched.status)
    assert set(change.unmatched.status) <= {"gone", "cut off"}


def test_the_real_ct_has_not_changed_on_another_grid(public_data):
    volumes = sm.read_volumes(public_data / "stent-ct" / "stent.npz")
    voxels, steps = np.asarray(volumes.voxels[0]), np.array([0.9, 0.9, 1.1])
    visits = []
    for image, spacing in (
        (voxels, np.ones(3)),
        (ndimage.affine_transform(voxels, steps[::-1], output=np.float32), steps),
    ):
        scan = sm.VolumeSequence(image[None], np.diag([*spacing, 1]), units="mm")
        device = sm.find_device(scan)
        visits.append(Examination(scan, device, measure_device(scan, device)))
    change = measure_change(*visits, registration=np.eye(4))
    assert len(change.rings) >= 10 and not change.branches.added_mm.any()
    assert set(change.unmatched.status) <= {"hidden", "hidden before"}
    assert change.summary.endswith("No change beyond the error.")


def test_a_later_device_that_runs_the_other_way_changes_nothing(first, later, registration):
    flipped = with_device(later, flip_direction(later.visit.device))
    usual, change = (compared(first, each, registration=registration) for each in (later, flipped))
    assert change.rings.later_ring.tolist() == [6, 5, 4, 3, 2, 1]
    for name in ("migration_mm", "tilt_deg"):
        assert change.rings[name].to_numpy() == pytest.approx(usual.rings[name], abs=0.05)


def test_the_limbs_of_a_bifurcated_graft_are_told_apart_in_any_pose():
    patient = Patient(seed=4, telescoped=True, crossed=True)
    first = scanned(patient, replace(ROUTINE, margin=(10, 10)))
    later = scanned(patient, replace(ELSEWHERE, margin=(10, 10), turn=(0, 0, 170)), FollowUp(11, 1))
    change = compared(first, later)
    assert len(change.rings) == len(first.truth.rings)
    assert_true_within_errors(change, first, later)
    assert change.overlaps.outer_branch.tolist()[:2] == ["body", "body"]
    assert len(change.overlaps) == 3 and not change.overlaps.overlap_change_exceeds_error.any()


@pytest.mark.parametrize("pattern", ["saddle", "lattice"])
def test_another_device_in_the_same_patient_is_refused(first, pattern):
    patient = replace(TUBE, pattern=pattern, rings=8 if pattern == "lattice" else 6)
    with pytest.raises(NotComparable, match="not the one in the first"):
        compared(first, scanned(patient, ELSEWHERE, SLID))


def test_the_user_can_shift_the_matching(first, later, registration):
    change = compared(first, later, registration=registration, ring_shifts=[("body", -1)])
    assert change.rings[["ring", "later_ring"]].values.tolist() == [[n + 1, n] for n in range(1, 6)]
    assert change.registration is registration
    assert change.corrections == ("Shifted the matching of the body by -1",)


def test_the_other_rings_follow_a_pair_that_the_user_sets(first, later, registration):
    change = compared(first, later, registration=registration, pairs=[(3, 4)])
    assert (change.rings.later_ring == change.rings.ring + 1).all() and len(change.rings) == 5
    change = compared(first, later, registration=registration, pairs=[(3, 0)])
    assert statuses(change) == [(3, 0, "unpaired"), (0, 3, "unpaired")]


def test_a_device_that_repeats_itself_to_both_edges_gets_wide_intervals():
    patient = replace(TUBE, pattern="lattice", rings=16, markers=False)
    first = scanned(patient, replace(ROUTINE, margin=(-10, -10), field="device"))
    later = scanned(patient, replace(ROUTINE, margin=(-14, -6), field="device"), FollowUp(7))
    change = compared(first, later, registration=true_transform(first, later))
    assert (abs(change.profile.migration_mm - 7) < change.profile.migration_error_mm).all()
    assert any("repeats itself" in note for note in change.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": [(7, 1)]}, "first visit has no ring 7"),
        ({"pairs": [(1, 7)]}, "later visit has no ring 7"),
        ({"pairs": [(1, 2), (3, 2)]}, "only one ring"),
        ({"pairs": [(ring, 0) for ring in range(1, 7)]}, "no ring of the body"),
        ({"ring_shifts": [("body", 9)]}, "no ring of the body"),
        ({"ring_shifts": [("left limb", 1)]}, "no branch 'left limb'"),
    ],
)
def test_a_bad_pairing_names_its_fault(first, later, registration, options, message):
    with pytest.raises(InputError, match=message):
        compared(first, later, registration=registration, **options)
