from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from napari_shapemaps.device import Branch
from napari_shapemaps.reformat import (
    WALL_THICKNESS,
    BranchAxes,
    Straightened,
    Unrolled,
    nearest_branch,
    patient_plane,
    resample,
    wire_strokes,
)
from tests.drawn_grafts import METAL, forked_device, scan_of, spotted_scan, straight_branch


def axes_of(device):
    return [BranchAxes.of(branch) for branch in device.branches]


def unrolled(device, shift=(0, 0, 0)):
    return Unrolled(axes_of(device), device, device.points + shift)


def test_a_branch_to_the_feet_is_seen_as_in_the_axial_and_coronal_planes():
    axes, scan = BranchAxes.of(straight_branch("body", (0, 0, 20), 40, 10.0)), spotted_scan()
    assert axes.section(20) == patient_plane("axial", (0, 0, 0))
    from_the_front, from_the_left = Straightened([axes]), Straightened([axes], np.pi / 2)
    level = from_the_front.y_of(0, 20)
    assert resample(scan, from_the_front).value_at(14, level) == 1000
    assert resample(scan, from_the_left).value_at(-10, level) == 700
    wall = resample(scan, Unrolled([axes]), slab=6)
    assert wall.value_at(0, level) == 700
    assert wall.value_at(10 * np.pi / 2, level) == 1000


@given(st.integers(0, 1000))
def test_on_a_bent_branch_pictures_and_patient_map_to_each_other(seed):
    rng, angles = np.random.default_rng(seed), np.linspace(0, np.pi, 190)
    coil = np.column_stack([30 * np.cos(angles), 30 * np.sin(angles), 6 * angles])
    line = Rotation.random(random_state=seed).apply(coil)
    axes = BranchAxes.of(Branch("arch", line, np.linspace(12, 9, len(line))))
    assert axes.length == pytest.approx(np.pi * np.hypot(30, 6), abs=0.01)
    assert np.ptp(np.vecdot(axes.fronts, axes.tube.frames[:, 0])) < 1e-9  # the tube's own frames
    twists = np.vecdot(np.diff(axes.fronts, axis=0), axes.sides[1:] + axes.sides[:-1]) / 2
    assert np.degrees(np.abs(twists).sum()) < 0.5  # over half a turn of the coil
    assert axes.section(40).axes[2] @ axes.at(axes.tangents, 40) == pytest.approx(-1, abs=1e-3)
    for surface in (
        Straightened([axes], rng.uniform(0, 6)),
        Unrolled([axes]),
    ):
        x, y, depth = rng.uniform(-10, 10), rng.uniform(5, 95), rng.uniform(-1, 1)
        point = surface.to_world(np.array([x]), np.array([y]), depth)[0]
        assert surface.to_picture(point)[0] == pytest.approx((x, y, depth), abs=0.05)


def test_limbs_lie_below_the_body_with_the_left_one_on_the_right():
    device = forked_device()
    for surface in (Straightened(axes_of(device)), unrolled(device)):
        body, left, right = surface.sheets
        assert body.bottom < left.top == right.top
        assert right.right < left.left
        overlaps = [first.within(second) for first, second in combinations(surface.sheets, 2)]
        assert all(min(overlap.width, overlap.height) < 0 for overlap in overlaps)
        assert surface.place_at(left.centre[0], surface.y_of(1, 7)) == (1, pytest.approx(7))
    centres = np.array([ring.centre for ring in device.rings])
    assert nearest_branch(axes_of(device), centres).tolist() == [0, 0, 1, 1, 2, 2]


def test_the_unrolled_wall_shows_all_the_wire_of_an_oval_graft_that_has_moved():
    device, shift = forked_device(oval=0.25), (1.0, -1.0, 0.5)
    surface = unrolled(device, shift)
    picture = resample(scan_of(device, [shift]), surface, pixel=0.2, slab=WALL_THICKNESS)
    strokes = wire_strokes(device, surface, points=device.points + shift)
    assert min(picture.value_at(*place) for place in strokes.ends.mean(1)) > 0.45 * METAL
    assert len(strokes.points) == len(device.points) - 2 * len(device.rings)  # one seam for each
    assert abs(unrolled(device).widest_angle(0, 6)) == pytest.approx(np.pi / 2, abs=0.05)
    front, left = surface.outline(0, 5.5, np.array([0, np.pi / 2]))
    assert (front[1], left[0]) == pytest.approx((-6 - 1, 10 + 1), abs=0.4)


@given(st.integers(0, 1000))
def test_without_wire_the_unrolled_wall_is_the_tubes_own(seed):
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2, 130)
    line = Rotation.random(random_state=seed).apply(
        30 * np.c_[np.cos(angles), np.sin(angles), angles / 5]
    )
    oval = np.tile(rng.uniform(-1.5, 1.5, 2), (len(line), 1))
    branch = Branch("arch", line, np.full(len(line), 9.0), oval=oval)
    wall = Unrolled([BranchAxes.of(branch)]).outline(0, 25.0, np.linspace(0, 6, 20))
    assert np.abs(branch.tube.places(wall).miss).max() < 0.05


def test_a_bare_side_branch_of_a_limb_lies_below_that_limb():
    device = forked_device()
    side = straight_branch("side branch A", (14, 0, -10), 12, 2.0, "left limb")
    device = replace(device, branches=(*device.branches, side))
    surface = unrolled(device)
    _, left, _, below = surface.sheets
    assert (below.top > left.bottom, below.centre[0]) == (True, pytest.approx(left.centre[0]))
    assert surface.point_at(below.centre[0], surface.y_of(3, 5)) == pytest.approx((14, -2, -15))
    assert len(wire_strokes(device, surface).points) > 0.95 * len(device.points)


def test_a_ring_unrolls_to_its_circumference():
    device = forked_device()
    strokes = wire_strokes(device, unrolled(device))
    first = strokes.ends[device.point_rings[strokes.points] == 1].reshape(-1, 2)
    assert np.ptp(first, axis=0) == pytest.approx((2 * np.pi * 8, 4), abs=0.4)


@pytest.mark.parametrize("step", [0, 1])
def test_a_plane_shows_the_wire_that_passes_through_it(step):
    device = forked_device()
    plane = patient_plane("axial", device.rings[1].centre)
    strokes = wire_strokes(device, plane, depths=(-0.1, 0.1), step=step)
    assert set(device.point_rings[strokes.points]) == {2}
    crossings = np.arctan2(*strokes.ends.reshape(-1, 2).T) / (np.pi / 4)
    assert np.abs(crossings - crossings.round()).max() < 0.03
    assert len(set(crossings.round() % 8)) == 8
    assert device.point_rings[strokes.nearest(8.2, 0, reach=0.5)] == 2
    assert strokes.nearest(0, 0, reach=0.5) is None
