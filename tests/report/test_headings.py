import pytest

from napari_shapemaps.report import heading


@pytest.mark.parametrize(
    ("column", "units", "expected"),
    [
        ("path_length_mm", "mm", "Path length (mm)"),
        ("curvature_change_per_mm", "mm", "Curvature change (1/mm)"),
        ("curvature_per_m", "m", "Curvature (1/m)"),
        ("diameter_mm", "px", "Diameter (px)"),
        ("amplitude_lr_mm", "mm", "Amplitude left–right (mm)"),
        ("rotation_deg", "", "Rotation (°)"),
        ("path_length", "", "Path length"),
    ],
)
def test_a_heading_names_the_unit_where_it_is_known(column, units, expected):
    assert heading(column, units) == expected
