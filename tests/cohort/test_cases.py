import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.cohort.cases import Case, read_cases
from napari_shapemaps.cohort.options import parse_pairs, sort_options
from napari_shapemaps.cohort.visits import visit_order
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
        "4_2021-03-01",
        "4_2020-11-30",
    ]


def test_one_column_may_hold_scans_and_landmarks(tmp_path, cases_of, write_case):
    write_scan(tmp_path / "scan", random_voxels())
    scan, marked = cases_of(f"path\nscan\n{write_case(tmp_path, 'a', 1)}\n")
    assert (scan.name, scan.ct, scan.landmarks) == ("case-1", tmp_path / "scan", None)
    assert (marked.name, marked.ct, marked.landmarks.suffix) == ("case-2", None, ".csv")


def test_other_columns_of_paths_are_dropped(tmp_path, cases_of):
    (tmp_path / SECRET / "mask").mkdir(parents=True)
    (case,) = cases_of(f"ct,mask,archive,day,leak\na,{SECRET}/mask,D:\\{SECRET},1/2/2020,n/a\n")
    assert set(case.columns) == {"day", "leak"}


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
        parse_pairs("Segments = 8; scan=5.2, noise=0,1 phase-order=2,3,1 units=mm")
    )
    assert options.settings == {"n_segments": 8, "noise": 0.1}
    assert (options.for_scan, options.for_landmarks) == ({"scan": "5.2"}, {"units": "mm"})
    assert options.phase_order == (2, 3, 1)


@pytest.mark.parametrize(
    ("patients", "visits", "order"),
    [
        ("aaa", "12 -1 1.5", "-1 1.5 12"),
        ("aaa", "V10 v2 V1", "V1 v2 V10"),
        ("aa", "2021-01-05 2020-12-31", "2020-12-31 2021-01-05"),
        ("aa", "31/12/2020 05/01/2021", "31/12/2020 05/01/2021"),
        ("aabbb", "6months 1year discharge 6months 1year", "discharge 6months 1year"),
        ("aabb", "pre post pre late", "pre post late"),
    ],
)
def test_visit_order(patients, visits, order):
    assert visit_order(patients, visits.split()) == order.split()
