import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from napari_shapemaps import (
    ChoiceNeeded,
    read_landmarks,
)
from napari_shapemaps.errors import FileError
from tests.io.landmark_samples import (
    TABLE,
    TEXTS,
    read,
    saved,
)

COORDS = [[[1.5, 2], [3, 4]], [[5, 6], [7, 8.25]]]
HEADER, BODY = TABLE.split("\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        "# " + TABLE.replace(",", "  "),
        "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
        "Stent 4, second scan\n\n" + TABLE.replace("\n", ",\n") + ",,,,\n  \n",
        "Frame No.,Landmark ID,Position X,Position Y,LABEL\n" + BODY,
        f"{HEADER}\n,,mm,mm,\n{BODY}Total,,16.5,20.25,\n",
        HEADER + "\n2.0,a,5,6,1\n2,B,7,8.25,2\n1,a ,1.5,2,1.0\n1,b,3,4,2\n",
        "x,y,z,label,landmark,t\n1.5,2,,1,a,5 ms\n3,4,,2,b,5 ms\n5,6,,1,a,10 ms\n7,8.25,,2,b,10 ms",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    landmarks = read(tmp_path, "a.csv", text)
    assert landmarks.coords.tolist() == COORDS
    assert ([name.lower() for name in landmarks.names], [*landmarks.labels]) == (["a", "b"], [1, 2])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,b,1,1,2", "has landmark b a second time in frame 2"),
        ("3,a,about 1,1,1", "'about 1' is not a number"),
        ('3,a,"1,234",1,1', "'1,234' could be a decimal or thousands"),
        ("3,a,inf,1,1", "has an infinite coordinate"),
        ("3,a,1,5,2,5,1", "has more cells than the header"),
        ('3,"a,1,1,1', "has a quote that is never closed"),
        (",a,1,1,1", "names no frame"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(FileError, match=f"a.csv, line 7: {message}"):
        read(tmp_path, "a.csv", f"{TABLE}\n{row}\n")


def test_one_odd_spelling_far_down_a_long_table(tmp_path):
    rows = "".join(f"{row // 4};{row % 4};1,250;2,5\n" for row in range(300_000))
    landmarks = read(tmp_path, "a.csv", f"frame;landmark;x;y\n{rows}75000;0;−1,5;2\n")
    assert landmarks.coords[[0, -1], 0].tolist() == [[1.25, 2.5], [-1.5, 2]]


def test_absent_rows_and_half_positions_are_gaps(tmp_path):
    landmarks = read(tmp_path, "a.csv", "frame,landmark,x,y\n1,p10,1,2\n2,p9,3,\n2,p10,5,6\n")
    assert landmarks.names == ("p9", "p10")
    assert landmarks.missing.tolist() == [[True, False], [True, False]]
    assert "lack a coordinate" in landmarks.notes[0]


def test_unknown_key_columns_are_asked_for(tmp_path):
    text = "Bild,Punkt,x,y,label\n" + BODY
    with pytest.raises(ChoiceNeeded, match="Which column names the frame"):
        read(tmp_path, "a.csv", text)
    assert read(tmp_path, "a.csv", text, frame="bild", landmark="Punkt").coords.tolist() == COORDS


def test_unnamed_landmarks_go_by_order_only_if_no_row_is_absent(tmp_path):
    text = "frame,x,y\n1,1.5,2\n1,3,4\n2,5,6\n"
    assert read(tmp_path, "a.csv", text + "2,7,8.25").coords.tolist() == COORDS
    with pytest.raises(FileError, match="2 points in frame 1 but 1 in frame 2"):
        read(tmp_path, "a.csv", text)


def test_labels_may_be_words(tmp_path):
    text = TABLE.replace(",1\n", ",ring\n").replace(",2\n", ",\n")
    assert read(tmp_path, "a.csv", text).labels.tolist() == [1, 0]


def test_units_come_from_the_header_and_must_agree(tmp_path):
    assert read(tmp_path, "a.csv", "x (mm),y [millimeters]\n1,2").units == "mm"
    with pytest.raises(FileError, match="cm and mm"):
        read(tmp_path, "a.csv", "x_mm,y_cm\n1,2")


@pytest.mark.parametrize(
    "columns", ["a_x,a_y,b_x,b_y", "X1,Y1,X2,Y2", "x.a,y.a,x.b,y.b", "hipX,hipY,toeX,toeY"]
)
def test_wide_tables(tmp_path, columns):
    text = TEXTS["wide.csv"].replace("a_x,a_y,b_x,b_y", columns)
    assert read(tmp_path, "a.csv", text).coords.tolist() == COORDS


def test_wide_specimens_keep_their_order_and_names(tmp_path):
    landmarks = read(tmp_path, "a.csv", "ID,sex,x1,x2,y1,y2\n09,f,1.5,3,2,4\n007,m,5,7,6,8.25\n")
    assert landmarks.coords.tolist() == COORDS
    assert (landmarks.example_names, landmarks.ordering) == (("09", "007"), "specimens")


def test_a_workbook_with_landmarks_on_two_sheets_asks_which(tmp_path):
    table = pd.read_csv(saved(tmp_path, "long.csv"))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"Notes": ["none"]}).to_excel(workbook, sheet_name="Read me")
        table[:2].to_excel(workbook, sheet_name="before")
        table.to_excel(workbook, sheet_name="after", startrow=2, startcol=1, index=False)
    with pytest.raises(ChoiceNeeded) as asked:
        read_landmarks(tmp_path / "a.xlsx")
    assert list(asked.value.choices) == ["before", "after"]
    assert read_landmarks(tmp_path / "a.xlsx", sheet="after").coords.tolist() == COORDS


def test_napari_points_are_in_array_order(tmp_path):
    assert read(tmp_path, "napari.csv").coords.tolist() == [[[20, 10], [40, 30.5]]]
    text = "index,axis-0,axis-1,axis-2\n0,0.0,2,1\n1,1.0,4,3\n"
    with pytest.raises(ChoiceNeeded, match="Set axes"):
        read(tmp_path, "a.csv", text)
    assert read(tmp_path, "a.csv", text, axes="tyx").coords.tolist() == [[[1, 2]], [[3, 4]]]
    volume = read(tmp_path, "a.csv", text, axes="zyx", spacing="1 1 5")
    assert volume.coords.tolist() == [[[1, 2, 0], [3, 4, 5]]]


def test_arrays(tmp_path):
    coords = np.arange(40.0).reshape(5, 4, 2)
    np.save(tmp_path / "a.npy", coords.transpose(1, 2, 0))
    np.savez(tmp_path / "a.npz", coords)
    np.savez(tmp_path / "b.npz", first=coords, second=-coords)
    assert_array_equal(read_landmarks(tmp_path / "a.npy").coords, coords)
    assert_array_equal(read_landmarks(tmp_path / "a.npz").coords, coords)
    with pytest.raises(ChoiceNeeded, match="Set array"):
        read_landmarks(tmp_path / "b.npz")


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", coords=COORDS, names=np.array(["a", "b"], dtype=object))
    np.save(tmp_path / "a.npy", np.array(COORDS, dtype=object))
    assert "pickled" in read_landmarks(tmp_path / "a.npz").notes[0]
    with pytest.raises(FileError, match="holds object"):
        read_landmarks(tmp_path / "a.npy")
