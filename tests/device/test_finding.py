from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import napari_shapemaps as sm
from napari_shapemaps.device import NoDevice, find_device
from napari_shapemaps.errors import Cancelled
from napari_shapemaps.samples import Patient, Scanner, device_phantom
from tests.device.cases import STILL, bifurcated, centres_of, found, share_within, tube


def assert_is_the_truth(device, truth):
    wire = truth.wire[device.phase]
    assert share_within(wire, device.points, 0.6) > 0.98
    assert share_within(device.points, wire, 0.6) > 0.98
    assert [ring.name for ring in device.rings] == list(truth.rings["name"])
    if device.rings:
        assert np.abs(centres_of(device) - truth.ring_centres[device.phase]).max() < 0.3
        diameters = [ring.diameter for ring in device.rings]
        assert np.abs(diameters - truth.ring_diameters[device.phase]).mean() < 0.08


@pytest.mark.parametrize(
    "choices",
    [
        {"pattern": "zigzag"},
        {"pattern": "saddle"},
        {"pattern": "hoop"},
        {"pattern": "helix"},
        {"pattern": "lattice"},
        {"pattern": "z-stent"},
        {"packing": "nested"},
        {"pattern": "helix", "packing": "nested"},
        {"pattern": "saddle", "packing": "touching"},
        {"ovality": 0.2, "thrombus": 2.0},
    ],
    ids=str,
)
def test_each_design_gives_its_wire_and_exactly_its_rings(choices):
    _, truth, device = found(tube(**choices))
    assert_is_the_truth(device, truth)


@pytest.mark.parametrize("seed", range(200, 208))
def test_random_designs_in_random_scanners(seed):
    patient = Patient.random(seed, design="tube", packing="apart", telescoped=False)
    _, truth, device = found(patient, Scanner.random(seed, phases=1, field="device"))
    assert_is_the_truth(device, truth)


def test_a_bifurcated_graft_has_its_named_branches_markers_and_no_other_metal():
    _, truth, device = bifurcated()
    assert_is_the_truth(device, truth)
    assert [(branch.name, branch.parent) for branch in device.branches] == [
        ("body", ""),
        ("left limb", "body"),
        ("right limb", "body"),
    ]
    for branch in device.branches:
        assert share_within(truth.centrelines[branch.name][0], branch.centreline, 1) > 0.95
    assert len(device.markers) == truth.markers.shape[1]
    assert share_within(device.markers, truth.markers[0], 1) == 1
    assert len(device.other_metal) == len(truth.other_metal)
    aside = np.concatenate([wire for piece in device.other_metal for wire in piece.wires])
    assert share_within(aside, np.concatenate(truth.other_metal), 1.5) > 0.95
    assert sum(piece.description.startswith("A loop") for piece in device.other_metal) == 2


def test_telescoped_rings_know_their_component():
    _, truth, device = found(tube(rings=5, telescoped=True))
    assert_is_the_truth(device, truth)
    assert [ring.component for ring in device.rings] == list(truth.rings["component"])


@pytest.mark.parametrize("seed", [300, 301])
def test_uneven_rings_are_found_in_two_layers(seed):
    patient = tube(pattern="z-stent", rings=4, telescoped=True, seed=seed)
    _, truth, device = found(patient, replace(STILL, spacing=(0.75, 0.75, 0.9), blur=0.55))
    distances = np.linalg.norm(truth.ring_centres[0, :, None] - centres_of(device), axis=-1)
    assert len(device.rings) == len(truth.rings)
    assert distances.min(1).max() < 0.5


def test_the_bright_lumen_does_not_shrink_a_thin_ring():
    errors = []
    for contrast in (0.0, 450.0):
        _, truth, device = found(tube(wire=(0.3, 0.3)), replace(STILL, contrast=contrast))
        errors.append(np.mean([ring.diameter for ring in device.rings] - truth.ring_diameters[0]))
    assert np.abs(errors).max() < 0.05


def test_neither_the_grid_nor_the_type_of_number_matters():
    volumes, _, device = found(tube())
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([0.2, -0.3, 0.4]).as_matrix()
    # The same voxels with x and z swapped, and y reversed.
    last = volumes.voxels.shape[2] - 1
    restored = np.array([[0, 0, 1, 0], [0, -1, 0, last], [1, 0, 0, 0], [0, 0, 0, 1]])
    voxels = volumes.voxels.transpose(0, 3, 2, 1)[:, :, ::-1].astype(np.float32)
    other = find_device(sm.VolumeSequence(voxels, turn @ volumes.affine @ restored))
    assert np.abs(centres_of(other) @ turn[:3, :3] - centres_of(device)).max() < 0.05
    assert other.rings[0].diameter == pytest.approx(device.rings[0].diameter, abs=0.03)


def test_a_device_that_the_scan_cuts_off_says_so():
    _, truth, device = found(tube(rings=4), replace(STILL, margin=(-6, 10)))
    assert any("edge of the scan" in note for note in device.notes)
    assert len(device.rings) == 3
    assert np.abs(centres_of(device) - truth.ring_centres[0, :3]).max() < 0.3


def test_a_box_limits_where_the_device_is_sought():
    volumes, truth, _ = bifurcated()
    body = truth.wire[0][truth.wire_branches == "body"]
    device = find_device(volumes, box=[body.min(0) - 2, body.max(0) + 2])
    assert [ring.name for ring in device.rings] == list(
        truth.rings.query("branch == 'body'")["name"]
    )


def test_the_phase_with_much_noise_is_passed_over():
    volumes = device_phantom(tube(), Scanner(phases=4, field="device", modulation=1)).volumes
    voxels = volumes.voxels.copy()
    voxels[2] += np.random.default_rng(0).normal(0, 150, voxels[2].shape).astype(np.int16)
    assert find_device(replace(volumes, voxels=voxels)).phase == 0


@pytest.mark.parametrize(("other_metal", "said"), [(False, "no metal"), (True, "no tube")])
def test_a_body_without_a_stent_says_so(other_metal, said):
    patient = tube(wire=(1e-3, 1e-3), markers=False, other_metal=other_metal)
    volumes = device_phantom(patient, Scanner(phases=1, spacing=(0.8, 0.8, 1.0))).volumes
    with pytest.raises(NoDevice, match=said):
        find_device(volumes)


@pytest.mark.parametrize(
    "volumes",
    [
        sm.VolumeSequence(np.zeros((2, 9, 9, 9))),
        sm.VolumeSequence(np.full((1, 9, 9, 9), np.nan)),
        sm.VolumeSequence(np.ones((2, 1, 9, 9))),
        sm.VolumeSequence(np.ones((2, 9, 9, 9)), modality="MR"),
        sm.VolumeSequence(np.random.default_rng(0).integers(0, 3000, (1, 40, 40, 40), np.uint16)),
    ],
    ids=["empty", "not numbers", "one slice", "MR", "noise"],
)
def test_what_is_no_ct_of_a_stent_has_no_device(volumes):
    with pytest.raises(NoDevice):
        find_device(volumes)


def test_progress_rises_and_can_cancel():
    volumes, reported = found(tube())[0], []
    find_device(volumes, progress=lambda done, step: reported.append(done))
    assert reported == sorted(reported)
    assert reported[-1] == 1

    def cancel(done, step):
        if done > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        find_device(volumes, progress=cancel)


def test_the_real_ct_has_a_body_and_two_limbs(public_data):
    volumes = sm.read_volumes(public_data / "stent-ct" / "stent.npz")
    device = find_device(volumes)
    assert [branch.name for branch in device.branches] == ["body", "left limb", "right limb"]
    # Model-labelled from the unrolled wall: four plain stents lie between these slices.
    plain = [ring for ring in device.rings if 118 < ring.centre[2] < 174]
    assert len(plain) == 4
    assert all(25 < ring.diameter < 28.5 and 11 < ring.height < 18 for ring in plain)
    # The next one goes around both limbs, and the left limb ends in three that lie alone.
    assert [ring.branch for ring in device.rings if 108 < ring.centre[2] < 115] == ["body"]
    assert sum(ring.branch == "left limb" and ring.centre[2] < 85 for ring in device.rings) == 3
    assert np.mean(device.point_rings == 0) < 0.25
    assert any("voxels" in note for note in device.notes)
