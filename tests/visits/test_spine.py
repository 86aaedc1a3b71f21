"""Finding the spine and registering on it. The devices are the true ones, so none is searched."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from napari_shapemaps import read_volumes
from napari_shapemaps.device import Branch, Device
from napari_shapemaps.progress import silent
from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_phantom, implant_device
from napari_shapemaps.vectors import moved
from napari_shapemaps.visits import Examination, NotComparable
from napari_shapemaps.visits.bone_scan import BoneScan
from napari_shapemaps.visits.registration import register_on_bone
from napari_shapemaps.visits.rigid import transform_of
from napari_shapemaps.visits.spine_finding import find_spine

PLAIN = Patient("tube", seed=5, rings=7)
VALVE = Patient("valve", seed=2)
SOFT = Scanner(1, (1.1, 1.1, 1.5), 0.7, margin=(30, 30), contrast=500)
TURNED = replace(SOFT, turn=(6, -5, 14), shift=(40, 10, -90), contrast=0, seed=1)
AORTAS = {
    "chest-arterial": [(188, 230, 200), (189, 225, 160), (191, 205, 120), (196, 187, 80)],
    "chest-calcified": [(156, 123, 150), (156, 131, 115), (154, 136, 80), (146, 137, 45)],
}
"""Model-labelled."""

phantom_of = cache(device_phantom)


def visit_of(phantom, volumes=None):
    truth = phantom.truth
    body = Branch("body", truth.centrelines["body"][0], truth.diameters["body"][0] / 2)
    device = Device(0, (truth.wire[0],), (0,), ("body",), (body,), (), np.zeros((0, 3)))
    return Examination(volumes or phantom.volumes, device, measures=None)


def in_front_of(phantom, y):
    volumes = phantom.volumes
    stop = [volumes.grid_size[0], round(volumes.to_index([0, y, 0])[1]), volumes.grid_size[2]]
    return visit_of(phantom, volumes.cropped([0, 0, 0], stop))


def registered(first, later, start=None):
    return register_on_bone(first, later, start, 0, silent)


def miss(first, later, pose):
    points = first.device.branches[0].centreline
    return np.abs(registered(first, later).to_later(points) - moved(pose, points)).max()


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_the_line_runs_through_the_vertebrae_and_is_cut_at_their_discs(seed):
    patient = replace(PLAIN, seed=seed, calcified=True)
    phantom = device_phantom(
        patient, Scanner.random(seed, phases=1, spacing=(1.1, 1.1, 1.2), blur=0.7)
    )
    spine = find_spine(BoneScan.around_device(visit_of(phantom)))
    assert spine.is_sure
    centres = phantom.truth.vertebrae[:, :3, 3]
    for below, above in zip(spine.discs[2:-3], spine.discs[3:-2], strict=True):
        middle = spine.line[(below + above) // 2]
        own = phantom.truth.vertebrae[np.linalg.norm(centres - middle, axis=1).argmin()]
        left, back, up = moved(np.linalg.inv(own), middle)
        assert abs(left) < 6 and -5 < back < 25 and abs(up) < 5
    assert len(spine.discs) >= 5


def test_screws_that_were_put_in_between_the_visits_do_not_matter():
    first, later = phantom_of(PLAIN, SOFT), phantom_of(replace(PLAIN, screws=True), TURNED)
    assert miss(visit_of(first), visit_of(later), later.truth.pose) < 0.2


def test_a_scan_that_ends_within_the_vertebrae_is_registered_on_them_and_not_the_sternum():
    first, later = phantom_of(VALVE, replace(SOFT, field="body")), phantom_of(VALVE, TURNED)
    cut = in_front_of(first, 4)
    assert find_spine(BoneScan.around_device(cut)).line[:, 1].min() > -25
    assert miss(cut, visit_of(later), later.truth.pose) < 1


def test_a_later_scan_that_ends_within_the_vertebrae_is_registered_and_corrected():
    first, later = phantom_of(PLAIN, TURNED), phantom_of(PLAIN, SOFT)
    visits, pose = (visit_of(first), in_front_of(later, 0)), first.truth.pose
    assert miss(*visits, np.linalg.inv(pose)) < 0.3
    centres = first.truth.vertebrae[:, :3, 3]
    for levels in (0, 1):
        registration = register_on_bone(*visits, pose, levels, silent)
        laid = registration.to_first(later.truth.vertebrae[8, :3, 3])
        assert np.linalg.norm(centres[8 + levels] - laid) < 5
        places = registration.references[["x_mm", "y_mm", "z_mm"]].to_numpy()
        assert np.linalg.norm(places[:, None] - centres, axis=2).min(1).max() < 20


def test_a_much_softer_kernel_does_not_make_the_vertebrae_unlike():
    first = phantom_of(PLAIN, replace(SOFT, spacing=(0.85, 0.85, 1.5), blur=0.45))
    soft = ndimage.gaussian_filter(first.volumes.voxels, 1.7, axes=(2, 3))
    visits = visit_of(first), visit_of(first, replace(first.volumes, voxels=soft))
    for pair in (visits, visits[::-1]):
        assert registered(*pair).references.correlation.min() > 0.9


def test_neither_the_sternum_nor_a_row_of_ribs_is_taken_for_the_spine():
    cut = in_front_of(phantom_of(VALVE, replace(SOFT, field="body")), -40)
    with pytest.raises(NotComparable, match="Neither scan shows a row of vertebrae"):
        registered(cut, cut)


def test_patients_are_not_called_different_unless_both_spines_were_found():
    cut = in_front_of(phantom_of(VALVE, replace(SOFT, field="body")), -40)
    whole = visit_of(phantom_of(VALVE, TURNED))
    for pair, name in (((cut, whole), "first"), ((whole, cut), "later")):
        with pytest.raises(NotComparable, match=f"not surely found in the {name} scan") as refusal:
            registered(*pair)
        assert "different patients" not in str(refusal.value)


def test_a_wrong_start_is_blamed_and_not_the_patient():
    first = visit_of(phantom_of(PLAIN, SOFT))
    with pytest.raises(NotComparable, match="Give another start"):
        registered(first, first, transform_of(np.r_[np.zeros(5), 30], np.zeros(3)))


def test_a_spine_whose_vertebrae_are_all_the_same_is_refused():
    phantom = phantom_of(PLAIN, SOFT)
    voxels = phantom.volumes.voxels
    repeated = voxels[:, 40 + np.arange(voxels.shape[1]) % 21]
    visit = visit_of(phantom, replace(phantom.volumes, voxels=repeated))
    with pytest.raises(NotComparable, match="too alike"):
        registered(visit, visit)


def test_a_bend_leaves_the_vertebra_beside_a_valve_in_place():
    first, bent = (phantom_of(VALVE, TURNED, FollowUp(bend=bend)) for bend in (0, 2))
    shifts = np.abs(bent.truth.vertebrae - first.truth.vertebrae).max((1, 2))
    beside = np.linalg.norm(first.truth.vertebrae[:, :3, 3] - first.truth.wire[0, 0], axis=1)
    assert shifts.min() < 1e-9
    assert abs(shifts.argmin() - beside.argmin()) <= 1


def real_visit(folder, name, pose, migration=0):
    host = read_volumes(folder / "real-ct" / f"{name}.nii.gz")
    host = host.cropped(*host.box_around(np.array(AORTAS[name]), 70))
    zyx = np.eye(4)[[2, 1, 0, 3]]
    pull = zyx @ np.linalg.inv(pose @ host.affine) @ host.affine @ zyx
    voxels = ndimage.affine_transform(host.volume(0), pull, order=1, cval=-1000, output="f4")
    voxels += np.random.default_rng(migration).normal(0, 20, voxels.shape)
    host, aorta = replace(host, voxels=voxels[None]), moved(pose, np.array(AORTAS[name]))
    return visit_of(implant_device(host, aorta, 10, replace(PLAIN, rings=5), FollowUp(migration)))


def test_real_patients_are_registered_and_told_apart(public_data):
    firsts = []
    for name, aorta in AORTAS.items():
        pose = transform_of(np.array([-0.1, 0.05, -0.2, 3, -4, 8]), np.mean(aorta, 0))
        firsts.append(real_visit(public_data, name, np.eye(4)))
        assert miss(firsts[-1], real_visit(public_data, name, pose, 6), pose) < 0.2
    with pytest.raises(NotComparable, match="different patients"):
        registered(*firsts)
