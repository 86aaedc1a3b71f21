import pytest
from numpy.testing import assert_array_equal

from napari_shapemaps import (
    ChoiceNeeded,
    read_landmarks,
)
from napari_shapemaps.errors import FileError
from tests.io.landmark_samples import (
    FCSV,
    NAN,
    picture,
    read,
)


def test_markups_come_in_lps_with_only_defined_points(tmp_path):
    landmarks = read(tmp_path, "points.mrk.json")
    assert_array_equal(landmarks.coords, [[[-1, -2, 3], [NAN] * 3, [NAN] * 3, [4, 5, 6]]])
    assert landmarks.names == ("a", "b", "c", "a (2)")
    assert (landmarks.units, landmarks.example_names) == ("mm", ("points",))


def test_fcsv_drops_the_stale_coordinates_of_unplaced_points(tmp_path):
    landmarks = read(tmp_path, "points.fcsv")
    assert_array_equal(landmarks.coords, [[[-1, -2, 3], [NAN] * 3]])
    assert landmarks.names == ("apex, left", "base")


@pytest.mark.parametrize(("flag", "x"), [("0", -1), ("1", 1), ("LPS", 1)])
def test_fcsv_coordinate_flags(tmp_path, flag, x):
    assert read(tmp_path, "a.fcsv", FCSV.replace("RAS", flag)).coords[0, 0, 0] == x


def test_fcsv_in_voxels_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"line 2: .*neither RAS nor LPS"):
        read(tmp_path, "a.fcsv", FCSV.replace("RAS", "2"))


def test_slicer_3_lists_start_with_the_label_and_are_ras(tmp_path):
    landmarks = read(tmp_path, "a.fcsv", "# Fiducial List file a\n# numPoints = 1\nAC,1,2,3,1,1\n")
    assert (landmarks.names, landmarks.coords.tolist()) == (("AC",), [[[-1, -2, 3]]])


def test_slicer_table(tmp_path):
    assert_array_equal(read(tmp_path, "slicer.csv").coords, [[[-1, -2, 3], [NAN] * 3]])


def test_mitk_orders_steps_matches_ids_and_applies_geometry(tmp_path):
    landmarks = read(tmp_path, "points.mps")
    assert (landmarks.example_names, landmarks.names) == (("2", "5", "10"), ("1", "4"))
    gap = [NAN] * 3
    assert_array_equal(landmarks.coords, [[[7, 8, 9], [4, 5, 6]], [gap, gap], [gap, [104, 1, 3]]])


def test_old_mitk_files_have_no_time_series(tmp_path):
    point = "<point><id>0</id><x>1</x><y>2</y><z>3</z></point>"
    text = f"<point_set_file><point_set>{point}</point_set></point_set_file>"
    assert read(tmp_path, "a.mps", text).coords.tolist() == [[[1, 2, 3]]]


def test_elastix_points_and_transformix_output(tmp_path):
    assert read(tmp_path, "elastix.txt").coords.tolist() == [[[1, 2, 3], [4, 5, 6]]]
    assert read(tmp_path, "outputpoints.txt").coords.tolist() == [[[3.5, 4]]]


@pytest.mark.parametrize("keyword", ["index\n", ""])
def test_elastix_indices_need_a_spacing(tmp_path, keyword):
    text = f"{keyword}1\n1 2 3\n"
    with pytest.raises(ChoiceNeeded, match="Set spacing"):
        read(tmp_path, "a.txt", text)
    landmarks = read(tmp_path, "a.txt", text, spacing="0,5 0,5 2", origin="-10, 0, 0")
    assert landmarks.coords.tolist() == [[[-9.5, 1, 6]]]


def test_a_bare_list_asks_one_thing_at_a_time(tmp_path):
    options = {}
    for option, answer in {"space": "Voxels", "base": "1", "spacing": "1 x 1 x 2.5"}.items():
        with pytest.raises(ChoiceNeeded) as asked:
            read(tmp_path, "a.txt", "1\t2\t3\t\r\n", **options)
        assert asked.value.option == option
        options[option] = answer
    assert read_landmarks(tmp_path / "a.txt", **options).coords.tolist() == [[[0, 1, 5]]]


@pytest.mark.parametrize("spacing", ["0", "1 2", "-1", "wide", "nan"])
def test_a_useless_spacing_is_asked_for_again(tmp_path, spacing):
    with pytest.raises(ChoiceNeeded, match="cannot be used"):
        read(tmp_path, "a.txt", "1 2 3", space="voxels", base="0", spacing=spacing)


@pytest.mark.parametrize("row", ["1.5 2 3", "1.5,2,3", "1.5, 2, 3", "1,5 2 3", "1,5;2;3"])
def test_spellings_of_a_bare_row(tmp_path, row):
    assert read(tmp_path, "a.csv", row, space="ras").coords.tolist() == [[[-1.5, -2, 3]]]


def test_a_flat_list_needs_its_base_only_beside_a_picture(tmp_path):
    assert read(tmp_path, "bare.txt").coords.tolist() == [[[1, 2], [3, 4]]]
    picture(tmp_path, "bare.jpg")
    with pytest.raises(ChoiceNeeded, match="Set base"):
        read(tmp_path, "bare.txt")
    assert read(tmp_path, "bare.txt", base="1").coords.tolist() == [[[0, 1], [2, 3]]]
