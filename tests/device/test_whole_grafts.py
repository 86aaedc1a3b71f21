"""Whole repairs in everyday protocols, beside bone, calcium and other metal."""

import re
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.rescans import VESSELS, Protocol, graft_for, rescanned
from napari_shapemaps import VolumeSequence, read_volumes
from napari_shapemaps.device import NoDevice, add_branch, find_device, measure_device
from napari_shapemaps.device.detect import finding
from napari_shapemaps.samples import Patient, Scanner, device_phantom, implant_device
from napari_shapemaps.study import Study
from tests.device.cases import branched_repair, centres_of, found, share_within, tube

ROUTINE = Scanner(phases=1, spacing=(0.8, 0.8, 1.25), blur=0.6, noise_hu=12, margin=(20, 20))


def assert_is_whole(device, truth):
    assert {b.name: (b.parent, b.role) for b in device.branches} == {
        name: (truth.parents[name], truth.roles[name]) for name in truth.parents
    }
    for branch in device.branches:
        true_line = truth.centrelines[branch.name][0]
        assert share_within(true_line[10:-10], branch.centreline, 1.5) > 0.95
        assert share_within(branch.centreline, true_line, 6) == 1
    assert [ring.name for ring in device.rings] == list(truth.rings["name"])
    if device.rings:
        assert np.abs(centres_of(device) - truth.ring_centres[0]).max() < 1
    assert share_within(device.points, truth.wire[0], 1.2) > 0.95


@pytest.mark.parametrize("design", ["fenestrated", "branched", "iliac branch", "valve"])
def test_each_branch_hangs_on_its_parent_and_no_mesh_gets_a_ring(design):
    _, truth, device = found(Patient(design, seed=3), ROUTINE)
    assert_is_whole(device, truth)
    for branch in device.branches[1:]:
        parent = next(each for each in device.branches if each.name == branch.parent)
        leaves = parent.centreline[parent.tube.station_at(branch.attachment)]
        assert np.linalg.norm(leaves - branch.centreline[0]) < 1.6 * parent.radii.max()


@pytest.mark.parametrize(
    "scanner",
    [replace(ROUTINE, contrast=550), replace(ROUTINE, spacing=(0.8, 0.8, 2.0))],
    ids=["bright contrast", "2 mm slices"],
)
def test_thin_limbs_keep_their_rings_and_true_diameters(scanner):
    volumes, truth, device = found(Patient(seed=2, wire=(0.45, 0.32)), scanner)
    assert_is_whole(device, truth)
    rings = measure_device(volumes, device).rings
    errors = np.abs(rings["diameter_mm"] - truth.ring_diameters[0])
    assert errors.mean() < 0.12
    assert (errors < rings["diameter_error_mm"]).mean() >= 0.9


def test_a_branch_without_resolved_struts_has_its_profile_and_a_note():
    volumes, truth, device = found(
        Patient("fenestrated", seed=3), replace(ROUTINE, spacing=(0.8, 0.8, 2.0), blur=0.7)
    )
    assert any("not resolved" in note and "side branch" in note for note in device.notes)
    profile = measure_device(volumes, device).profile.groupby("branch")["diameter_mm"].median()
    for name in (name for name, role in truth.roles.items() if role == "side branch"):
        assert profile[name] == pytest.approx(np.median(truth.diameters[name]), abs=0.7)


@pytest.mark.parametrize(
    "case",
    [(7104, 0.8, 3), (7123, 0.8, 2), (7138, 0.8, 2.5)],
    ids=["level bridging stent", "merged struts", "merged struts and no clear lap"],
)
def test_thick_slices_cost_no_branch(case):
    _, truth, device = found(*branched_repair(*case))
    assert sorted(branch.role for branch in device.branches) == sorted(truth.roles.values())
    lines = np.concatenate([branch.centreline for branch in device.branches])
    for name, true_line in truth.centrelines.items():
        least = 0.5 if truth.roles[name] == "side branch" else 0.9  # a narrow one may end early
        assert share_within(true_line[0, 10:-10], lines, 2.5) > least
    assert not any("left out" in note for note in device.notes)


def test_limbs_too_faint_to_be_sure_of_are_named_in_a_note():
    _, _, device = found(*branched_repair(7184, 0.6, 3))
    assert [branch.name for branch in device.branches] == ["body"]
    assert re.search(r"left out: \d+ mm long and 1[1-5] mm wide near the body", device.notes[0])


def test_a_limb_stays_in_the_note_until_it_is_pointed_at(tmp_path):
    volumes, _, device = found(*branched_repair(7184, 0.6, 3))
    Study.of(volumes=volumes).with_device(device).save(tmp_path / "faint.shapemap")
    device = Study.load(tmp_path / "faint.shapemap").device
    device = replace(device, notes=(*device.notes, "The crop cuts it."))
    named = [device.notes[0].count("near the")]
    for wall in device.doubtful_walls:
        device = add_branch(volumes, device, wall.centreline[len(wall.centreline) // 2])
        named.append(" ".join(device.notes).count("near the"))
    assert named == [2, 1, 0]
    widths = {it.name: 2 * np.median(it.radii) for it in device.branches}
    assert widths == pytest.approx({"body": 25, "left limb": 13, "right limb": 13}, abs=1)
    assert device.notes[-1] == "The crop cuts it."
    assert len(set(device.notes)) == len(device.notes)


def test_coils_and_screws_are_other_metal():
    _, truth, device = found(tube(rings=4, coils=True, screws=True), ROUTINE)
    assert_is_whole(device, truth)
    kinds = {piece.description.partition(",")[0] for piece in device.other_metal}
    assert {kind.split()[0] for kind in kinds} == {"Screws", "Coils"}
    listed = np.concatenate([line for piece in device.other_metal for line in piece.wires])
    assert share_within(np.concatenate(truth.other_metal), listed, 5) > 0.9


def test_a_calcified_vessel_is_no_stent_and_makes_none_longer():
    _, truth, device = found(tube(rings=4, calcified=True, wire=(0.55, 0.5)), ROUTINE)
    assert_is_whole(device, truth)
    bare = tube(rings=4, calcified=True, wire=(1e-3, 1e-3), markers=False)
    with pytest.raises(NoDevice):
        find_device(device_phantom(bare, ROUTINE).volumes)


def test_a_lone_wall_without_struts_is_no_device_until_it_is_pointed_at():
    phantom = device_phantom(*branched_repair(9095, 0.86, 2.5))
    with pytest.raises(NoDevice, match=r"bright wall without clear struts.*point at it"):
        find_device(phantom.volumes)
    axis = phantom.truth.centrelines["body"][0]
    (body,) = add_branch(phantom.volumes, None, axis[len(axis) // 2]).branches
    assert share_within(axis[10:-10], body.centreline, 1.5) > 0.9


def test_a_narrow_mesh_in_a_real_neck_is_a_stent_by_itself(public_data):
    host, (patient, start) = (
        read_volumes(public_data / "real-ct/neck.nii.gz"),
        graft_for("neck", 9239),
    )
    mesh = replace(patient, pattern="lattice", wire=(0.5, 0.35))
    phantom = rescanned(host, "neck", Protocol.random(9239), mesh, start, mirrored=True)[0]
    (body,) = find_device(phantom.volumes).branches
    assert share_within(phantom.truth.centrelines["body"][0], body.centreline, 1.5) > 0.9


def test_a_failure_on_another_tube_does_not_cost_the_device(monkeypatch):
    volumes, truth, _ = found(tube())
    judge, tubes = finding.Stent.along, finding.TubeSearch.new_tubes
    bad = finding.Tube.through(np.array([[0.0, 0, 0], [0, 0, 9]]), np.ones(2))

    def failing(scan, candidate):
        if candidate is bad:
            raise np.linalg.LinAlgError
        return judge(scan, candidate)

    monkeypatch.setattr(finding.Stent, "along", failing)
    monkeypatch.setattr(finding.TubeSearch, "new_tubes", lambda *given: [*tubes(*given), bad])
    assert_is_whole(find_device(volumes), truth)


@pytest.mark.parametrize("name", ["chest-sharp", "chest-calcified", "chest-arterial"])
def test_a_real_chest_has_a_device_only_once_one_is_implanted(public_data, name):
    host = read_volumes(public_data / "real-ct" / f"{name}.nii.gz")
    host = VolumeSequence(host.volume(0)[None], host.affine, modality="CT")
    with pytest.raises(NoDevice):
        find_device(host)
    radius, course = VESSELS[name]
    phantom = implant_device(host, course, radius, tube(rings=5, calcium=0))
    device = find_device(phantom.volumes)
    assert_is_whole(device, phantom.truth)
    assert not any("stent" in piece.description for piece in device.other_metal)
