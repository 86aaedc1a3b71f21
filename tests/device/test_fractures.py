"""Gaps in the wire of synthetic devices, whose places and widths are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from napari_shapemaps import VolumeSequence
from napari_shapemaps.device import draw_ring, leave_out, measure_device
from napari_shapemaps.reformat import patient_plane, wire_strokes
from napari_shapemaps.samples import FollowUp
from napari_shapemaps.vessel import surface_meshes
from tests.device.broken_wire import GAPS, PLAIN, XYZ, broken
from tests.device.cases import STILL, branched_repair, found, tube

THICK = replace(STILL, spacing=(0.8, 0.8, 3.0), blur=0.6, noise_hu=12)


def in_order_of(gaps, truth):
    return gaps.iloc[KDTree(gaps[XYZ]).query(truth[XYZ])[1]].reset_index()


def test_each_gap_is_listed_with_its_place_and_width():
    phantom, device, measures = broken()
    truth = phantom.truth.gaps
    gaps = in_order_of(measures.gaps, truth)
    assert len(measures.gaps) == 4
    assert gaps[XYZ].to_numpy() == pytest.approx(truth[XYZ].to_numpy(), abs=0.6)
    assert (abs(gaps["width_mm"] - truth["width_mm"]) <= gaps["width_error_mm"]).all()
    assert (gaps["width_error_mm"] < 0.3 + truth["width_mm"] / 5).all()
    assert gaps["ring"].tolist() == truth["ring"].tolist()
    assert (gaps["certainty"][1:] == "likely").all()
    assert gaps["contrast_to_clutter"][0] < gaps["contrast_to_clutter"][1]
    assert device.points[gaps["point"]] == pytest.approx(truth[XYZ].to_numpy(), abs=0.7)
    outward = truth[XYZ].to_numpy() - phantom.truth.ring_centres[0, truth["ring"] - 1]
    clock = np.degrees(np.arctan2(outward[:, 0], -outward[:, 1]))
    assert gaps["clock_deg"].to_numpy() == pytest.approx(clock, abs=10)
    assert gaps["name"].str.fullmatch(r"body \d, gap at \d+ o'clock").all()
    assert measures.fracture_summary().startswith("4 possible fractures. A gap of ")


def test_no_gap_is_drawn_closed():
    phantom, device, measures = broken()
    middles = phantom.truth.gaps[XYZ].to_numpy()
    plane = patient_plane("coronal", np.zeros(3))
    for step in (0, 3):
        ends = wire_strokes(device, plane, step=step).points
        assert device.shown[ends].all()
    strokes = wire_strokes(device, plane).points
    drawn = (device.points[strokes] + device.points[strokes + 1]) / 2
    mesh = surface_meshes(device)["wire"][0]
    for points in (drawn, mesh):
        assert (KDTree(points).query(middles)[0] > 0.35 * phantom.truth.gaps["width_mm"]).all()
    assert 0.5 * (~measures.wire["shown"]).sum() == pytest.approx(14, abs=3)


def test_a_ring_that_the_user_draws_is_open_at_its_gap():
    phantom, device, _ = broken()
    wire = phantom.truth.wire[0, phantom.truth.wire_rings == 3]
    crowns = device.points[device.point_rings == 3]
    bare = leave_out(device, device.rings[2].centre)
    drawn = draw_ring(phantom.volumes, bare, crowns[[crowns[:, 2].argmin(), crowns[:, 2].argmax()]])
    own = drawn.point_rings == 3
    away = np.linalg.norm(drawn.points[own] - phantom.truth.gaps[XYZ].iloc[3].to_numpy(), axis=1)
    assert KDTree(wire).query(drawn.points[own])[0].mean() < 0.3
    assert not drawn.shown[own][away < 3].any()
    assert drawn.shown[own][away > 5].mean() > 0.98


def test_a_helix_that_is_traced_in_two_pieces_has_its_gap_between_them():
    phantom, _, measures = broken(
        replace(PLAIN, pattern="helix"), follow_up=FollowUp(fractures=((0.5, 7.0),))
    )
    assert measures.gaps[XYZ].to_numpy() == pytest.approx(phantom.truth.gaps[XYZ].to_numpy(), abs=2)


@pytest.mark.parametrize(
    ("patient", "scanner"),
    [
        (tube(), STILL),
        (tube(pattern="lattice"), STILL),
        (tube(calcified=True), THICK),
        (tube(coils=True, screws=True), replace(STILL, field="spine", streaks=2)),
    ],
)
def test_whole_wire_has_none(patient, scanner):
    volumes, _, device = found(patient, scanner)
    measures = measure_device(volumes, device)
    assert measures.gaps.empty
    assert measures.fracture_summary().startswith("No fracture was seen. A gap of ")


def test_the_stated_gap_shows_and_thick_slices_state_a_wider_one():
    sharp, thick = (broken(PLAIN, scanner, FollowUp())[2] for scanner in (STILL, THICK))
    assert 0.6 < sharp.visible_gap < 1.2 < 1.8 < thick.visible_gap
    assert sharp.judged_percent > 98
    assert sharp.rings["visible_gap_mm"].to_numpy() == pytest.approx(sharp.visible_gap, abs=0.2)
    for scanner, whole in ((STILL, sharp), (THICK, thick)):
        places = [place for place, _ in GAPS.fractures]
        stated, half = (
            broken(PLAIN, scanner, FollowUp(fractures=tuple((at, width) for at in places)))[2]
            for width in (whole.visible_gap, whole.visible_gap / 2.5)
        )
        assert (len(stated.gaps), len(half.gaps)) == (4, 0)


def test_wire_that_was_not_traced_or_not_scanned_is_not_judged():
    phantom, device, _ = broken(follow_up=FollowUp())
    volumes = phantom.volumes
    bare = measure_device(
        volumes, replace(device, wires=(), wire_rings=(), wire_branches=(), rings=(), support=None)
    )
    assert (bare.judged_percent, len(bare.gaps)) == (0, 0)
    assert bare.fracture_summary() == (
        "This scan cannot rule out a fracture. Hardly any wire is clear enough to judge."
    )
    top = int(volumes.to_index(device.rings[0].centre)[2])
    cut = measure_device(VolumeSequence(volumes.voxels[:, :top], volumes.affine), device)
    assert cut.gaps.empty
    assert 20 < cut.rings["judged_percent"][0] < 50
    assert cut.judged_percent == pytest.approx(cut.rings["judged_percent"].mean(), abs=2)


def test_merged_struts_are_not_called_whole():
    volumes, _, device = found(*branched_repair(7123, 0.8, 2))
    measures = measure_device(volumes, device)
    assert np.isfinite(measures.visible_gap)
    assert measures.fracture_summary().startswith("This scan cannot rule out a fracture. ")


def test_the_phases_together_show_a_gap_that_one_alone_does_not():
    noisy = replace(STILL, phases=6, noise_hu=100, modulation=1, window=0.05)
    patient = replace(PLAIN, wire=(0.35, 0.35))
    gaps = FollowUp(fractures=tuple((at, 1.2) for at, _ in GAPS.fractures))
    phantom, device, together = broken(patient, noisy, gaps)
    alone = measure_device(phantom.volumes.reordered([device.phase]), replace(device, phase=0))
    assert len(together.gaps) == 4 > len(alone.gaps)
    assert together.visible_gap < 0.7 * alone.visible_gap
    truth = phantom.truth.gaps
    assert in_order_of(together.gaps, truth)[XYZ].to_numpy() == pytest.approx(
        truth[XYZ].to_numpy(), abs=0.5
    )
