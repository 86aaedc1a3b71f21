import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.cohort.case_options import parse_pairs, sort_options
from napari_shapemaps.cohort.cases import Case, read_cases
from napari_shapemaps.errors import FileError
from tests.dicom_sets import SECRET, random_voxels, write_scan


@pytest.fixture
def cases_of(tmp_path):
    def read(text, *keep, **options):
        (tmp_path / "cases.csv").write_text(text, encoding="utf-8")
        return read_cases(tmp_path / "cases.csv", keep, **options).cases

    return read


@pytest.mark.parametrize(
    "text",
    [
        "patient,visit,ct,graft\n007,1,scans/a,X\n008,,scans/b,Y\n",
        'Cohort\n\nPatient ID;Time point;CT path;graft\n007;1;scans\\a;X\n\n008;;"scans/b";Y\n',
    ],
)
def test_tables_as_people_write_them(tmp_path, cases_of, text):
    first, second = cases_of(text, "graft")
    columns = {"patient": "007", "visit": "1", "graft": "X"}
    assert first == Case("007_1", tmp_path / "scans" / "a", None, {}, columns)
    assert second.name == "008_visit 1"


def test_one_spelling_for_each_patient_and_visit(cases_of):
    cases = cases_of("patient,visit,ct\nP1,6 months,a\np1,Pre,b\nP2,6Months,c\nP2,pre.,d\n")
    assert [case.name for case in cases] == ["P1_6 months", "P1_Pre", "P2_6 months", "P2_Pre"]


def test_visits_stay_as_typed(cases_of):
    cases = cases_of("patient,visit,ct\nP,1.1,a\nP,1.10,b\nP,baseline,c\n")
    assert [case.name for case in cases] == ["P_1.1", "P_1.10", "P_baseline"]


def test_a_workbook_with_dates(tmp_path):
    dates = pd.to_datetime(["2021-03-01", "2020-11-30"])
    table = pd.DataFrame({"patient": [4, 4], "visit": dates, "landmarks": ["a.csv", "b.csv"]})
    table.to_excel(tmp_path / "cases.xlsx", index=False)
    assert [case.name for case in read_cases(tmp_path / "cases.xlsx").cases] == [
        "4_day 91",
        "4_day 0",
    ]


def test_one_column_may_hold_scans_and_landmarks(tmp_path, cases_of, write_case):
    write_scan(tmp_path / "scan", random_voxels())
    scan, marked = cases_of(f"path\nscan\n{write_case(tmp_path, 'a', 1)}\n")
    assert (scan.name, scan.ct, scan.landmarks) == ("case-1", tmp_path / "scan", None)
    assert (marked.name, marked.ct, marked.landmarks.suffix) == ("case-2", None, ".csv")


def test_only_the_columns_that_are_named_are_copied(cases_of):
    text = 'Patient ID,pseudonym,ct,pt name,Graft,age\n4711,P,a,Smith,Type A,"70,50"\n'
    assert cases_of(text)[0].columns == {"patient": "P"}
    assert cases_of(text, "graft", "age")[0].columns == {
        "patient": "P",
        "graft": "Type A",
        "age": "70.5",
    }


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("mask", "paths"),
        ("archive", "paths"),
        ("ct", "paths"),
        ("seen", "dates"),
        ("x", "no column"),
    ],
)
def test_paths_and_dates_are_not_copied_even_if_named(tmp_path, cases_of, column, cause):
    (tmp_path / SECRET / "mask").mkdir(parents=True)
    with pytest.raises(FileError, match=cause):
        cases_of(f"ct,mask,archive,seen\na,{SECRET}/mask,D:\\{SECRET},on 1 Feb 2020\n", column)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("patient,visit\n1,2\n", "needs a column named ct or landmarks"),
        ("case,ct\nAb,x\naB,y\n", "names two cases 'aB'"),
        ("patient,ct\np,x\np,y\n", "names two cases 'p'"),
        ("scan,dicom\nx,y\n", "has both 'scan' and 'dicom'"),
        ("case,ct,options\na,x,eight\n", "case 'a': Options are written as NAME=VALUE"),
        ("case,ct,options\na,x,segments=many\n", "segments takes a whole number"),
        ("case,ct,options\na,x,segmnets=2\n", "no option segmnets"),
        ("patient,visit,ct\np,1 year,x\np,late,y\np,6 months,z\n", "'1 year' is listed before"),
        ("patient,visit,date,ct\np,1 year,2020-01-01,x\np,post-op,2021-01-01,y\n", "comes before"),
        ("patient,date,days,ct\np,2020-01-01,9,x\np,2021-01-01,0,y\n", "comes before"),
        ('patient,visit,days,ct\np,a,0,x\np,b,"1,095",y\n', "decimal or thousands"),
        ("patient,visit,ct\np,post-op,x\n,1 year,y\n", "without a patient in row 2"),
        ("case,patient,visit,ct\na,p,V1,x\nb,p,V1,y\n", "Two visits are named 'V1'"),
        ("patient,ct\np_1950-03-02,x\n", "a date in the patient of row 1"),
        ("patient,ct\nDOE^JANE,x\n", "a name in the patient of row 1"),
        ("patient,date,ct\np,2020-01-01,x\np,soon,y\n", "dates in one form"),
        ("patient,date,ct\np,3/1/2020,x\np,1/2/2020,y\np,1/1/2020,z\n", "day first or month"),
    ],
)
def test_bad_tables(cases_of, text, cause):
    with pytest.raises(FileError, match=cause):
        cases_of(text)


@given(
    st.lists(
        st.text(min_size=1) | st.sampled_from(["..", "/", "NUL", "a/b", "a\\b", "a\n"]),
        unique_by=str.lower,
    )
)
def test_any_names_make_safe_and_distinct_folders(names):
    folders = [Case(name, None, None, {}, {}).folder_name for name in names]
    assert all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", each) for each in folders)
    assert len({each.lower() for each in folders} - {"nul"}) == len(names)


def test_options_find_their_place():
    options = sort_options(
        parse_pairs("Segments = 8; scan=5.2, noise=0,1 phase-order=2,3,1 units=mm tissue=Yes")
    )
    assert options.settings == {"n_segments": 8, "noise": 0.1, "tissue": True}
    assert (options.for_scan, options.for_landmarks) == ({"scan": "5.2"}, {"units": "mm"})
    assert options.phase_order == (2, 3, 1)


@pytest.mark.parametrize(
    ("columns", "later", "first", "visits", "days"),
    [
        ("visit", "2021-01-05", "2020-12-31", ["day 5", "day 0"], [5, 0]),
        ("visit", "05/01/2022", "01/02/2020", ["visit 2", "visit 1"], [None, 0]),
        ("visit", "CT 5 Jan 2021", "CT 31 Dec 2020", ["CT, day 5", "CT, day 0"], [5, 0]),
        ("visit", "b (20210105)", "c (20201231)", ["b", "c"], [5, 0]),
        ("visit", "Jan 2021", "Dec 2020", ["visit 2", "visit 1"], [None, None]),
        ("case", "P_2021-01-05", "P_2020-12-31", ["day 5", "day 0"], [5, 0]),
        ("visit,date", "b,5.1.2021", ",31.12.2020", ["b", "day 0"], [5, 0]),
        ("visit,date", "V2,2020-01-01", "V1,2020-01-01", ["V2", "V1"], [None, None]),
        ("visit,date", "V2,01/02/2020", "V1,02/01/2020", ["V2", "V1"], [30, 0]),
        ("visit,date (mm/dd/yyyy)", "b,01/06/2021", "c,01/01/2021", ["b", "c"], [5, 0]),
        ("visit,date", "b,45360", "c,45355", ["b", "c"], [5, 0]),
        (
            "visit,op date,CT date",
            "b,2020-12-01,2021-01-05",
            "c,2020-12-01,2020-12-31",
            "bc",
            [5, 0],
        ),
        ("visit,contrôle", "b,2021-01-05", "c,2020-12-31", ["b", "c"], [5, 0]),
        ("visit", "45360", "45355", ["day 5", "day 0"], [5, 0]),
        ("visit", "CT 5 de enero 2021", "31 dicembre 2020", ["CT", "day 0"], [5, 0]),
        ("visit,data", "V2_210105,x", "V1_201231,y", ["V2", "V1"], [None, None]),
        ("visit,days since EVAR", "b,35", "c,30", ["b", "c"], [5, 0]),
        ("visit,days", "b,35", "c,30", ["b", "c"], [5, 0]),
        ("visit,Days post-op", "b,35 d", "c,30 d", ["b", "c"], [5, 0]),
        ("visit,follow-up (weeks)", "b,3", "c,1", ["b", "c"], [14, 0]),
    ],
)
def test_dates_become_days(cases_of, columns, later, first, visits, days):
    cases = cases_of(f"patient,{columns},ct\nP,{later},a\nP,{first},b\n")
    assert [case.columns for case in cases] == [{"patient": "P", "visit": name} for name in visits]
    assert [(case.days, case.place) for case in cases] == [(days[0], 1), (days[1], 0)]
    assert [case.name for case in cases] == [f"P_{name}" for name in visits]


@pytest.mark.parametrize(
    "heading",
    ["StudyDate", "acquisition_date", "Date of CT", "CTA-Datum", "Examination date", "scanned on"],
)
def test_dates_under_any_ordinary_heading(cases_of, heading):
    cases = cases_of(f"patient,visit,{heading},ct\nP,b,2021-01-05,a\nP,c,2020-12-31,b\n")
    assert [case.days for case in cases] == [5, 0]


def test_without_evidence_the_rows_decide_and_a_note_says_so(cases_of):
    first, later = cases_of("patient,visit,export date,ct\nP,b,2021-01-05,a\nP,c,2020-12-31,b\n")
    assert (first.place, later.place, later.days) == (0, 1, None)
    assert "the order given is used" in later.notes[0]


def test_the_scans_own_dates_order_the_visits_and_check_the_table(tmp_path, cases_of):
    for name, day in ("a", "20250220"), ("b", "20240304"):
        write_scan(tmp_path / name, random_voxels((1, 3, 4, 4)), StudyDate=day)
    cases = cases_of("patient,visit,ct\nP,x,a\nP,y,b\n")
    assert [(case.place, case.days, case.notes) for case in cases] == [(1, 353, ()), (0, 0, ())]
    assert "day 353 by the scans" in cases_of("patient,days,ct\nP,35,a\nP,0,b\n")[0].notes[0]
    swapped = "patient,visit,ct\nP,discharge,a\nP,1 year,b\n"
    with pytest.raises(FileError, match="By the scans' own dates, '1 year' comes before"):
        cases_of(swapped)
    assert [case.place for case in cases_of(swapped, scan_dates=False)] == [0, 1]
