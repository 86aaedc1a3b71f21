"""What must not pass unnoticed in any format: placeholders, encodings, orderings, file names."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from napari_shapemaps import ChoiceNeeded, LandmarkSequence, read_landmarks, write_landmarks
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import is_landmark_file, read_table
from napari_shapemaps.numerals import parse_number
from tests.io.landmark_samples import TABLE, TEXTS, TPS, read, saved


def through_npy(folder, coords, **options):
    np.save(folder / "a.npy", coords)
    return read_landmarks(folder / "a.npy", **options)


def walk(seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.normal(0, [200, 200, 500], (12, 3))
        + [-400, 0, 900]
        + np.outer(range(60), [50, 0, 0])[:, None]
    )


def skulls(seed=0, count=24, dims=3):
    """Each in a place of its own."""
    rng = np.random.default_rng(seed)
    shapes = rng.uniform(-50, 50, (12, dims)) + rng.normal(0, 4, (count, 12, dims))
    return shapes + rng.normal(400, 100, (count, 1, dims))


def markups(path, labels, points, **fields):
    rows = [{"label": a, "position": list(b)} for a, b in zip(labels, points, strict=True)]
    path.write_text(json.dumps({"markups": [{"type": "Fiducial", "controlPoints": rows} | fields]}))
    return path


@pytest.mark.parametrize("code", [0, -1, 9999, -999])
@pytest.mark.parametrize("where", [np.s_[7, 3], np.s_[:9, 3], np.s_[5], np.s_[:, 2], np.s_[:, 2:4]])
@pytest.mark.parametrize("make", [walk, skulls, lambda: skulls(dims=2).round()])
def test_placeholders_are_gaps(tmp_path, make, where, code):
    coords, expected = make(), make()
    coords[where], expected[where] = code, np.nan
    assert_array_equal(through_npy(tmp_path, coords).coords, expected)


@pytest.mark.parametrize("make", [walk, skulls])
def test_a_landmark_that_is_the_origin_stays(tmp_path, make):
    coords = make() - make()[:, :4].mean(axis=1, keepdims=True)
    coords[:, 4] = 0
    assert_array_equal(through_npy(tmp_path, coords).coords, coords)


def test_a_path_may_start_at_the_origin_or_cross_it(tmp_path):
    for frame in 0, 30:
        coords = walk() - walk()[frame, 2]
        assert_array_equal(through_npy(tmp_path, coords).coords, coords)


def test_a_zero_that_could_be_either_is_asked_about(tmp_path):
    coords = skulls() - skulls()[3, 2]
    with pytest.raises(ChoiceNeeded, match="Landmark 3 is exactly 0 on every axis in example 4"):
        through_npy(tmp_path, coords)
    assert through_npy(tmp_path, coords, placeholders="missing").missing.sum() == 1
    assert not through_npy(tmp_path, coords, placeholders="keep").missing.any()


def test_undigitised_tps_specimens_are_gaps(tmp_path):
    text = "LM=0\nID=a\nLM=2\n0 0\n0 0\nID=b\nSCALE=2\nLM=2\n5 6\n7 9\nID=c\nSCALE=2\n"
    wings = read(tmp_path, "a.tps", text)
    assert wings.missing.tolist() == [[True, True], [True, True], [False, False]]
    assert wings.coords[2].tolist() == [[10, 12], [14, 18]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", TABLE.replace("\n1,", "\nMüller,").replace("\n2,", "\nMöller,")),
        (
            "a.csv",
            "frame,landmark,x,y\n" + "".join(f"{n},a,1,2\n" for n in range(9000)) + "1,ä,1,2",
        ),
        ("a.tps", TPS.replace("007", "Müller")),
        ("a.txt", TEXTS["named.txt"].replace("nasion", "Schädel")),
    ],
    ids=range(4),
)
def test_another_encoding_is_refused_and_not_skipped(tmp_path, name, text):
    assert is_landmark_file(saved(tmp_path, name, text.encode("cp1252")))
    with pytest.raises(FileError, match="Save it as UTF-8"):
        read_landmarks(tmp_path)


@pytest.mark.parametrize(
    ("separator", "column"),
    [(";", "1.219 632"), (";", "1,219 632"), ("\t", "1.219 632"), (";", "1.219 2.050")],
)
def test_what_could_be_thousands_is_refused(tmp_path, separator, column):
    rows = [separator.join(["a", "01.02.2020", cell]) for cell in column.split()[::-1] * 200]
    text = "\n".join([separator.join(["site", "day", "height"]), *sorted(rows, key=len)])
    with pytest.raises(FileError, match="could be a decimal or thousands"):
        read_table(saved(tmp_path, "a.csv", text))


@pytest.mark.parametrize(
    ("separator", "column", "first"),
    [
        (",", "1.219 632", 1.219),
        (";", "1.219 632 0.5", 1.219),
        (";", "1,219 2,050", 1.219),
        ("\t", "1.219 1632", 1.219),
        (";", "1.219,5 632", 1219.5),
        (";", "1.219.000 632", 1_219_000),
    ],
)
def test_the_rest_of_a_table_tells_its_decimal_mark(tmp_path, separator, column, first):
    text = "\n".join(f"site{separator}{cell}" for cell in ["height", *column.split()])
    assert read_table(saved(tmp_path, "a.csv", text))["height"][0] == first


def test_coordinates_may_have_three_decimals_throughout_but_no_thousands_points(tmp_path):
    assert read(tmp_path, "a.csv", "x;y\n1.219;12.500\n2.000;13.250").coords[0, 0, 0] == 1.219
    with pytest.raises(FileError, match=r"line 2: '1\.219' could be"):
        read(tmp_path, "a.csv", "x;y\n1.219;12\n632;13")


@given(st.floats(-1e9, 1e9), st.sampled_from([".", ",", ",.", ".,", " ,", "'."]))
def test_a_number_is_the_same_in_every_spelling(value, marks):
    text = f"{value:_.2f}".replace(".", marks[-1]).replace("_", marks[:-1])
    assert parse_number(text, decimal="") == round(value, 2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["{kind}{n}", "USNM{number}", "skull{n}", "patient {n}"])
def test_specimens_in_groups_are_no_frames(tmp_path, name, seed):
    shapes = skulls(seed)
    shapes += np.repeat([-900, 0, 900], 8)[:, None, None]
    for n, points in enumerate(shapes):
        stem = name.format(kind=("gorilla", "pan", "pongo")[n // 8], n=n, number=1000 + n * n)
        markups(tmp_path / f"{stem}.mrk.json", "abcdefghijkl", points)
    assert read_landmarks(tmp_path).ordering == "specimens"


@pytest.mark.parametrize(
    ("names", "ordering"),
    [("ann bob cem dan", "specimens"), ("m1 m2 m7 m9", "specimens"), ("t1 t2 t3 t4", "sequence")],
)
def test_named_rows_are_specimens_even_if_they_are_aligned(tmp_path, names, ordering):
    shapes = np.array([1, 2, 30, 4, 15, 40]) + np.random.default_rng(0).normal(0, 0.1, (4, 6))
    rows = [
        ",".join([name, *map(str, row)]) for name, row in zip(names.split(), shapes, strict=True)
    ]
    text = "\n".join([",Xnas,Ynas,Xbas,Ybas,Xear,Year", *rows])
    landmarks = read(tmp_path, "a.csv", text)
    assert (landmarks.ordering, landmarks.names) == (ordering, ("nas", "bas", "ear"))


@pytest.mark.parametrize(
    ("stem", "labels", "names"),
    [
        ("SMITH_John", "SMITH_John-1 SMITH_John-2", "1 2"),
        ("renamed", "SMITH_John-1 SMITH_John-3", "1 3"),
        ("Smith John 30%", "apex base SMITH_John_3", "apex base 3"),
        ("SMITH", "SMITH1 SMITH2", "1 2"),
        ("SMITH", "rib1 rib2", "rib1 rib2"),
        ("SMITH", "F-1 F-2", "F-1 F-2"),
        ("SMITH", "left-1 left-2 right-1 right-2", "left-1 left-2 right-1 right-2"),
    ],
)
def test_slicers_automatic_names_lose_the_name_of_their_list(tmp_path, stem, labels, names):
    path = markups(tmp_path / f"{stem}.mrk.json", labels.split(), skulls()[0, : len(names.split())])
    assert read_landmarks(path).names == tuple(names.split())


@pytest.mark.parametrize("suffix", [".csv", ".tps", ".mrk.json", ".fcsv"])
def test_names_of_files_are_written_only_on_request(tmp_path, suffix):
    for letter, points in zip("ABC", skulls(), strict=False):
        count = 12 - (letter == "C")  # which makes a note that names the file
        markups(tmp_path / f"SMITH_{letter}.mrk.json", "abcdefghijkl"[:count], points[:count])
    landmarks = read_landmarks(tmp_path)
    assert landmarks.example_names == ("SMITH_A", "SMITH_B", "SMITH_C")
    assert landmarks.select(examples=1).named_after == (tmp_path / "SMITH_B.mrk.json",)
    assert "SMITH" not in str(vars(landmarks.without_file_names()))
    for keep in False, True:
        files = write_landmarks(landmarks, tmp_path / f"out/a{suffix}", keep_file_names=keep)
        assert any("SMITH" in file.name + file.read_text() for file in files) == keep


def test_a_phase_outlives_the_name_of_its_file_and_a_stated_name_stays(tmp_path):
    stated = LandmarkSequence(np.ones((2, 1, 2)), example_names=["SMITH 30%", "SMITH 40%"])
    named = replace(stated, named_after=[tmp_path, tmp_path])
    assert named.without_file_names().example_names == ("30%", "40%")
    wings = read(tmp_path, "a.tps", "LM=1\n1 2\nID=w7\nLM=1\n3 4\nIMAGE=SMITH.jpg\n")
    assert wings.without_file_names().example_names == ("w7", "2")


def test_our_layer_as_napari_saves_it(tmp_path):
    coords = skulls(count=2)
    rows = [
        ",".join(
            map(str, [0, n, *(point[::-1] - 7) / [0.9, 0.7, 0.7], m, f"{n}0%", *point, "mm,cycle"])
        )
        for n, points in enumerate(coords)
        for m, point in enumerate(points)
    ]
    text = "\n".join(
        ["index,axis-0,axis-1,axis-2,axis-3,landmark,example,x,y,z,units,ordering", *rows]
    )
    saved_layer = read(tmp_path, "a.csv", text)
    assert_allclose(saved_layer.coords, coords)
    assert (saved_layer.example_names, saved_layer.summary[-14:]) == (
        ("00%", "10%"),
        "phases, 3D, mm",
    )
    with pytest.raises(FileError, match="they were moved"):
        read(tmp_path, "a.csv", text.replace(rows[0].split(",")[2], "5"))


@pytest.mark.parametrize("name", ["wide.csv", "long.csv"])
def test_a_remark_below_a_table_is_no_example(tmp_path, name):
    clean, remarked = (
        read(tmp_path, name, TEXTS[name] + end) for end in ("", "\nFiltered at 6 Hz\n")
    )
    assert remarked.example_names == clean.example_names
    assert_array_equal(remarked.coords, clean.coords)
