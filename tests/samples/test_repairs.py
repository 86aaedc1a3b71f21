"""Side branches, valve frames, other metal, calcified walls, stair steps and real hosts."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from napari_shapemaps import VolumeSequence
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import (
    FollowUp,
    Patient,
    Scanner,
    device_phantom,
    device_truth,
    implant_device,
)
from napari_shapemaps.vectors import angle_between, frame_of, harmonics, unit
from tests.samples.test_devices import BARE, CLEAN, ONCE, hounsfield

SIDES = ["side branch A", "side branch B", "side branch C"]
COARSE = replace(CLEAN, spacing=(0.9, 0.9, 1), blur=0.6)
HOOPS = replace(BARE, pattern="hoop", rings=6, wire=(0.4, 0.4))


def leaving(truth, name):
    """Each station's place along the parent, its distance from that wall, and its angle to it."""
    line, parent = truth.centrelines[name][0], truth.centrelines[truth.parents[name]][0]
    distance, nearest = KDTree(parent).query(line)
    own, parents = (unit(np.gradient(each, axis=0)) for each in (line, parent))
    clear = distance - truth.diameters[truth.parents[name]][0, nearest] / 2
    return nearest, clear, angle_between(own, parents[nearest])


@settings(max_examples=6)
@given(st.integers(0, 10_000))
def test_bridging_stents_pass_through_holes_in_the_body(seed):
    truth = device_truth(Patient.random(seed, design="fenestrated", ovality=0), ONCE)
    assert truth.roles == {
        "body": "body",
        "left limb": "limb",
        "right limb": "limb",
        **dict.fromkeys(SIDES, "side branch"),
    }
    assert [truth.parents[name] for name in truth.roles] == ["", *["body"] * 5]
    assert not truth.wire_rings[np.isin(truth.wire_branches, SIDES)].any()
    body = KDTree(truth.wire[0, truth.wire_branches == "body"])
    for name in SIDES:
        _, clear, angle = leaving(truth, name)
        assert clear[0] == pytest.approx(-3, abs=0.6)
        assert angle[0] == pytest.approx(90, abs=10)
        assert body.query(truth.centrelines[name][0])[0].min() > truth.diameters[name].max() / 2
    assert np.all(np.diff([leaving(truth, name)[0][0] for name in SIDES]) > 0)
    front, right, left = (np.diff(truth.centrelines[name][0, [0, -1]], axis=0)[0] for name in SIDES)
    assert max(front[1], right[0], -left[0]) < -12


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.sampled_from(["branched", "iliac branch"]))
def test_stents_in_cuffs_start_beside_their_parent_and_turn_away(seed, design):
    truth = device_truth(Patient.random(seed, design=design, ovality=0), ONCE)
    names = [name for name, role in truth.roles.items() if role == "side branch"]
    assert names == (SIDES if design == "branched" else SIDES[:1])
    for name in names:
        assert truth.roles[truth.parents[name]] == ("body" if design == "branched" else "limb")
        _, clear, angle = leaving(truth, name)
        radius = truth.diameters[name].mean() / 2
        assert clear[4:28] == pytest.approx(radius + 0.5, abs=0.7)
        assert np.median(angle[:28]) < 12
        assert clear[-1] > radius + 7
        others = KDTree(truth.wire[0, truth.wire_branches != name])
        assert others.query(truth.centrelines[name][0])[0].min() > radius - 0.7


def test_a_bridging_stent_shows_its_wire_around_blood():
    phantom = device_phantom(Patient("branched", calcium=0), replace(COARSE, contrast=300))
    for name in SIDES:
        wire = phantom.truth.wire[0, phantom.truth.wire_branches == name]
        inside = hounsfield(phantom.volumes, 0, phantom.truth.centrelines[name][0])
        assert np.median(inside) == pytest.approx(342, abs=30)
        assert np.median(hounsfield(phantom.volumes, 0, wire)) > 700


def test_an_extension_leaves_the_bridging_stents_as_they_were():
    first, later = (
        device_truth(Patient("fenestrated"), ONCE, FollowUp(extension=extended))
        for extended in (False, True)
    )
    np.testing.assert_array_equal(later.wire[:, : first.wire.shape[1]], first.wire)
    assert set(later.wire_branches[first.wire.shape[1] :]) == {"right limb"}


def test_a_valve_frame_is_a_short_flared_lattice_that_points_up():
    truth = device_truth(Patient("valve"), ONCE)
    line, diameters = truth.centrelines["body"][0], truth.diameters["body"][0]
    assert truth.rings.empty
    assert 30 < line[-1, 2] - line[0, 2] < 48
    assert diameters[-1] > diameters[0] > 1.1 * diameters.min()


def test_coils_and_screws_are_other_metal_clear_of_the_device():
    phantom = device_phantom(replace(BARE, coils=True, screws=True), replace(COARSE, field="spine"))
    truth = phantom.truth
    assert sorted(truth.other_metal_kinds) == ["coil"] * 2 + ["rod"] * 2 + ["screw"] * 4
    for kind, line in zip(truth.other_metal_kinds, truth.other_metal, strict=True):
        assert np.median(hounsfield(phantom.volumes, 0, line)) > 2500
        assert KDTree(truth.wire[0]).query(line)[0].min() > 3
        if kind == "screw":
            assert np.linalg.norm(truth.vertebrae[:, :3, 3] - line[-1], axis=1).min() < 12


@pytest.mark.parametrize(("calcified", "low", "high"), [(False, 0, 0), (True, 0.7, 0.97)])
def test_a_calcified_wall_carries_on_beyond_the_graft(calcified, low, high):
    patient = replace(BARE, calcified=calcified)
    phantom = device_phantom(patient, replace(COARSE, margin=(30, 10)))
    further = device_truth(patient, ONCE, FollowUp(migration=25))
    line, radius = further.centrelines["body"][0, -40:], further.diameters["body"][0, -1] / 2
    around = harmonics(np.linspace(0, 6.2, 60), 1)[:, 1:] @ frame_of(unit(line[-1] - line[0]))[:2]
    wall = line[:, None] + (radius + 1.5) * around
    assert low <= (hounsfield(phantom.volumes, 0, wall.reshape(-1, 3)) > 250).mean() <= high


def test_slabs_move_the_wire_in_steps_and_leave_the_truth_alone():
    even = replace(CLEAN, phases=2)
    stepped = replace(even, slab=12, beat_spread=(0, 0.15))
    plain, phantom = (device_phantom(replace(HOOPS, rings=12), each) for each in (even, stepped))
    np.testing.assert_array_equal(phantom.truth.wire, plain.truth.wire)

    def offsets(phase, points):
        """By least squares, from the slope of the plain image across the wire."""
        points = (points[:, None] + 0.45 * np.r_[np.eye(3), -np.eye(3)]).reshape(-1, 3)
        slopes = [
            hounsfield(plain.volumes, phase, points - step)
            - hounsfield(plain.volumes, phase, points + step)
            for step in 0.05 * np.eye(3)
        ]
        change = np.subtract(*(hounsfield(s.volumes, phase, points) for s in (phantom, plain)))
        return np.linalg.lstsq(np.transpose(slopes) / 0.1, change)[0]

    wire = plain.truth.wire
    slabs = (wire[0, :, 2] - plain.volumes.affine[2, 3]) // 12
    found = np.array(
        [[offsets(phase, wire[phase, slabs == slab]) for slab in range(1, 5)] for phase in (0, 1)]
    )
    np.testing.assert_allclose(found[0], found[1], atol=0.03)
    assert 0.07 < found[0].std(0).mean() < 0.25


def test_beats_of_another_strength_change_only_what_moves():
    def change(motion):
        scanners = (replace(COARSE, phases=4, slab=slab, beat_spread=(0.3, 0)) for slab in (0, 9))
        one, other = (device_phantom(replace(BARE, motion=motion), each) for each in scanners)
        return np.abs(one.volumes.voxels - other.volumes.voxels).max()

    assert change(0) <= 1 < 100 < change(1)


def tilted_host():
    """Mirrored and turned, with a ramp that the implant must leave alone."""
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec([0.2, -0.1, 0.5]).as_matrix() * [-0.7, 0.6, 0.8]
    affine[:3, 3] = 100, -50, 700
    host = VolumeSequence(np.zeros((1, 90, 90, 110), np.int16) + np.arange(110), affine)
    return host, host.to_world(np.array([(40, 45, 85), (42, 44, 45), (40, 46, 5)]))


def test_an_implanted_device_lies_on_the_centreline_and_is_added_to_the_host():
    host, centreline = tilted_host()
    patient = replace(HOOPS, motion=0)
    first, later = (
        implant_device(host, centreline, 9, patient, FollowUp(slid), blur=0.6) for slid in (0, 5)
    )
    wire = first.truth.wire[0]
    added = hounsfield(first.volumes, 0, wire) - hounsfield(host, 0, wire)
    unhardened = 18_500 * 0.2**2 / (2 * 0.6**2)
    assert 0.8 * unhardened < added.mean() < unhardened
    np.testing.assert_array_equal(first.volumes.voxels[..., -20:], host.voxels[..., -20:])
    assert first.truth.ring_diameters == pytest.approx(18)
    tops = [each.truth.ring_centres[0, 0] for each in (first, later)]
    assert np.linalg.norm(tops - centreline[0], axis=1) == pytest.approx([10, 15], abs=0.1)
    assert "synthetic" in first.volumes.notes[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"patient": Patient("tube", rings=9)}, "centreline of 64 mm"),
        ({"patient": Patient()}, 'Only a "tube"'),
        ({"follow_up": FollowUp(bend=1)}, "cannot be bent"),
        ({"centreline": [(0, 0, 0), (0, 0, 90)]}, "outside the scan"),
        ({"centreline": [(0, 0, 0), (0, 0, 0)]}, "repeats a point"),
        ({"centreline": [1, 2, 3]}, "two or more points"),
        ({"radii": [9, 9]}, "one radius"),
    ],
)
def test_what_cannot_be_implanted_is_refused(changes, message):
    host, centreline = tilted_host()
    with pytest.raises(InputError, match=message):
        implant_device(host, **{"centreline": centreline, "radii": 9, "patient": BARE} | changes)


def test_a_negative_slab_is_refused():
    with pytest.raises(InputError, match="slab"):
        Scanner(slab=-1)
