"""Repairs by hand, against the truth of synthetic scans."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from napari_shapemaps import device as devices
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import Scanner
from tests.device.cases import bifurcated, centres_of, found, share_within, tube
from tests.drawn_grafts import forked_device, scan_of, straight_branch

FORKED = forked_device()


def crowns(truth, ring, angle=0.0, miss=0.5):
    """A peak and a valley on one side of a true ring, as roughly as a person clicks."""
    wire = truth.wire[0, truth.wire_rings == ring]
    offsets = wire - truth.ring_centres[0, ring - 1]
    side = np.flatnonzero(offsets[:, :2] @ (np.cos(angle), np.sin(angle)) > 0)
    heights = offsets[side] @ truth.ring_axes[0, ring - 1]
    errors = np.random.default_rng(ring).normal(0, miss, (2, 3))
    return wire[side[[heights.argmin(), heights.argmax()]]] + errors


def without_ring(device, number):
    return devices.leave_out(device, device.rings[number - 1].centre)


def identities(device):
    return [ring.identity for ring in device.rings]


@pytest.mark.parametrize(
    "patient",
    [
        tube(rings=4),
        tube(pattern="hoop"),
        tube(pattern="saddle"),
        tube(rings=4, packing="touching", seed=5),
    ],
    ids=lambda patient: f"{patient.pattern} {patient.packing}",
)
def test_two_clicks_give_the_true_ring(patient):
    volumes, truth, device = found(patient)
    drawn = devices.draw_ring(volumes, device, crowns(truth, 2, angle=1))
    ring, wire = drawn.rings[drawn.wire_rings[-1] - 1], truth.wire[0, truth.wire_rings == 2]
    assert share_within(wire, drawn.wires[-1], 0.8) > 0.97
    assert share_within(drawn.wires[-1], wire, 0.8) > 0.97
    assert ring.diameter == pytest.approx(truth.ring_diameters[0, 1], abs=0.15)
    assert ring.centre == pytest.approx(truth.ring_centres[0, 1], abs=0.2)
    loose = drawn.points[drawn.point_rings == 0]
    assert not len(loose) or share_within(loose, wire, 0.5) < 0.02  # the wire is there only once


@pytest.mark.parametrize("number", [1, 2, 4])
def test_a_missed_ring_is_drawn_and_the_profile_agrees_with_it(number):
    volumes, truth, device = found(tube(rings=4))
    drawn = devices.draw_ring(volumes, without_ring(device, number), crowns(truth, number))
    assert centres_of(drawn) == pytest.approx(centres_of(device), abs=0.1)
    assert drawn.corrections[-1] == f"Drew body {number}"
    measures, before = (devices.measure_device(volumes, each) for each in (drawn, device))
    rings, profile = measures.rings, measures.profile
    at_rings = np.interp(rings["position_mm"], profile["position_mm"], profile["diameter_mm"])
    assert at_rings == pytest.approx(rings["diameter_mm"], abs=0.15)
    assert measures.branches["length_mm"][0] == pytest.approx(
        before.branches["length_mm"][0], abs=1
    )


def test_a_redrawn_ring_keeps_its_identity_and_name_and_no_identity_returns():
    volumes, truth, device = found(tube(rings=4))
    redrawn = devices.draw_ring(volumes, devices.rename_ring(device, 2, "seal"), crowns(truth, 2))
    assert (identities(redrawn), redrawn.rings[1].name) == (identities(device), "seal")
    assert redrawn.corrections[-1] == "Redrew seal"
    back = devices.take_in(without_ring(redrawn, 2), len(redrawn.other_metal))
    assert (identities(back), back.rings[1].name) == (identities(device), "seal")
    parted = devices.split_ring(devices.merge_rings(device, [3, 4]), 3)
    assert identities(parted) == [*identities(device)[:3], max(identities(device)) + 1]
    both = devices.draw_ring(volumes, device, crowns(truth, 2), ring=0)
    assert len(set(identities(both))) == 5


def test_an_end_ring_that_a_released_study_set_aside_is_a_ring_again():
    without = without_ring(found(tube(rings=4))[2], 1)
    bare = replace(without.other_metal[-1], ring=None)
    assert len(devices.take_in(replace(without, other_metal=(bare,)), 0).rings) == 4


def test_tall_rings_of_a_narrow_limb_come_out_round():
    """Their struts lie 2 mm apart, and only some were found."""
    branch, angles = straight_branch("body", (0, 0, 22), 44, 5.0), np.linspace(0, 2 * np.pi, 701)
    heights = 20 * np.abs(7 * angles / np.pi % 2 - 1)
    wires = [np.c_[5 * np.cos(angles), 5 * np.sin(angles), heights + z] for z in (1, -21)]
    whole = devices.Device(0, tuple(wires), (0, 0), ("body",) * 2, (branch,), (), np.empty((0, 3)))
    scraps = [wire[50 * n + 3 : 50 * n + 47] for wire in wires for n in (0, 1, 2, 4, 5, 7, 8, 10)]
    device = replace(whole, wires=tuple(scraps), wire_rings=(0,) * 16, wire_branches=("body",) * 16)
    volumes = scan_of(whole, shape=(100, 40, 40), spacing=0.5)
    rings = devices.measure_device(volumes, devices.rows_to_rings(device, volumes)).rings
    sizes = rings[["smallest_diameter_mm", "largest_diameter_mm", "z_mm"]].to_numpy()
    assert sizes == pytest.approx(np.array([[10, 10, 11], [10, 10, -11]]), abs=0.5)
    with pytest.raises(InputError, match="Draw the ring instead"):
        devices.rows_to_rings(device)


def test_an_oval_ring_past_the_end_is_found_from_a_round_wall_and_lengthens_the_branch():
    oval, body = forked_device(oval=0.3), straight_branch("body", (0, 0, 24), 9, 8.0)
    volumes = scan_of(replace(oval, wires=oval.wires[1:2]))
    bare = devices.Device(0, (), (), (), (body,), (), np.empty((0, 3)))
    drawn = devices.draw_ring(volumes, bare, oval.wires[1][[10, 30]])
    assert share_within(oval.wires[1], drawn.points, 0.7) > 0.95
    assert drawn.branches[0].centreline[[0, -1], 2] == pytest.approx((24, 6), abs=0.5)


def test_part_of_the_bodys_ring_that_was_given_to_a_limb_is_replaced():
    first = replace(FORKED.rings[1], name="left limb 0", branch="left limb")
    wires = (FORKED.wires[0], FORKED.wires[1][:60], *FORKED.wires[2:])
    wrong = replace(FORKED, wires=wires, rings=(FORKED.rings[0], first, *FORKED.rings[2:]))
    drawn = devices.draw_ring(scan_of(FORKED), wrong, FORKED.wires[1][[10, 30]], "body")
    assert drawn.corrections == ("Redrew left limb 0 as body 2",)
    assert identities(drawn) == identities(FORKED)


def test_a_strut_runs_from_crown_to_crown_and_its_ring_stays():
    wire = FORKED.wires[0]  # its crowns are every 20th point from the 10th
    assert np.flatnonzero(devices.strut_at(FORKED, wire[40])).tolist() == [*range(31, 50)]
    assert devices.strut_at(FORKED, wire[30]).sum() == 19  # also on the crown itself
    across_the_seam = np.flatnonzero(devices.strut_at(closed_rings(), wire[2]))
    assert across_the_seam.tolist() == [*range(10), *range(151, 161)]
    removed = devices.remove_strut(closed_rings(), wire[40])
    assert identities(removed) == identities(FORKED)
    assert removed.ring_of(wire[[20, 40, 60]]).tolist() == [1, 0, 1]
    assert (len(removed.wires), removed.rings[0].diameter) == (6, pytest.approx(16, abs=0.05))


def closed_rings():
    return replace(FORKED, wires=tuple(np.r_[wire[:-1], wire[:1]] for wire in FORKED.wires))


def test_a_strut_of_a_lattice_ends_at_its_junctions():
    device = found(tube(pattern="lattice"))[2]
    points = device.points[:: len(device.points) // 12]
    sizes = [np.ptp(device.points[devices.strut_at(device, at)], axis=0).max() for at in points]
    assert 2 < np.median(sizes) <= max(sizes) < device.branches[0].radii.mean()


def test_a_false_branch_goes_with_its_markers_and_leaves_its_children():
    side = replace(straight_branch("side branch A", (14, 0, -10), 9, 2.0), parent="left limb")
    markers = np.array([[10.0, 0, -3], [-10, 0, -3]])
    device = replace(FORKED, branches=(*FORKED.branches, side), markers=markers)
    removed = devices.remove_branch(device, "left limb")
    parents = {branch.name: branch.parent for branch in removed.branches}
    assert parents == {"body": "", "right limb": "body", "side branch A": "body"}
    assert (identities(removed), removed.markers.tolist()) == ([1, 2, 5, 6], [[-10, 0, -3]])
    assert len(removed.other_metal[0].wires) == 2


def test_a_branch_is_cut_at_its_nearer_end():
    for position, start, length, rings in ((9, -9, 13, [4]), (13, 0, 13, [3])):
        cut = devices.cut_branch(FORKED, "left limb", position)
        limb = cut.branches[1]
        assert (limb.centreline[0, 2], limb.tube.along[-1]) == pytest.approx(
            (start, length), abs=0.3
        )
        assert [ring.identity for ring in cut.rings if ring.branch == "left limb"] == rings


def test_pointing_extends_a_branch_and_finds_a_device_where_there_was_none():
    volumes, truth, device = found(tube(rings=4))
    short = devices.rename_ring(without_ring(without_ring(device, 4), 3), 1, "seal")
    longer = devices.add_branch(volumes, short, truth.ring_centres[0, 3] + 1)
    assert (longer.corrections[-1], longer.rings[0].name) == ("Extended the body", "seal")
    assert identities(longer) == [*identities(short), 5, 6]
    assert longer.support is None or len(longer.support) == len(longer.points)
    for each in (longer, devices.add_branch(volumes, None, truth.ring_centres[0, 1] + 2)):
        assert centres_of(each) == pytest.approx(truth.ring_centres[0], abs=0.2)


@pytest.mark.parametrize("index", [1, 2])
def test_a_limb_that_was_removed_is_added_again_by_pointing(index):
    volumes, _, device = bifurcated()
    limb = device.branches[index]
    point = limb.centreline[len(limb.centreline) // 2]
    again = devices.add_branch(volumes, devices.remove_branch(device, limb.name), point)
    assert again.corrections[-1] == f"Added the {limb.name}"
    assert again.branches[index].tube.along[-1] == pytest.approx(limb.tube.along[-1], abs=4)
    assert [ring.name for ring in again.rings] == [ring.name for ring in device.rings]
    assert centres_of(again) == pytest.approx(centres_of(device), abs=0.3)


def strayed(device, shift=(4, 0, 0), shrunk=0.8):
    branch = device.branches[0]
    bump = np.exp(-(((branch.tube.along - branch.tube.along[-1] / 2) / 12) ** 2) / 2)
    line, radii = branch.centreline + np.outer(bump, shift), branch.radii * shrunk**bump
    return replace(device, branches=(replace(branch, centreline=line, radii=radii),))


@pytest.mark.parametrize("pattern", ["zigzag", "lattice"])
def test_a_dragged_centreline_finds_the_middle_and_the_width(pattern):
    volumes, truth, device = found(tube(pattern=pattern, rings=3 + (pattern == "zigzag")))
    line, diameters = truth.centrelines["body"][0], truth.diameters["body"][0]
    middle = len(line) // 2
    (moved,) = devices.move_centreline(
        volumes, strayed(device), line[middle] + (0.6, -0.6, 0)
    ).branches
    near = slice(middle - 20, middle + 20)
    away, stations = KDTree(moved.centreline).query(line[near])
    assert away.max() < 0.5
    assert 2 * moved.radii[stations] == pytest.approx(diameters[near], abs=0.5)


def test_a_centreline_stays_where_it_is_put_through_later_corrections():
    volumes, _, device = found(tube(rings=4))
    point = np.add(device.rings[0].centre, (2, 0, 0))
    moved = devices.move_centreline(volumes, device, point)
    later = devices.flip_direction(devices.merge_rings(moved, [3, 4]))
    for each in (moved, later):
        assert np.linalg.norm(each.branches[0].centreline - point, axis=1).min() < 0.3
    assert centres_of(moved) == pytest.approx(centres_of(device))


def height_as_support(device):
    return replace(device, support=device.points[:, 2].copy())


REPAIRS = (
    lambda it, n: devices.remove_strut(it, it.points[n % len(it.points)]),
    lambda it, n: devices.leave_out(it, it.points[n % len(it.points)]),
    lambda it, n: devices.take_in(it, n % max(len(it.other_metal), 1)),
    lambda it, n: devices.split_ring(it, n % 6 + 1),
    lambda it, n: devices.merge_rings(it, [n % 5 + 1, n % 5 + 2]),
    lambda it, n: devices.cut_branch(it, it.branches[n % len(it.branches)].name, n % 22),
    lambda it, n: devices.remove_branch(it, it.branches[n % len(it.branches)].name),
    lambda it, n: devices.rename_ring(it, 1, f"ring {n}"),
    lambda it, n: devices.flip_direction(it),
)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(REPAIRS), st.integers(0, 999)), min_size=2, max_size=6))
def test_any_repairs_keep_support_and_identities_and_clear_the_review(steps):
    device = height_as_support(closed_rings())
    seen = set(identities(device))
    for repair, number in steps:
        try:
            after = repair(devices.mark_reviewed(device), number)
        except InputError:
            continue
        assert after.support == pytest.approx(after.points[:, 2])
        known = {*identities(device), *(it.ring.identity for it in device.other_metal if it.ring)}
        assert not (set(identities(after)) - known) & seen
        assert len(set(identities(after))) == len(after.rings)
        assert (after.reviewed, len(after.corrections)) == (False, len(device.corrections) + 1)
        device, seen = after, seen | set(identities(after))


def test_a_drawn_ring_has_the_support_that_the_scan_gives_it():
    volumes, truth, device = found(tube(rings=4))
    drawn = devices.draw_ring(volumes, height_as_support(device), crowns(truth, 2))
    own = drawn.point_rings == 2
    assert drawn.support[~own] == pytest.approx(drawn.points[~own, 2])
    assert np.median(drawn.support[own]) == pytest.approx(1, abs=0.1)


def test_a_device_is_carried_to_another_phase_as_it_would_be_found_there():
    volumes, truth, device = found(tube(), Scanner(phases=6, field="device"))
    points = devices.measure_device(volumes, device).points[1]
    carried = devices.carried_to_phase(devices.rename_ring(device, 1, "seal"), 1, points)
    assert np.abs(centres_of(device) - truth.ring_centres[1]).max() > 0.3
    assert centres_of(carried) == pytest.approx(truth.ring_centres[1], abs=0.12)
    places = carried.branches[0].tube.places(centres_of(carried))
    widths = 2 * carried.branches[0].radii[places.station]
    assert widths == pytest.approx(truth.ring_diameters[1], abs=0.15)
    assert (carried.rings[0].name, identities(carried)) == ("seal", identities(device))


@pytest.mark.parametrize(
    ("repair", "message"),
    [
        (lambda scan: devices.draw_ring(scan, FORKED, [[8, 0, 18]]), "2 to 200 points"),
        (lambda scan: devices.draw_ring(scan, FORKED, [[8, 0], [0, 8]]), "three numbers"),
        (
            lambda scan: devices.draw_ring(scan, FORKED, [[8, 0, 99], [0, 8, 99]]),
            "outside the scan",
        ),
        (lambda scan: devices.draw_ring(scan, FORKED, [[8, 0, 26], [0, 8, 26]]), "No wire goes"),
        (lambda scan: devices.draw_ring(scan, FORKED, np.eye(3), "aorta"), "no branch 'aorta'"),
        (lambda scan: devices.draw_ring(scan, FORKED, np.eye(3), ring=9), "no ring 9"),
        (lambda scan: devices.move_centreline(scan, FORKED, [0, 40, 9], "body"), "too far"),
        (lambda scan: devices.move_centreline(scan, FORKED, [0, np.nan, 9]), "three numbers"),
        (lambda scan: devices.remove_strut(FORKED, [0, 0, 18]), "no wire of the device there"),
        (lambda scan: devices.add_branch(scan, FORKED, [0, 0, 99]), "outside the scan"),
        (lambda scan: devices.cut_branch(FORKED, "body", 30), "from 0 to 22 mm"),
    ],
)
def test_impossible_repairs_are_explained(repair, message):
    with pytest.raises(InputError, match=message):
        repair(scan_of(FORKED))
