from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_shapemaps.timeline import date_readings, scan_day, without_dates
from tests.dicom_sets import random_voxels, write_scan

FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y_%m_%d", "%Y%m%d", "%Y%m%d101500", "%Y-%m-%dT10:15:00Z"),
    *("%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%A, %B %d, %Y"),
)
DAYS = st.dates(date(1990, 1, 1), date(2060, 1, 1))


@given(DAYS, st.sampled_from(FORMS), st.sampled_from(["{}", "1 year ({})", "{} follow-up"]))
def test_a_date_is_read_and_taken_out_of_any_name(day, form, name):
    text = name.format(day.strftime(form))
    assert date_readings([text])[0].days == (day.toordinal(),)
    assert without_dates(text) == name.format("").strip(" ()")


@given(
    st.lists(DAYS, min_size=1, max_size=4), st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%m-%d-%Y"])
)
def test_a_column_is_read_both_ways_until_a_day_passes_twelve(days, form):
    readings = [each.days for each in date_readings([day.strftime(form) for day in days])]
    assert tuple(day.toordinal() for day in days) in readings
    is_clear = any(day.day > 12 for day in days) or all(day.day == day.month for day in days)
    assert len(readings) == 2 - is_clear


def test_months_serial_numbers_and_mixed_conventions():
    assert [each.is_exact for each in date_readings(["Mar 2024", "2025-02"])] == [False]
    assert date_readings(["45355"], serials=True)[0].days == (date(2024, 3, 4).toordinal(),)
    assert date_readings(["45355"]) == date_readings(["13/01/2024", "01/13/2024"]) == []


@pytest.mark.parametrize(
    "name", ["12 months", "V1", "1.10", "MAR01", "P2024", "30-day", "1.2.840.1"]
)
def test_other_names_are_no_dates(name):
    assert without_dates(name) == name


def test_a_scans_day_is_that_of_the_chosen_series_and_never_a_placeholder(tmp_path):
    voxels = random_voxels((1, 3, 4, 4))
    write_scan(tmp_path / "both", voxels, StudyDate="20240304")
    assert scan_day([tmp_path / "both"]) == date(2024, 3, 4).toordinal()
    write_scan(tmp_path / "both", voxels, series=9, study="later", StudyDate="20250220")
    assert scan_day([tmp_path / "both"]) is None
    assert scan_day([tmp_path / "both"], "9") == date(2025, 2, 20).toordinal()
    write_scan(tmp_path / "blanked", voxels, StudyDate="19000101")
    assert scan_day([tmp_path / "blanked"]) is scan_day([tmp_path / "gone"]) is scan_day([]) is None
