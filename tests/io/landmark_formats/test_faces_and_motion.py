import numpy as np
import pytest
from numpy.testing import assert_array_equal

from napari_shapemaps import (
    ChoiceNeeded,
)
from napari_shapemaps.errors import FileError
from tests.io.landmark_samples import (
    NAN,
    TRC,
    c3d_bytes,
    picture,
    read,
)


def test_ibug_counts_from_one_and_finds_its_picture(tmp_path):
    path = picture(tmp_path, "face.JPG")
    landmarks = read(tmp_path, "face.pts")
    assert landmarks.coords.tolist() == [[[0, 0], [10.5, 20]]]
    assert landmarks.images[0].path.samefile(path)
    assert_array_equal(landmarks.images[0].to_pixels, np.eye(3))


def test_asf_fractions_need_the_size_of_the_picture(tmp_path):
    with pytest.raises(ChoiceNeeded, match=r"face\.png is not beside it"):
        read(tmp_path, "face.asf")
    typed = read(tmp_path, "face.asf", size="40x30")
    picture(tmp_path, "face.png", 40, 30)
    found = read(tmp_path, "face.asf")
    assert typed.coords.tolist() == found.coords.tolist() == [[[20, 15], [10, 30]]]


@pytest.mark.parametrize("line_end", ["\n", "\r\r\n", "\r"])
def test_trc_gaps_do_not_shift_the_markers_after_them(tmp_path, line_end):
    landmarks = read(tmp_path, "walk.trc", TRC.replace("\n", line_end))
    assert_array_equal(landmarks.coords, [[[NAN] * 3, [4, 5, 6]], [[1, 2, 3], [NAN] * 3]])
    assert (landmarks.names, landmarks.example_names) == (("left toe", "heel"), ("7", "8"))
    assert (landmarks.units, landmarks.ordering, landmarks.notes) == ("m", "sequence", ())


def test_a_short_trc_says_so(tmp_path):
    landmarks = read(tmp_path, "walk.trc", TRC.replace("60\t2\t2", "60\t9\t2"))
    assert landmarks.notes == ("The file declares 9 frames but holds 2.",)


def test_a_short_trc_row_without_tabs_is_ambiguous(tmp_path):
    with pytest.raises(FileError, match="line 8: is short"):
        read(tmp_path, "walk.trc", TRC.replace("8\t0.1\t1\t2\t3", "8 0.1 1 2 3"))


def test_c3d_gaps_go_by_the_residual_and_not_by_zeros(tmp_path):
    landmarks = read(tmp_path, "walk.c3d", c3d_bytes())
    assert_array_equal(landmarks.coords[:, 1], [[0] * 3, [NAN] * 3, [0] * 3])
    assert landmarks.coords[:, 0, 0].tolist() == [0, 1, 2]
    assert (landmarks.names, landmarks.units) == (("toe", "hip"), "mm")


def test_c3d_angles_are_not_landmarks(tmp_path):
    landmarks = read(tmp_path, "walk.c3d", c3d_bytes(angles=["hip"]))
    assert landmarks.names == ("toe",)
    assert "Angles" in landmarks.notes[0]


def test_deeplabcut_predictions_of_several_animals(tmp_path):
    landmarks = read(tmp_path, "rat.csv")
    assert (landmarks.names, landmarks.ordering) == (("rat/nose", "corner"), "sequence")
    assert_array_equal(landmarks.coords, [[[1, 2], [3, 4]], [[5, 6], [NAN, NAN]]])
    assert_array_equal(landmarks.confidence, [[0.9, 0.1], [0.8, NAN]])
    assert read(tmp_path, "rat.csv", likelihood="0,5").missing[:, 1].all()


@pytest.mark.parametrize(
    "text",
    [
        "scorer,me,me\nbodyparts,nose,nose\ncoords,x,y\nlabeled-data\\m1\\img3.png,1,2\n",
        "scorer,,,me,me\nbodyparts,,,nose,nose\ncoords,,,x,y\nlabeled-data,m1,img3.png,1,2\n",
        "scorer,me\nbodyparts,nose\ncoords,x,y\nimg3.png,1,2\n",
    ],
)
def test_deeplabcut_labels_open_with_their_frames(tmp_path, text):
    path = picture(tmp_path, "img3.png")
    landmarks = read(tmp_path, "CollectedData.csv", text)
    assert (landmarks.coords.tolist(), landmarks.example_names) == ([[[1, 2]]], ("img3",))
    assert (landmarks.images[0].path, landmarks.ordering) == (path, "specimens")
