"""Real files against values found with other readers. They skip without the public data."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from napari_shapemaps import (
    ChoiceNeeded,
    read_landmarks,
)

OPTIONS = {
    "mosquito_landmarks.nts": {"dimensions": "2"},
    "copd1_300_eBH_xyz_r1.txt": {"space": "other"},
    "copd1_300_iBH_xyz_r1.txt": {"space": "other"},
}
OWN_TESTS = ("napari_csv", "tps/curves", "nts/mosquito_outlines")


def test_every_sample_has_its_listed_values(public_data):
    listed = json.loads((public_data / "formats/EXPECTED.json").read_text())["files"]
    for name, entry in listed.items():
        expected, path = entry["expected"], public_data / "formats" / name
        if "n_examples" not in expected or name.startswith(OWN_TESTS):
            continue
        landmarks = read_landmarks(path, **OPTIONS.get(path.name, {}))
        shape = tuple(expected[key] for key in ("n_examples", "m_landmarks", "dimension"))
        assert (landmarks.coords.shape, landmarks.missing.sum()) == (shape, expected["n_missing"])
        ends = np.array([expected["first_landmark"], expected["last_landmark"]], float)
        ends *= [-1, -1, 1] if expected["coordinate_system"] == "RAS" else 1
        ends -= "1-based" in expected["coordinate_system"]
        assert_allclose(landmarks.coords[[0, -1], [0, -1]], ends, err_msg=name)


def test_the_two_samples_that_hold_less_than_they_declare_say_so(public_data):
    short = read_landmarks(public_data / "formats/c3d/Optotrak.c3d")
    assert short.notes == ("The file declares 1,149 frames but holds 29.",)
    path = public_data / "formats/nts/mosquito_outlines.nts"
    with pytest.raises(ChoiceNeeded, match="declares 25,400 values but holds 25,320"):
        read_landmarks(path)
    assert read_landmarks(path, incomplete="keep").coords.shape == (126, 100, 2)


def test_tps_curves(public_data):
    path = public_data / "formats/tps/curves_scale.tps"
    assert_allclose(read_landmarks(path).coords[0, 0], np.multiply([1404, 707], 0.00389))
    assert read_landmarks(path, curves="yes").coords.shape == (2, 12 + 15 + 30 + 20 + 30, 2)
    assert read_landmarks(path.with_name("curves_only.TPS")).coords.shape == (3, 64, 2)


def test_napari_points(public_data):
    folder = public_data / "formats/napari_csv"
    assert read_landmarks(folder / "points_2d.csv").coords[0, 0].tolist() == [20, 10]
    moving = read_landmarks(folder / "points_4d_labels.csv", spacing="0.5 0.5 2")
    assert (moving.names, moving.coords[1, 1].tolist()) == (("a", "b"), [10.75, 5.625, 6])


def test_one_skull_in_ras_and_in_lps(public_data):
    ras = read_landmarks(public_data / "formats/slicer_fcsv/Gorilla_template_LM1.fcsv")
    lps = read_landmarks(public_data / "formats/slicer_json/Gorilla_template_LM1.json")
    assert_allclose(ras.coords, lps.coords)


def test_hands_and_faces_come_with_their_pictures(public_data):
    hands = read_landmarks(public_data / "hands", layout="columns-xxyy")
    assert hands.coords.shape == (40, 56, 2)
    assert_array_equal(hands.images[0].to_pixels, np.diag([600, 600, 1]))
    faces = read_landmarks(public_data / "imm-faces")
    assert [image.path.stem for image in faces.images] == list(faces.example_names)
    assert_allclose(faces.coords[0, 0], [0.31251052 * 800, 0.37090045 * 600])


@pytest.mark.parametrize(
    ("name", "options", "summary"),
    [
        ("lung-4dct/case1", {"space": "other"}, "75 landmarks × 6 frames, 3D"),
        ("mocap/motion_capture_walk.trc", {}, "41 landmarks × 238 frames, 3D, mm"),
        (
            "mocap/kinematics_racing_propulsion.c3d",
            {},
            "41 landmarks × 700 frames, 3D, m, 6,384 missing",
        ),
        ("talking-face/clips.npz", {}, "68 landmarks × 477 frames, 2D"),
        ("hopkins/articulated.csv", {}, "150 landmarks × 31 frames, 2D"),
        ("formats/slicer_json", {}, "41 landmarks × 3 specimens, 3D, mm"),
    ],
)
def test_data_sets(public_data, name, options, summary):
    assert read_landmarks(public_data / name, **options).summary == summary
