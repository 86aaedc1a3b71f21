import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.cohort import Cohort, Outcome
from napari_shapemaps.cohort.case_options import parse_pairs, sort_options
from napari_shapemaps.cohort.cases import Case, read_cases
from napari_shapemaps.errors import FileError
from tests.dicom_sets import SECRET, random_voxels, write_scan


@pytest.fixture
def cases_of(tmp_path):
    def read(text):
        (tmp_path / "cases.csv").write_text(text, encoding="utf-8")
        return read_cases(tmp_path / "cases.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "patient,visit,ct,graft\n007,1,scans/a,X\n008,,scans/b,Y\n",
        'Cohort\n\nPatient ID;Time point;CT path;graft\n007;1;scans\\a;X\n\n008;;"scans/b";Y\n',
    ],
)
def test_tables_as_people_write_them(tmp_path, cases_of, text):
    first, second = cases_of(text)
    columns = {"patient": "007", "visit": "1", "graft": "X"}
    assert first == Case("007_1", tmp_path / "scans" / "a", None, {}, columns)
    assert second.name == "008"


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
    assert [case.name for case in read_cases(tmp_path / "cases.xlsx")] == [
        "4_day 91",
        "4_day 0",
    ]


def test_one_column_may_hold_scans_and_landmarks(tmp_path, cases_of, write_case):
    write_scan(tmp_path / "scan", random_voxels())
    scan, marked = cases_of(f"path\nscan\n{write_case(tmp_path, 'a', 1)}\n")
    assert (scan.name, scan.ct, scan.landmarks) == ("case-1", tmp_path / "scan", None)
    assert (marked.name, marked.ct, marked.landmarks.suffix) == ("case-2", None, ".csv")


def test_other_columns_of_paths_are_dropped(tmp_path, cases_of):
    (tmp_path / SECRET / "mask").mkdir(parents=True)
    (case,) = cases_of(f"ct,mask,archive,day,leak\na,{SECRET}/mask,D:\\{SECRET},1/2/2020,n/a\n")
    assert set(case.columns) == {"leak"}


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


def cohort_of(cases):
    return Cohort(cases, [Outcome("analysed")] * len(cases))


@pytest.mark.parametrize(
    ("patients", "visits", "order"),
    [
        ("aaa", "12 -1 1.5", "-1 1.5 12"),
        ("aaa", "V10 v2 V1", "V1 v2 V10"),
        ("aaaaa", "1year 30d 6months discharge pre-op", "pre-op discharge 30d 6months 1year"),
        ("aabbb", "6months 1year discharge 6months 1year", "discharge 6months 1year"),
        ("aabbcc", "early late early middle middle late", "early middle late"),
        ("aabb", "discharge 12months discharge 6months", "discharge 6months 12months"),
    ],
)
def test_visit_order(cases_of, patients, visits, order):
    rows = [
        f"{patient},{visit},a\n" for patient, visit in zip(patients, visits.split(), strict=True)
    ]
    assert cohort_of(cases_of("patient,visit,ct\n" + "".join(rows))).visit_names == order.split()


@given(st.lists(st.lists(st.sampled_from("wxyz"), min_size=1, unique=True), min_size=1, max_size=5))
def test_a_baseline_never_depends_on_other_patients(histories):
    cases = [
        Case(f"{patient}{visit}", None, None, {}, {"patient": f"p{patient}", "visit": visit})
        for patient, visits in enumerate(histories)
        for visit in visits
    ]
    visits = cohort_of(cases).visits
    assert visits["case"].tolist() == [case.name for case in cases]
    assert visits["first_visit"].tolist() == [own[0] for own in histories for _ in own]


@pytest.mark.parametrize(
    ("columns", "later", "first", "visits", "days"),
    [
        ("visit", "2021-01-05", "2020-12-31", ["day 5", "day 0"], [5, 0]),
        ("visit", "05/01/2021", "31/12/2020", ["day 5", "day 0"], [5, 0]),
        ("visit", "05/01/2022", "01/02/2020", ["visit 2", "visit 1"], [None, None]),
        ("Scan date", "5 Jan 2021", "31 Dec 2020", ["day 5", "day 0"], [5, 0]),
        ("visit,date", "b,5.1.2021", "c,31.12.2020", ["b", "c"], [5, 0]),
        ("visit,date", "V2,2020-01-01", "V1,2020-01-01", ["V2", "V1"], [None, None]),
        ("visit,days", "b,35", "c,30", ["b", "c"], [5, 0]),
    ],
)
def test_dates_become_days(cases_of, columns, later, first, visits, days):
    cases = cases_of(f"patient,{columns},ct\nP,{later},a\nP,{first},b\n")
    assert [case.columns for case in cases] == [{"patient": "P", "visit": name} for name in visits]
    assert [case.days for case in cases] == days
    assert cohort_of(cases).histories == {"P": [1, 0]}


def test_names_and_other_dates_stay_behind(cases_of):
    header = "patient,ct,Patient name,MRN,Date of birth,operated,graft name,age"
    (case,) = cases_of(f"{header}\nP,a,Smith,12,1950,2020-03-01,Type A,70\n")
    assert case.columns == {"patient": "P", "graft name": "Type A", "age": "70"}
