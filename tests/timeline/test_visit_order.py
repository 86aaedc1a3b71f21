from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.errors import InputError
from napari_shapemaps.timeline import by_file_names, by_names, by_times, common_order, order_visits

COURSES = [
    ("post-op", "follow-up"),
    ("discharge", "FU1", "FU2", "FU10"),
    ("baseline", "6", "12"),
    ("baseline", "V2", "v10"),
    ("pre-op", "discharge CT", "30d", "M6", "one year post-op", "1y6m", "2 yrs", "final"),
    ("Index", "6-week", "first follow-up"),
    ("-1", "1.5", "12"),
    ("T0", "T1", "T2"),
    ("before", "after"),
    ("day 0", "late"),
]


@given(st.sampled_from([own for own in COURSES if own[0] != "Index"]).flatmap(st.permutations))
def test_names_give_one_order_however_they_are_listed(names):
    order = order_visits(names, by_names(names))
    assert tuple(names[place] for place in order.places) in COURSES
    assert not order.caution


@given(st.permutations(range(6)))
def test_times_decide_over_the_order_given(times):
    order = order_visits([*"abcdef"], [by_times("the days", times)])
    assert [times[place] for place in order.places] == sorted(times)


def test_the_order_given_decides_only_what_is_open_and_says_so():
    names = ["6-week", "first follow-up", "Index"]
    order = order_visits(names, by_names(names))
    assert order.places == [2, 0, 1]
    assert "6-week, first follow-up" in order.caution and "Index" not in order.caution


def test_dates_overrule_what_is_only_usual_but_not_what_is_sure():
    def ordered(*names):
        return order_visits(names, [by_times("the dates", [0, 30]), *by_names(names)]).places

    assert ordered("discharge", "baseline") == [0, 1]
    with pytest.raises(InputError, match="By the dates, '1 year' comes before 'discharge', but"):
        ordered("1 year", "discharge")


@pytest.mark.parametrize(
    ("files", "places"),
    [
        (["p/12months", "p/discharge"], [1, 0]),
        (["P01_M12_ct.nii.gz", "P01_M6_ct.nii.gz"], [1, 0]),
        (["2025-02-20/ct.nii", "2024-03-04/ct.nii"], [1, 0]),
        (["1 year/visit2", "1 year/visit1"], [1, 0]),
        (["series_17.nii", "series_3.nii"], None),
        (["a 4D CT", "b 3D CT"], None),
    ],
)
def test_the_names_of_files(files, places):
    order = order_visits(files, by_file_names([*map(Path, files)], is_firm=True))
    assert (order.places, bool(order.caution)) == (places or [0, 1], places is None)


@pytest.mark.parametrize(
    ("histories", "order"),
    [
        (["6M 1y", "discharge 6M 1y"], "discharge 6M 1y"),
        (["early late", "early middle", "middle late"], "early middle late"),
        (["discharge 12M", "discharge 6M"], "discharge 6M 12M"),
    ],
)
def test_all_patients_visits_along_one_axis(histories, order):
    assert common_order([own.split() for own in histories]) == order.split()
