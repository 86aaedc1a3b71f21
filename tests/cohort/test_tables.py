import numpy as np
import pytest

from napari_shapemaps.cohort import Case, Outcome
from napari_shapemaps.cohort.page import cohort_page
from napari_shapemaps.cohort.tables import Cohort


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
