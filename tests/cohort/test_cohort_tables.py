from pathlib import Path

import numpy as np
import pytest

from napari_shapemaps.cohort import Case, Outcome
from napari_shapemaps.cohort.cohort_page import cohort_page
from napari_shapemaps.cohort.cohort_tables import Cohort
from napari_shapemaps.cohort.summary import summarise
from napari_shapemaps.samples import Patient, Scanner, device_phantom
from napari_shapemaps.study import Study
from tests.tubes import tube_study


def cohort_of(*rows, **columns):
    cases = [
        Case(f"{patient} {visit}", None, None, {}, {"patient": patient, "visit": visit, **columns})
        for patient, visit, _ in rows
    ]
    outcomes = [
        Outcome("analysed", {"amplitude_mm": value}, units="mm")
        if value
        else Outcome.failure("No.")
        for *_, value in rows
    ]
    return Cohort(cases, outcomes)


def test_changes_are_since_each_patients_own_first_visit():
    cohort = cohort_of(
        ("a", "12", 3.0), ("b", "6", 5.0), ("a", "1", 4.0), ("b", "12", 4.5), ("a", "6", None),
        ("c", "1", None), ("c", "6", 2.0), ("", "6", 9.0),
    )  # fmt: skip
    visits = cohort.visits
    assert visits["case"].tolist() == ["a 1", "a 6", "a 12", "b 6", "b 12", "c 1", "c 6"]
    changes = [0, np.nan, -1, 0, -0.5, np.nan, np.nan]
    np.testing.assert_array_equal(visits["amplitude_mm_since_first"], changes)
    assert "<td>3.75<small>−0.75, n&nbsp;=&nbsp;2</small></td>" in cohort_page(cohort)


def test_the_users_columns_are_never_replaced_by_ours():
    table = cohort_of(("a", "1", 3.0), status="alive", notes="mine").table
    assert table.loc[0, ["status_given", "notes_given", "status"]].tolist() == [
        "alive",
        "mine",
        "finished",
    ]


def test_users_text_stays_text():
    page = cohort_page(cohort_of(("<script>", r"$\oops$", 1.0), ('"><img>', "<b>x", None)))
    assert not [tag for tag in ("<script>", "<img>", "<b>x") if tag in page]
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        ([("a", "1", None)], "Failed cases"),
        ([("a", "", 1.0), ("b", "", 2.0)], "Across cases"),
        ([(str(day % 7), f"2020-01-{day:02}", day) for day in range(1, 15)], "<th>Visit 2</th>"),
    ],
)
def test_pages_of_other_cohorts(rows, shown):
    assert shown in cohort_page(cohort_of(*rows))


def scanned(patient, visit, days=None, phases=8, rings=(1, 2), **lacking):
    measures = {"n_examples": phases, "n_rings": 2, "diameter_mm": 20.0}
    measures |= {"pulsatility_mm": 0.3} if phases > 1 else {}
    rows = [{"ring": ring, "name": f"body {ring}", "diameter_mm": 20.0} for ring in rings]
    measures = {name: value for name, value in measures.items() if name not in lacking}
    case = Case(patient + visit, Path("ct"), None, {}, {"patient": patient, "visit": visit}, days)
    return case, Outcome("analysed", measures, units="mm", rings=rows)


def test_a_ring_keeps_its_baseline_number_when_another_is_added_above_it():
    cases = scanned("a", "late", 400, rings=(1, 2, 3)), scanned("a", "early", 0)
    slid = {"migration_mm": 4.0, "migration_error_mm": 0.2, "diameter_change_mm": 1.5}
    changes = [{"ring": ring, "later_ring": ring + 1, **slid} for ring in (1, 2)]
    compared = Outcome("analysed", changes=[{"rows": changes, "gap": ""}])
    cohort = Cohort(*zip(*cases, strict=True), {"a": compared})
    rings = cohort.rings
    assert rings["days"].tolist() == [0, 0, 400, 400, 400]
    assert rings["baseline_ring"].fillna(0).tolist() == [1, 2, 0, 1, 2]
    np.testing.assert_array_equal(rings["migration_mm"], [np.nan] * 3 + [4, 4])
    assert cohort.visits["largest_diameter_change_mm"].iloc[1] == 1.5
    assert 'href="a.visits/report.html"' in cohort_page(cohort)


def test_a_case_that_lacks_measures_is_not_finished():
    cases = [
        scanned("a", "1"), scanned("a", "2"),
        scanned("b", "1", phases=1), scanned("c", "1", pulsatility_mm=None),
    ]  # fmt: skip
    refused = Outcome("analysed", changes=[{"rows": [], "gap": "Other spine."}])
    cohort = Cohort(*zip(*cases, strict=True), {"a": refused})
    assert cohort.table["status"].tolist() == ["finished", "incomplete", "static", "incomplete"]
    assert (cohort.incomplete, cohort.failed) == (["a2", "c1"], [])
    page = cohort_page(cohort)
    assert "Other spine." in page and "other cases have: pulsatility." in page


def test_a_helix_that_moves_as_one_is_finished_beside_a_graft_with_rings():
    helix = device_phantom(
        Patient("tube", pattern="helix", rings=4), Scanner(phases=4, field="device")
    )
    studies = (
        tube_study().configured(n_segments=3),
        Study.of(volumes=helix.volumes, count=40, n_segments=1),
    )
    cases = [Case(name, Path("ct"), None, {}, {}) for name in "ab"]
    table = Cohort(cases, [summarise(study.analysed()) for study in studies]).table
    assert table["status"].tolist() == ["finished", "finished"]
    assert table["ovality_percent"][1] == pytest.approx(table["ovality_percent"][0], abs=2)
