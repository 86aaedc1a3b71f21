"""Segments of real tracks. These skip where the public data sets are absent."""

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps import LandmarkSequence, compute_shape_map, read_landmarks, segment
from tests.scenes import is_right, segments_of


def test_an_articulated_object_gives_its_three_bodies(public_data):
    landmarks = read_landmarks(public_data / "hopkins" / "articulated.csv")
    assert is_right(landmarks.labels, segment(compute_shape_map(landmarks)).labels).all()


@pytest.mark.parametrize(
    "name", ["hopkins/1R2RC", "hopkins/cars2B", "adelaide/game", "driving/Seq011_Clip01"]
)
def test_camera_scenes(public_data, name):
    with np.load(public_data / f"{name}.npz") as scene:
        coords, truth = scene["coords"], scene["labels"].astype(int)
    assert is_right(truth, segments_of(coords, truth.max(), model="camera").labels).mean() > 0.97


@pytest.mark.parametrize("n_segments", [None, 10])
@pytest.mark.parametrize(
    ("trial", "mistakes"),
    [("motion_capture_walk", 2), ("subject01_walk1", 1)],  # both knees; the head is a part too
)
def test_walking_gives_limbs(public_data, trial, mistakes, n_segments):
    markers = read_landmarks(public_data / "mocap" / f"{trial}.trc")
    table = pd.read_csv(public_data / "mocap" / f"{trial}_segments.csv", index_col="marker")
    bodies = table["body"][list(markers.names)]
    truth = pd.factorize(bodies.where(bodies.map(bodies.value_counts()) >= 3))[0] + 1
    labels = segment(compute_shape_map(markers), n_segments).labels
    assert (~is_right(truth, labels))[truth > 0].sum() <= mistakes


def test_a_talking_face_gives_a_few_zones(public_data):
    with np.load(public_data / "talking-face" / "clips.npz") as clips:
        found = segments_of(clips["coords"])
    chin, right_eye, left_eye, lower_lip = found.labels[[8, 37, 44, 57]]
    assert 3 <= found.n_segments <= 8
    assert right_eye == left_eye
    assert len({chin, left_eye, lower_lip}) == 3


@pytest.mark.parametrize("case", ["case1", "case2", "case3"])
def test_lungs_in_whole_voxels_have_no_sure_borders(public_data, case):
    phases = sorted((public_data / "lung-4dct" / case).glob("*.txt"))
    lungs = LandmarkSequence([np.loadtxt(phase, delimiter=",") for phase in phases])
    maps = [compute_shape_map(lungs, seed=seed) for seed in (0, 1)]
    first, second = (segment(shape_map) for shape_map in maps)
    assert maps[0].noise > 0.25
    assert first.caution
    assert is_right(first.labels, second.labels).mean() >= first.confidence.mean()
