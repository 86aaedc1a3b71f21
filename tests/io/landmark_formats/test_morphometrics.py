import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from napari_shapemaps import (
    ChoiceNeeded,
    read_landmarks,
    write_landmarks,
)
from napari_shapemaps.errors import FileError
from tests.io.landmark_samples import (
    IDAV,
    MORPHOLOGIKA,
    NAN,
    NTS,
    TPS,
    picture,
    read,
)


def test_tps_scales_after_marking_gaps(tmp_path):
    landmarks = read(tmp_path, "wings.tps")
    assert_array_equal(landmarks.coords, [[[5, 10], [NAN, NAN]], [[3, 1], [0.5, 2]]])
    assert (landmarks.example_names, landmarks.ordering) == (("007", "second"), "specimens")
    assert "Curves were left out" in landmarks.notes[0]


def test_tps_curves_on_request(tmp_path):
    landmarks = read(tmp_path, "wings.tps", curves="yes")
    assert landmarks.names == ("1", "2", "curve 1: 1")
    assert landmarks.coords[:, 2].tolist() == [[2.5, 3], [1.75, 2]]


def test_tps_y_runs_up_from_the_bottom_of_its_picture(tmp_path):
    path = picture(tmp_path, "wing.png", height=30)
    landmarks = read(tmp_path, "wings.tps")
    first, second = landmarks.images
    assert first.path.samefile(path)
    assert second is None
    assert_allclose(first.to_pixels @ [*landmarks.coords[0, 0], 1], [10, 29 - 20, 1])


def test_tps_keeps_its_picture_and_scale_when_written_again(tmp_path):
    picture(tmp_path, "wing.png")
    before = read(tmp_path, "wings.tps").select(examples=0)
    after = read_landmarks(write_landmarks(before, tmp_path / "again.tps"))
    assert_allclose(after.coords, before.coords)
    assert_allclose(after.images[0].to_pixels, before.images[0].to_pixels)


def test_tps_scales_all_specimens_or_none(tmp_path):
    landmarks = read(tmp_path, "a.tps", TPS.replace("0,25", ""))
    assert landmarks.coords[0, 0].tolist() == [10, 20]
    assert any("Only 1 of 2 specimens have a SCALE" in note for note in landmarks.notes)


def test_tps_keeps_real_negatives_and_asks_when_in_doubt(tmp_path):
    assert read(tmp_path, "a.tps", "lm=1\n-0.5 -1 2").coords.tolist() == [[[-0.5, -1, 2]]]
    square = "LM=3\n-1 -1\n-1 1\n1 1\n"
    with pytest.raises(ChoiceNeeded, match="Set missing"):
        read(tmp_path, "a.tps", square)
    assert not read(tmp_path, "a.tps", square, missing="no").missing.any()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tps", "LM=3\n1 2\n3 4\n", "line 1: declares 3 points but holds 2"),
        ("a.tps", "LM=1\n1 2\nLM=2\n1 2\n3 4", "line 3: this specimen has 2 points"),
        ("a.tps", "LM=1\n1 2\nID=a\n3 4\n", "line 4: holds a position outside"),
        ("a.tps", "LM=2\n1 2\n3 four\n", "line 3: 'four' is not a number"),
        ("a.tps", "LM3=1\n1 2\n", "line 2: should hold 3 numbers"),
        ("a.txt", MORPHOLOGIKA.replace("5 6\n", ""), "line 2: declares 4 points but holds 3"),
        ("a.nts", NTS + "5\n", "line 6: holds more"),
        ("a.pts", IDAV.replace("\n2\n", "\n3\n"), "line 2: declares 3 points"),
    ],
)
def test_mistakes_are_named_with_their_line(tmp_path, name, text, message):
    with pytest.raises(FileError, match=f"{name}, {message}"):
        read(tmp_path, name, text)


def test_morphologika(tmp_path):
    landmarks = read(tmp_path, "skulls.txt")
    assert_array_equal(landmarks.coords, [[[1, 2], [3, 4]], [[5, 6], [NAN, NAN]]])
    assert landmarks.example_names == ("first one", "second")


def test_nts_with_numeric_labels_touching_numbers_and_a_missing_code(tmp_path):
    landmarks = read(tmp_path, "wings.nts")
    assert_array_equal(landmarks.coords, [[[0.1, -0.2], [0.3, 0.4]], [[1, 2], [NAN, NAN]]])
    assert landmarks.example_names == ("11", "12")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1 2B 2 0\nAN-1 1 2\nAN-2 3 4", ("AN-1", "AN-2")),
        ("1 2E 2 0\n1 2 a 3 4 b", ("a", "b")),
        ("1 2L 2L 0\na b\nx y\n1 2 3 4", ("a", "b")),
        ("1 2L 2 1 9999 Dim=2\n\nleft wing\nright wing\n1 2\n3e-0 4", ("left wing", "right wing")),
    ],
)
def test_nts_label_places(tmp_path, text, names):
    landmarks = read(tmp_path, "a.dta", text)
    assert (landmarks.example_names, landmarks.coords.tolist()) == (names, [[[1, 2]], [[3, 4]]])


def test_nts_asks_for_a_dimension_that_could_be_either(tmp_path):
    text = "1 1 6 0\n1 2 3 4 5 6"
    with pytest.raises(ChoiceNeeded, match="2 landmarks in 3D"):
        read(tmp_path, "a.nts", text)
    assert read(tmp_path, "a.nts", text, dimensions="3").coords.shape == (1, 2, 3)


def test_a_short_nts_file_is_read_only_on_request(tmp_path):
    text = "1 2 4 0\n1 2 3 4 5"
    with pytest.raises(ChoiceNeeded, match="declares 8 values but holds 5"):
        read(tmp_path, "a.nts", text)
    landmarks = read(tmp_path, "a.nts", text, incomplete="keep")
    assert landmarks.n_examples == 1
    assert "declares 8 values but holds 5" in landmarks.notes[0]


def test_idav(tmp_path):
    landmarks = read(tmp_path, "skull.pts")
    assert_array_equal(landmarks.coords, [[[1, 2, 3], [NAN] * 3]])
    assert landmarks.names == ("S000", "S001")


@pytest.mark.parametrize("layout", ["rows-xyxy", "rows-xxyy", "columns-xyxy", "columns-xxyy"])
def test_a_matrix_of_outlines_offers_its_layout_first(tmp_path, layout):
    angle = np.linspace(0, 6, 12)
    outline = np.column_stack([20 + 9 * np.cos(angle), 15 + 5 * np.sin(angle)])
    coords = outline + np.random.default_rng(0).normal(0, 0.3, (6, 12, 2))
    matrix = (coords if layout.endswith("xyxy") else coords.transpose(0, 2, 1)).reshape(6, -1)
    np.savetxt(tmp_path / "shapes.txt", matrix if layout.startswith("rows") else matrix.T)
    pictures = [picture(tmp_path, f"{number}.png") for number in range(8, 14)]
    with pytest.raises(ChoiceNeeded) as asked:
        read_landmarks(tmp_path / "shapes.txt")
    assert next(iter(asked.value.choices)) == layout
    landmarks = read_landmarks(tmp_path / "shapes.txt", layout=layout, pixels="2")
    assert_allclose(landmarks.coords, coords)
    assert [image.path for image in landmarks.images] == pictures
    assert_array_equal(landmarks.images[0].to_pixels, np.diag([2, 2, 1]))


@pytest.mark.parametrize("header", ["1 4 3 0 dim=3", "1 4 3 0", "1 4 3 1 -999 DIM=3"])
def test_an_nts_matrix_of_three_columns_is_one_specimen(tmp_path, header):
    points = np.arange(12.0).reshape(4, 3) ** 2
    for number in 1, 2:
        np.savetxt(tmp_path / f"{number}.nts", number * points, header=f'"a\n{header}', comments="")
    assert_array_equal(read_landmarks(tmp_path).coords, [points, 2 * points])


def test_the_rows_of_one_nts_specimen_name_its_landmarks(tmp_path):
    wing = read(tmp_path, "wing.nts", "'a remark\n1 3B 2 0\ntip 1 2\nbase 3 4\nvein 5 7")
    assert (wing.names, wing.example_names) == (("tip", "base", "vein"), ("wing",))
