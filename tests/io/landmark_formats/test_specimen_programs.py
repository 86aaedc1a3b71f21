"""StereoMorph, MorphoJ, MeshLab, Amira, and rows of a name and its coordinates."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from napari_shapemaps import ChoiceNeeded, read_landmarks
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import is_landmark_file
from tests.io.landmark_samples import AMIRA, MORPHOJ, NAN, STEREOMORPH, picture, read, saved

UNSCALED = re.sub(r"\t<(\w+\.scaled|scaling)[ >].*?</\1>\n", "", STEREOMORPH, flags=re.DOTALL)


def test_stereomorph_gives_lengths_that_lie_on_their_picture(tmp_path):
    picture(tmp_path, "fish.jpg")
    fish = read(tmp_path, "fish.txt")
    assert_array_equal(fish.coords, [[[5, -10], [NAN, NAN]]])
    assert (fish.names, fish.units, fish.ordering) == (("fin 1", "eye"), "cm", "specimens")
    assert_allclose(fish.images[0].to_pixels @ [5, -10, 1], [10, 20, 1])
    assert read(tmp_path, "fish.txt", scale="no").coords[0, 0].tolist() == [10, 20]


def test_stereomorph_curves_are_sampled_evenly(tmp_path):
    fish = read(tmp_path, "fish.txt", curve_points="3")
    assert fish.names[2:] == ("back: 1", "back: 2", "back: 3")
    assert fish.coords[0, 2:].tolist() == [[1, 2], [5, 2], [9, 2]]


@pytest.mark.parametrize(
    "body",
    [
        "<landmarks type=matrix rownames=TRUE as.numeric=TRUE>\na\t1\t2\t3\nb\t4\t5\t6",
        "<landmarks type=matrix rownames=TRUE colnames=TRUE nrow=2 ncol=3 >\n"
        "\t\tx\ty\tz\n\ta\t1\t2\t3\n\tb\t4\t5\t6",
        "<landmarks type=matrix rownames=FALSE nrow=2 ncol=3 >\n1\t2\t3\n4\t5\t6",
        "<landmarks type=array dim=2,3,1 as.numeric=TRUE >\n1\t2\t3\n4\t5\t6",
        "<landmarks type=matrix rownames=FALSE >\n1\t2\t3\n4\t5\t6\n"
        "<landmarks type=array dim=2,3 as.numeric=TRUE >",
    ],
)
def test_stereomorph_as_its_versions_write_it(tmp_path, body):
    text = f"<shapes>\n<image.name>a.jpg</image.name>\n{body}\n</landmarks>\n</shapes>\n"
    assert is_landmark_file(saved(tmp_path, "a.txt", text))
    assert read(tmp_path, "a.txt", text).coords.tolist() == [[[1, 2, 3], [4, 5, 6]]]


def test_a_folder_never_mixes_lengths_with_pixels(tmp_path):
    saved(tmp_path, "a.txt", STEREOMORPH)
    saved(tmp_path, "b.txt", UNSCALED)
    saved(tmp_path, "c.txt", "<shapes type=list>\n</shapes>\n")
    fish = read_landmarks(tmp_path)
    assert (fish.coords[:, 0].tolist(), fish.units) == ([[10, 20], [10, 20]], "px")
    assert "not digitised yet: c.txt" in " ".join(fish.notes)
    wings = [
        saved(tmp_path, f"{n}.tps", f"LM=1\n4 6\n{scale}")
        for n, scale in enumerate(["SCALE=2", ""])
    ]
    assert read_landmarks(wings).coords.tolist() == [[[4, 6]], [[4, 6]]]


def test_morphoj(tmp_path):
    wings = read(tmp_path, "morphoj.txt")
    assert_array_equal(wings.coords[1], [[1, 3], [NAN, NAN], [9, 8], [0, 6]])
    assert (wings.example_names, wings.ordering) == (("07", "08"), "specimens")
    with pytest.raises(FileError, match="lacks the column of coordinate 3"):
        read(tmp_path, "a.txt", MORPHOJ.replace("RawCoord3", "Size"))


def test_morphoj_prefers_raw_coordinates_and_asks_for_the_dimension(tmp_path):
    header = [f"{kind}Coord{n}" for kind in ("Proc", "Raw") for n in range(1, 7)]
    text = ",".join(["Id", *header]) + "\n" + ",".join(map(str, range(13)))
    with pytest.raises(ChoiceNeeded, match="Set dimensions"):
        read(tmp_path, "a.csv", text)
    assert read(tmp_path, "a.csv", text, dimensions="3").coords[0, 0].tolist() == [7, 8, 9]
    assert read(tmp_path, "a.csv", text, dimensions="2", coordinates="proc").coords[0, 0, 0] == 1


def test_meshlab_points_that_are_not_active_are_missing(tmp_path):
    skull = read(tmp_path, "skull.pp")
    assert_array_equal(skull.coords, [[[1, 2, 3], [NAN] * 3]])
    assert skull.names == ("a", "b")


def test_amira_sets_are_examples_as_text_and_as_bytes(tmp_path):
    coords = np.array([[[1, 2, 3], [4, 5, 6]], [[1.5, 2, 3], [4, 5, 7]]], "<f4")
    header = AMIRA.replace("3D ASCII", "BINARY-LITTLE-ENDIAN").split("\n@1\n")[0].encode()
    binary = header + b"\n@1\n" + coords[0].tobytes() + b"\n@2\n" + coords[1].tobytes()
    for skull in read(tmp_path, "skull.landmarkAscii"), read(tmp_path, "a.am", binary):
        assert (skull.coords.tolist(), skull.units) == (coords.tolist(), "um")
    with pytest.raises(FileError, match="declares 3 points but holds 2"):
        read(tmp_path, "a.am", AMIRA.replace("Markers 2", "Markers 3"))


@pytest.mark.parametrize(
    "text",
    [
        "rib 1\t1.5\t2\t3\nrib 2\t4\t5\t6\napex\tNA\tNA\tNA\n",
        "rib 1 1,5 2 3\nrib 2 4 5 6\napex NA NA NA\n",
        "Skull 4\n\nrib 1;1,5;2;3\nrib 2;4;5;6\napex;;;\n",
        '1,"rib 1",1.5,2,3\n2,"rib 2",4,5,6\n3,apex,,,\n',
        '"V1" "V2" "V3"\n"rib 1" 1.5 2 3\n"rib 2" 4 5 6\n"apex" NA NA NA\n',
        '"x" "y" "z"\n"rib 1" 1.5 2 3\n"rib 2" 4 5 6\n"apex" NA NA NA\n',
        '"","x","y","z"\n"rib 1",1.5,2,3\n"rib 2",4,5,6\n"apex",NA,NA,NA\n',
    ],
)
def test_rows_of_a_name_and_a_position(tmp_path, text):
    skull = read(tmp_path, "a.txt", text)
    assert_array_equal(skull.coords, [[[1.5, 2, 3], [4, 5, 6], [NAN] * 3]])
    assert skull.names == ("rib 1", "rib 2", "apex")


@pytest.mark.parametrize("names", [("Homo sapiens 1", "Pan", "Pongo"), ("31", "7", "12")])
def test_rows_of_a_name_and_a_whole_specimen(tmp_path, names):
    coords = np.arange(24).reshape(3, 4, 2) + 0.5
    rows = [
        ";".join([name, *map(str, row.ravel())]) for name, row in zip(names, coords, strict=True)
    ]
    skulls = read(tmp_path, "a.csv", "\n".join(rows))
    assert_array_equal(skulls.coords, coords)
    assert (skulls.example_names, skulls.ordering) == (names, "specimens")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,a,1,2\n1,b,3,4\n2,a,5,6\n2,b,7,8\n", "repeats its landmarks"),
        ("a,1,2,3,0.9\nb,4,5,6,0.8\n", "has no header"),
        ("a\t1\t2\t3\nb\t4\t5\t6\nc\t7\t8\n", "line 3: should hold a name and 3 numbers"),
    ],
)
def test_rows_that_need_a_header_or_a_number(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read(tmp_path, "a.csv", text)
