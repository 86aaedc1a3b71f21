"""Long C3D files, TRC with other separators, Vicon Nexus and SLEAP."""

import csv
import json
import re
import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from openpyxl import Workbook

from napari_shapemaps import read_landmarks
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import is_landmark_file
from tests.io.landmark_samples import DEEPLABCUT, NAN, SLEAP, TRC, VICON, c3d_by_hand, read

LONG = 70_001


@pytest.mark.parametrize(
    ("last", "parameters"),
    [
        (65_535, []),
        (65_535, [("POINT", "FRAMES", 2, [], b"\xff\xff")]),
        (65_535, [("POINT", "FRAMES", 4, [], struct.pack("<f", LONG))]),
        (65_535, [("POINT", "LONG_FRAMES", 4, [], struct.pack("<f", LONG))]),
        (65_535, [("TRIAL", "ACTUAL_END_FIELD", 2, [2], struct.pack("<I", LONG))]),
        (LONG - 65_536, []),
    ],
)
def test_c3d_past_65535_frames(tmp_path, last, parameters):
    points = np.ones((LONG, 2, 4))
    points[..., 0] = np.arange(LONG)[:, None] + 2
    walk = read(tmp_path, "a.c3d", c3d_by_hand(points, last, parameters))
    assert_array_equal(walk.coords, points[..., :3])
    assert (walk.example_names[-1], walk.notes) == (str(LONG), ())


def test_c3d_with_odd_analog_parameters(tmp_path):
    points = np.arange(24.0).reshape(3, 2, 4)
    odd = [
        ("ANALOG", "SCALE", 4, [], bytes(4)),
        ("ANALOG", "RATE", 4, [], struct.pack("<f", 179.8)),
    ]
    walk = read(tmp_path, "a.c3d", c3d_by_hand(points, 7, odd, analog=3, first=5))
    assert_array_equal(walk.coords, points[..., :3])
    assert walk.example_names == ("5", "6", "7")


@pytest.mark.parametrize(
    "text",
    [
        TRC.replace("\t", ","),
        TRC.replace("\t", ", "),
        TRC.replace("toe\t\t\theel\t\t", "toe\tleft toe\tleft toe\theel\theel\theel"),
        TRC.replace("0.0\t\t\t", "0.0\t-nan(ind)\tNaN\t1.#QNAN"),
        TRC.replace("\t", ";").replace(".", ",").replace("\n\n", "\n;;;;\n"),
        TRC.replace("\t", ",").replace("left toe", '"left toe"'),
        TRC.replace("\tNumFrames\tNumMarkers", "").replace("60\t2\t2", "60"),
    ],
)
def test_trc_as_spreadsheets_save_it(tmp_path, text):
    walk = read(tmp_path, "a.trc", text)
    assert_array_equal(walk.coords, [[[NAN] * 3, [4, 5, 6]], [[1, 2, 3], [NAN] * 3]])
    assert (walk.names, walk.units, walk.notes) == (("left toe", "heel"), "m", ())


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (TRC.replace("60\t2\t2", "60\t2\t6"), ("left toe", "heel")),
        (TRC.replace("heel", "").replace("60\t2\t2", "60\t2\t1"), ("left toe", "2")),
        (TRC.replace("left toe", ""), ("1", "heel")),
    ],
)
def test_trc_markers_are_counted_by_their_axes(tmp_path, text, names):
    walk = read(tmp_path, "a.trc", text)
    assert (walk.names, walk.coords[0, 1].tolist()) == (names, [4, 5, 6])


def test_trc_with_two_axes(tmp_path):
    text = TRC.split("\t\tX1")[0] + "\t\tX1\tY1\tX2\tY2\n7\t0\t1\t2\t3\t4\n"
    assert read(tmp_path, "a.trc", text).coords.tolist() == [[[1, 2], [3, 4]]]


def test_vicon_trajectories_between_other_sections(tmp_path):
    workbook = Workbook()
    for row in csv.reader(VICON.splitlines()):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    long = VICON.replace("7,0,1,2,3\n", "7,0,1,2,3\n" * 500)
    for walk in (
        read(tmp_path, "a.csv", long),
        read(tmp_path, "a.txt", VICON.replace(",", "\t").replace(".", ",")),
        read_landmarks(tmp_path / "a.xlsx"),
    ):
        assert_array_equal(walk.coords, [[[1, 2, 3], [4, 5, 6]], [[NAN] * 3, [4, 5, 7.5]]])
        assert (walk.names, walk.example_names) == (("LASI", "left toe"), ("7", "8"))
        assert (walk.units, walk.ordering) == ("mm", "sequence")
    with pytest.raises(FileError, match="no section Trajectories"):
        read(tmp_path, "a.csv", VICON.replace("Trajectories", "Segments"))


def test_names_above_bare_axes_and_positions_among_forces(tmp_path):
    stacked = "Time,hip,,knee,\nTime,X,Y,X,Y\n0.5,1,2,3,4\n"
    forces = "FrameNumber,hip.PosX,hip.PosY,knee.PosX,knee.PosY,FP1.ForX,FP1.ForY\n1,1,2,3,4,8,9\n"
    for text in stacked, forces:
        leg = read(tmp_path, "a.csv", text)
        assert (leg.names, leg.coords.tolist()) == (("hip", "knee"), [[[1, 2], [3, 4]]])


def test_deeplabcut_pads_with_minus_one(tmp_path):
    rats = read(tmp_path, "a.csv", DEEPLABCUT.replace("5,6,0.8", "-1.0,-1.0,-1.0"))
    assert rats.missing.tolist() == [[False, False], [True, True]]
    assert np.isnan(rats.confidence[1, 0])


POSES = np.array(
    [[[[1, 2], [3, 4]], [[101, 102], [NAN, NAN]]], [[[5, 6], [7, 8]], [[NAN, NAN]] * 2]]
)
SCORES = np.array([[[1.1, 0.8], [0.7, NAN]], [[0.9, 0.9], [NAN, NAN]]])
NAMES = ("rat/nose", "rat/tail", "mouse/nose", "mouse/tail")


def assert_is_the_rat_and_the_mouse(animals, frames):
    assert_array_equal(animals.coords, POSES.reshape(2, 4, 2))
    assert_array_equal(animals.confidence, SCORES.reshape(2, 4).clip(0, 1))
    assert (animals.names, animals.example_names) == (NAMES, frames)
    assert (animals.units, animals.ordering) == ("px", "sequence")


def test_sleap_tracks_stand_side_by_side_in_numbered_frames(tmp_path):
    animals = read(tmp_path, "mice.csv")
    assert_is_the_rat_and_the_mouse(animals, ("10", "50"))
    assert animals.notes == ("Frames without an animal are not in the file: 39.",)
    assert read(tmp_path, "mice.csv", likelihood="0.75").missing[0].tolist() == [0, 0, 1, 1]


def test_sleap_without_tracks_is_one_animal_or_refused(tmp_path):
    untracked = SLEAP.replace("rat", "").replace("mouse", "")
    assert read(tmp_path, "a.csv", untracked.replace(",10,", ",9,", 1)).coords.shape == (3, 2, 2)
    with pytest.raises(FileError, match="no track says which is which"):
        read(tmp_path, "a.csv", untracked)


def test_a_long_table_of_several_animals(tmp_path):
    text = "frame_idx,track,node,x,y,score\n0,rat,nose,1,2,0.5\n0,mouse,nose,3,4,1.2\n"
    animals = read(tmp_path, "a.csv", text)
    assert (animals.names, animals.confidence.tolist()) == (NAMES[::2], [[0.5, 1]])


@pytest.mark.parametrize("dims", [None, ["frame", "track", "node", "xy"]])
def test_sleap_analysis_files(tmp_path, dims):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["tracks"] = POSES if dims else POSES.transpose(1, 3, 2, 0)
        file["point_scores"] = SCORES if dims else SCORES.transpose(1, 2, 0)
        file["node_names"], file["track_names"] = [b"nose", b"tail"], [b"rat", b"mouse"]
        file["tracks"].attrs.update({"dims": json.dumps(dims)} if dims else {})
    assert is_landmark_file(tmp_path / "a.h5")
    assert_is_the_rat_and_the_mouse(read_landmarks(tmp_path / "a.h5"), ("0", "1"))


def test_in_a_sleap_project_a_correction_replaces_its_prediction(tmp_path):
    def table(rows, names):
        return np.rec.fromrecords(rows, names=names)

    predicted = [(1, 2, True, 1.1), (3, 4, True, 0.8), (101, 102, True, 0.7), (9, 8, False, NAN)]
    instances = [(1, 0, 0, 0), (1, 0, 1, 2), (1, 1, 0, 0), (0, 1, 0, 0)]
    skeleton = {"nodes": [{"id": 1}, {"id": 0}]}
    metadata = {"nodes": [{"name": "tail"}, {"name": "nose"}], "skeletons": [skeleton]}
    with h5py.File(tmp_path / "a.slp", "w") as file:
        file.create_group("metadata").attrs.update(format_id=1.2, json=json.dumps(metadata))
        file["tracks_json"] = [b'[0, "rat"]', b'[0, "mouse"]']
        file["frames"] = table([(0, 0, 10), (1, 0, 50)], "frame_id,video,frame_idx")
        file["instances"] = table(instances, "instance_type,frame_id,track,point_id_start")
        file["points"] = table([(5, 6, True), (7, 8, True)], "x,y,visible")
        file["pred_points"] = table(predicted, "x,y,visible,score")
    animals = read_landmarks(tmp_path / "a.slp")
    assert_array_equal(animals.coords, POSES.reshape(2, 4, 2))
    assert (animals.names, animals.example_names) == (NAMES, ("10", "50"))


def test_other_hdf5_files_are_left_alone(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["voxels"] = np.zeros((2, 2))
    assert not is_landmark_file(tmp_path / "a.h5")
    with pytest.raises(FileError, match="is not from SLEAP"):
        read_landmarks(tmp_path / "a.h5")


POINTS = np.arange(1, 801.0).reshape(100, 2, 4)
LABELS = ("POINT", "LABELS", -1, [4, 2], b"T\xeatetoe\0")


def patched(data, place, word):
    return data[:place] + struct.pack("<H", word) + data[place + 2 :]


@pytest.mark.parametrize(
    ("parameters", "change"),
    [
        ([("TRIAL", "MASS", 4, [], bytes(4))] * 2, bytes),
        ([("POINT", "LABELS", -1, [0, 0], b""), ("TRIAL", "ODD", 7, [9], b"")], bytes),
        ([], lambda data: data[:514] + b"\0" + data[515:]),  # no count of parameter blocks
        ([], lambda data: data.replace(b"TRIAL", b"POINT")),  # a group twice
        ([("POINT", "USED", 2, [], b"\x05\0")], bytes),
        ([("POINT", "USED", 2, [], b"\x02\0")], lambda data: patched(data, 2, 7)),
        ([("POINT", "DATA_START", 2, [], b"\x03\0")], lambda data: patched(data, 16, 0)),
        ([("ANALOG", "USED", 2, [], b"\x01\0")], lambda data: patched(data, 4, 0)),
    ],
)
def test_c3d_as_real_programs_write_it(tmp_path, parameters, change):
    walk = read(tmp_path, "a.c3d", change(c3d_by_hand(POINTS, 100, [LABELS, *parameters], 3)))
    assert_array_equal(walk.coords, POINTS[..., :3])
    assert walk.names == ("Tête", "toe")


def test_trc_markers_that_were_not_identified(tmp_path):
    text = TRC.replace("5\t6\t\n", "5\t6\t7\t8\t9\t\n")
    walk = read(tmp_path, "a.trc", text)
    assert_array_equal(walk.coords, [[[NAN] * 3, [4, 5, 6]], [[1, 2, 3], [NAN] * 3]])
    assert walk.notes == ("Markers without a name were left out: 1.",)
    bare = re.sub(r"left toe.*\n.*", "", text).replace("60\t2\t2", "60\t2\t0")
    assert read(tmp_path, "a.trc", bare).coords[0, 1:].tolist() == [[4, 5, 6], [7, 8, 9]]
    with pytest.raises(FileError, match="holds 9 cells"):
        read(tmp_path, "a.trc", TRC.replace("5\t6\t\n", "5\t6\t7\n"))


@pytest.mark.parametrize(
    "content",
    [
        TRC.replace("walk.trc", "C:\\José\\walk.trc").encode("cp1252"),
        TRC.replace("\t\tX1", "Frame#\tTime\tX1"),
        TRC.replace("60\t2\t2", "60\t-1\t2"),
        re.sub(r"(left toe|heel)\t\t", r"\1_X\t\1_Y\t\1_Z", TRC),
    ],
)
def test_trc_as_other_programs_write_it(tmp_path, content):
    walk = read(tmp_path, "a.trc", content)
    assert (walk.names, walk.coords[0, 1].tolist()) == (("left toe", "heel"), [4, 5, 6])
