"""A patient's corrections outlast whatever happens to the table and the folders."""

import shutil
from concurrent.futures import Future
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps.cohort import compare_readers, run_cohort, scheduling
from napari_shapemaps.cohort.case_run import run_job
from napari_shapemaps.cohort.reader_agreement import _agreement, agreement_of
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import write_volumes
from napari_shapemaps.reformat import Calliper
from napari_shapemaps.study import Study, device_editing, vessel_editing
from tests.tubes import tube_visit

ROWS = ["P1,discharge,a.nii", "P1,1 year,b.nii"]


class InThisProcess:
    def __init__(self, threads):
        self.close = lambda: None

    def submit(self, job):
        (future := Future()).set_result(run_job(job))
        return future


def run(root, rows=ROWS, out="out", table="cases.csv", **options):
    def blank(study, motion, drafts, progress):  # the reports are slow to draw
        for draft in drafts.values():
            draft.touch()

    (root / table).write_text("\n".join(["patient,visit,ct", *rows]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduling, "Processes", InThisProcess)
        patch.setattr("napari_shapemaps.report.export.write_report", blank)
        patch.setattr("napari_shapemaps.cohort.cohort_page.chart", lambda draw: "chart")
        return run_cohort(root / table, root / out, volume_format=None, **options)


def edit(path, change):
    change(Study.load(path / "study.shapemap")).save(path / "study.shapemap")


def without_ring(study, ring):
    return device_editing.leave_out(study, study.device.wires_of(ring)[0][0])


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("corrected")
    for name, scan in zip("abc", (tube_visit(), tube_visit(6, 1.5), tube_visit(2)), strict=True):
        write_volumes(scan, root / f"{name}.nii")
    run(root)
    shutil.copytree(root / "out", root / "untouched")

    def correct(study):
        later = without_ring(study.visits[0].study, 1)
        return study.with_visit(
            later, index=0, pairs=((2, 1), (4, 0)), registration=study.visits[0].change.registration
        )

    edit(root / "out" / "P1.visits", correct)
    run(root)
    return root


@pytest.fixture
def root(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "root")


def assert_corrected(cohort, visit="1 year"):
    rings = cohort.rings.query("visit == @visit")
    assert rings["followed"].tolist() == ["yes", "yes", "unpaired"]
    assert rings["baseline_ring"].tolist()[:2] == [2, 3]
    before = cohort.rings.query("followed == 'baseline'").set_index("ring")["diameter_mm"]
    true = rings["diameter_mm"][:2] - before[[2, 3]].to_numpy()
    assert rings["diameter_change_mm"][:2].to_numpy() == pytest.approx(true)
    row = cohort.visits.set_index("visit").loc[visit]
    assert (row["n_rings"], row["status"]) == (3, "incomplete") and "body 1 (hidden)" in row[
        "notes"
    ]
    assert row["diameter_mm_since_first"] == pytest.approx(true.mean())
    assert row["largest_migration_mm"] == pytest.approx(6, abs=0.3) and np.isnan(
        row["top_migration_mm"]
    )


def test_moving_the_results_renaming_all_and_adding_a_visit_keep_the_corrections(root):
    edit(root / "out" / "P1_discharge", lambda study: device_editing.rename_ring(study, 2, "neck"))
    (root / "archive").mkdir()
    (root / "out").rename(root / "archive" / "out")
    rows = ["Q,6 months,c.nii", "Q,post-op,a.nii", "Q,12M,b.nii"]
    cohort = run(root, rows, "archive/out", "renamed.csv")
    assert_corrected(cohort, "12M")
    assert "neck" in cohort.rings["name"].tolist() and not cohort.cautions
    assert cohort.visits["top_migration_mm"][1] == pytest.approx(2, abs=0.3)
    study = Study.load(root / "archive/out/Q.visits/study.shapemap")
    assert [study.pseudonym, *(each.study.visit_name for each in study.visits)] == [
        "Q",
        "6 months",
        "12M",
    ]


def test_a_calliper_and_a_review_in_a_cases_own_study_join_the_corrected_comparison(root):
    drawn = (Calliper((0, 0, 0), (30, 40, 0), "axial"),)
    edit(later_folder(root), lambda study: replace(study, callipers=drawn))
    edit(root / "out" / "P1_discharge", device_editing.mark_reviewed)
    cohort = run(root)
    assert_corrected(cohort)
    assert cohort.table["reviewed"].tolist() == [True, False]
    assert cohort.endpoints.query("endpoint == 'calliper'")["value"].tolist() == [50]


def test_corrections_to_the_vessel_are_kept_from_either_study(root):
    def lowered(study, ring=2):
        return vessel_editing.place_fabric_edge(study, study.device.rings[ring - 1].centre)

    edit(root / "out" / "P1.visits", lowered)
    edit(later_folder(root), lowered)
    cohort = run(root)
    assert_corrected(cohort)
    assert cohort.visits["notes"].str.contains("Placed the fabric's edge").all()
    study = Study.load(root / "out/P1.visits/study.shapemap")
    assert [each.vessel.neck.fabric_edge_from[0] for each in study.studies_of_visits] == [
        "user"
    ] * 2
    edit(root / "out" / "P1_discharge", lambda study: lowered(study, 3))
    assert "both in its own study and in the comparison's" in " ".join(run(root).visits["notes"])


def later_folder(root):
    return next((root / "out").glob("P1-1-year-*"))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([ROWS[0], "P1,1 year,c.nii"], "left the table"),
        (["P1,discharge,c.nii", "P1,6M,a.nii", ROWS[1]], "another baseline"),
        (ROWS, "both in its own study and"),
    ],
)
def test_corrections_that_no_longer_fit_are_reported_and_left_alone(root, rows, cause):
    if rows is ROWS:
        edit(later_folder(root), lambda study: without_ring(study, 2))
    before = (path := root / "out" / "P1.visits" / "study.shapemap").read_bytes()
    last = run(root, rows).visits.iloc[-1]
    assert cause in last["notes"] and np.isnan(last["largest_migration_mm"])
    assert path.read_bytes() == before


def test_another_table_and_a_second_run_at_once_are_kept_out(root):
    def meanwhile(case, outcome):
        with pytest.raises(FileError, match="another run"):
            run(root)

    before = (root / "out" / "cohort.csv").read_bytes()
    assert run(root, on_case=meanwhile).comparisons
    with pytest.raises(FileError, match="another table"):
        run(root, ["P1,discharge,c.nii"], table="other.csv")
    assert (root / "out" / "cohort.csv").read_bytes() == before
    assert "hold your corrections" in run(root, ROWS[:1]).cautions[0]


def test_two_readers_results_are_paired_by_scan_and_place(root):
    table = compare_readers(root / "untouched", root / "out").set_index("figure")
    assert table.loc["ring_diameter", ["n", "only_first", "only_second"]].tolist() == [7, 1, 0]
    assert table.loc["ring_diameter", "bias"] == pytest.approx(0, abs=0.02)
    assert table.loc["top_migration", ["n", "only_first"]].tolist() == [0, 1]
    assert table.loc["largest_diameter_change", "bias"] < -0.2
    edit(later_folder(root), lambda study: without_ring(study, 2))
    with pytest.raises(FileError, match="after the last batch"):
        compare_readers(root / "untouched", root / "out")


def test_agreement_against_an_analysis_of_variance():

    readings = np.array([[9, 8], [6, 2], [8, 8], [7, 6], [10, 9], [6, 7]], float)
    rows, columns = readings.mean(1, keepdims=True), readings.mean(0)
    rest = np.square(readings - rows - columns + readings.mean()).sum() / 5
    between, judges = 2 * rows.var(ddof=1), 6 * columns.var(ddof=1)
    icc = (between - rest) / (between + rest + (judges - rest) / 3)
    reach = 1.96 * np.sqrt(2.8)
    assert agreement_of(readings) == pytest.approx([-1, -1 - reach, -1 + reach, icc])


def test_the_intervals_of_agreement_hold_the_truth_with_several_rings_to_a_patient():
    random, held = np.random.default_rng(0), []
    for _ in range(100):
        patient = np.repeat(np.arange(15), 4)
        first = random.normal(20, 2, 15)[patient]
        second = first + 0.3 + random.normal(0, 0.4, 15)[patient] + random.normal(0, 0.3, 60)
        row = _agreement(
            pd.DataFrame({"reading_x": first, "reading_y": second, "patient": patient})
        )
        true_icc = 4 / (4 + (0.25 + 0.09) / 2)
        held.append(
            [
                abs(row["bias"] - 0.3) < row["bias_error"],
                abs(row["upper_limit"] - 1.28) < row["upper_limit_error"],
                row["icc_low"] < true_icc < row["icc_high"],
            ]
        )
    assert (np.mean(held, 0) > 0.88).all()
