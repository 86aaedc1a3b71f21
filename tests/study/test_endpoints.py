"""The endpoints of a bifurcated graft, against the truth of its generator."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.reformat import Calliper
from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_phantom
from napari_shapemaps.study import ENDPOINTS, Study, compare_visits, device_editing, visits_table
from tests.tubes import followed_study, tube_visit

SLIDE = 7.0


@cache
def phantom(is_later):
    scanner = Scanner(phases=1, spacing=(0.7, 0.7, 0.8), margin=(15, 15), seed=is_later)
    return device_phantom(
        Patient(seed=4, telescoped=True), scanner, FollowUp(SLIDE * is_later, 2 * is_later)
    )


@cache
def graft():
    first, later = (Study.of(volumes=phantom(n).volumes) for n in (0, 1))
    return first.with_visit(later, registration=np.eye(4)).compared()


def endpoints(study, visit=2):
    return (
        visits_table(study, "endpoints")
        .query("visit == @visit")
        .set_index(["endpoint", "part"])
        .sort_index()
    )


def with_later(study, later):
    return study.with_visits(
        [study.visits[0].rematched(study.device, study.device, later)]
    ).compared()


def test_each_endpoint_holds_the_truth():
    first, later = endpoints(graft(), 1), endpoints(graft())
    before, after = (phantom(n).truth.ring_diameters[0] for n in (0, 1))
    slides = later.loc[["top_migration", "distal_migration"]]
    assert [part for _, part in slides.index] == ["", "left limb", "right limb"]
    assert slides["change"].to_numpy() == pytest.approx(SLIDE, abs=0.3)
    assert (slides["threshold"] == 5).all() and slides["for_patient"].sum() == 2
    neck = later.loc["neck_diameter", ""]
    assert first.loc["neck_diameter", ""]["value"] == pytest.approx(before[0], abs=0.2)
    assert (neck["value"], neck["change"]) == pytest.approx(
        (after[0], after[0] - before[0]), abs=0.2
    )
    narrowest = later.loc["smallest_limb_diameter"].query("for_patient")
    assert narrowest["value"].item() == pytest.approx(after.min(), abs=0.5)
    steady = later.loc[["smallest_limb_diameter", "overlap"]]
    assert len(steady) == 3 and (steady["change"].abs() < steady["change_error"]).all()
    of_vessel = [name for name, endpoint in ENDPOINTS.items() if endpoint.of_vessel]
    assert not later.drop(of_vessel, errors="ignore")["partial"].any()


def test_the_next_ring_does_not_stand_in_for_a_top_ring_that_was_not_followed():
    study = followed_study()
    later = study.visits[0].study
    lost_later = with_later(study, device_editing.leave_out(later, later.device.wires_of(1)[0][0]))
    lost_first = device_editing.leave_out(study, study.device.wires_of(1)[0][0]).compared()
    for each, why in (lost_later, "body 1: hidden"), (lost_first, "not found in the first scan"):
        table = endpoints(each)
        for name in ("top_migration", "neck_diameter"):
            row = table.loc[name, ""]
            assert np.isnan(row["change"]) and row["partial"] and why in row["note"]
        assert table.loc["distal_migration", "body"]["change"] == pytest.approx(6, abs=0.3)


def test_an_end_past_the_edge_of_the_first_scan_is_not_reported():
    scan = tube_visit()
    cut = int(scan.to_index(followed_study().device.rings[2].centre)[2])
    first = Study.of(volumes=scan).cropped(((0, 0, cut), scan.grid_size))
    table = endpoints(first.with_visit(followed_study().visits[0].study).compared())
    assert np.isnan(table.loc["distal_migration", "body"]["change"])
    assert table.loc["top_migration", ""]["change"] == pytest.approx(6, abs=0.3)
    assert table.loc["largest_migration", ""]["partial"]


def without_wire(study, names, *, with_tubes):
    """As if the scan had not resolved the wire of some branches, or had not shown them at all."""
    device, measures = study.device, study.device_measures
    kept = [number for number, ring in enumerate(device.rings, 1) if ring.branch not in names]
    wires = [n for n, name in enumerate(device.wire_branches) if name not in names]
    bare = replace(
        device,
        wires=tuple(device.wires[n] for n in wires),
        wire_rings=tuple(kept.index(r) + 1 if (r := device.wire_rings[n]) else 0 for n in wires),
        wire_branches=tuple(device.wire_branches[n] for n in wires),
        rings=tuple(device.rings[number - 1] for number in kept),
        branches=tuple(b for b in device.branches if with_tubes or b.name not in names),
        support=None,
    )
    rows = np.subtract(kept, 1)
    measures = replace(
        measures,
        rings=measures.rings.iloc[rows].assign(ring=range(1, len(kept) + 1)).reset_index(drop=True),
        ring_axes=measures.ring_axes[:, rows],
        points=measures.points[:, ~np.isin(device.point_branches, names)],
    )
    return replace(study, device=bare, device_measures=measures, visits=())


def test_a_limb_that_shows_only_its_tube_is_followed_by_its_end():
    study = graft()
    later = without_wire(study.visits[0].study, ["left limb"], with_tubes=True)
    for first in (study, without_wire(study, ["left limb"], with_tubes=True)):
        followed = first.with_visits(()).with_visit(later, registration=np.eye(4)).compared()
        end, change = (
            endpoints(followed).loc["distal_migration", "left limb"],
            followed.visits[0].change,
        )
        assert abs(end["change"] - SLIDE) < end["change_error"] < 4
        assert "only its tube" in " ".join(change.notes) and set(change.unmatched.status) <= {
            "hidden"
        }


def test_a_limb_that_was_not_followed_leaves_the_patients_figure_partial():
    study = graft()
    later = without_wire(study.visits[0].study, ["left limb"], with_tubes=False)
    followed = study.with_visits(()).with_visit(later, registration=np.eye(4)).compared()
    ends = endpoints(followed).loc["distal_migration"]
    assert ends["partial"].all() and np.isnan(ends["change"]["left limb"])
    assert ends["for_patient"]["right limb"] and "left limb" in ends["note"]["right limb"]


@pytest.mark.parametrize(
    "scanner",
    [{"spacing": (0.75, 0.75, 3)}, {"spacing": (0.9, 0.9, 2), "blur": 0.7, "contrast": 550}],
    ids=["thick slices", "bright blood"],
)
def test_wire_that_a_scan_could_not_have_shown_is_neither_gone_nor_added(scanner):
    sharp, limbs = graft().with_visits(()), ["left limb", "right limb"]
    coarse = device_phantom(Patient(seed=4, telescoped=True), Scanner(1, seed=2, **scanner)).volumes
    coarse = replace(
        without_wire(sharp, limbs, with_tubes=False), scan=Study.of(volumes=coarse).scan
    )
    for pair, status in ((sharp, coarse), "hidden"), ((coarse, sharp), "hidden before"):
        assert set(compare_visits(*pair, registration=np.eye(4)).unmatched.status) == {status}


def test_landmarks_are_followed_by_name_and_callipers_by_place():
    study = followed_study()
    visit, centre = study.visits[0], study.device.rings[0].centre
    there = visit.change.registration.to_later

    def calliper(half, move=lambda points: points):
        return Calliper(*map(tuple, move(centre + np.outer([-1, 1], half))), "axial")

    marks = LandmarkSequence(centre + np.zeros((1, 3, 3)), ["Left renal", "gone", "7"])
    moved = LandmarkSequence(there(centre + np.array([[[3.0, 0, 4]]])), ["left renal"])
    later = replace(
        visit.study,
        landmarks=moved,
        callipers=(calliper([0, 26, 0], there), calliper([22, 0, 0], there)),
    )
    study = replace(study, landmarks=marks, callipers=(calliper([25, 0, 0]), calliper([0, 0, 9])))
    table = endpoints(study.with_visits([replace(visit, study=later)]))
    assert table.loc["landmark_displacement"]["change"].fillna(-1).to_dict() == pytest.approx(
        {"gone": -1, "left renal": 5}
    )
    assert table.loc["calliper"]["change"].fillna(0).to_dict() == pytest.approx(
        {"calliper 1": -6, "calliper 2": 0, "later calliper 1": 0}
    )


def test_the_users_pairs_stay_with_their_rings_through_corrections():
    study = followed_study()
    visit = study.visits[0]
    study = study.with_visit(visit.study, index=0, pairs=((3, 3), (4, 0), (1, 1)))
    study = device_editing.leave_out(study, study.device.wires_of(1)[0][0])
    assert study.visits[0].options["pairs"] == ((2, 3), (3, 0))
    later = device_editing.leave_out(visit.study, visit.study.device.wires_of(2)[0][0])
    assert study.visits[0].rematched(None, None, later).options.get("pairs") is None
    assert study.visits[0].rematched(study.device, study.device, later).options["pairs"] == (
        (2, 2),
        (3, 0),
    )


def test_a_crop_of_the_same_scan_is_noticed():
    study = followed_study()
    crop = study.volumes.cropped((2, 3, 4), study.volumes.grid_size)
    assert compare_visits(study, crop).same_scan and not study.visits[0].change.same_scan


def test_a_landmark_that_has_not_moved_has_the_error_of_placing_it():
    study = followed_study()
    visit, place = study.visits[0], study.device.rings[0].centre[None, None]
    later = replace(
        visit.study, landmarks=LandmarkSequence(visit.change.registration.to_later(place), ["a"])
    )
    study = replace(
        study, landmarks=LandmarkSequence(place, ["a"]), visits=(replace(visit, study=later),)
    )
    row = endpoints(study).loc["landmark_displacement", "a"]
    assert row["change"] < 1e-6 and 2 < row["change_error"] < 3
