import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import napari_shapemaps as sm
from napari_shapemaps.io import read_landmarks, read_volumes
from napari_shapemaps.label_volume import Label
from napari_shapemaps.study import Study


def test_landmarks_go_to_a_file_for_each_phase_and_back(shapemaps, phantom, phantom_files):
    assert "5 files" in shapemaps("convert", phantom_files.landmarks, "slicer/a.mrk.json").out
    shapemaps("convert", *Path("slicer").iterdir(), "back.npz")
    np.testing.assert_allclose(read_landmarks("back.npz").coords, phantom.landmarks.coords, 1e-6)
    assert "--overwrite" in shapemaps("convert", "back.npz", "slicer/a.mrk.json").err


def test_a_scan_changes_format_and_phase_order(shapemaps, phantom, phantom_files):
    shapemaps("convert", phantom_files.ct, "ct.nrrd", "--phase-order", "3, 1")
    converted = read_volumes("ct.nrrd")
    np.testing.assert_array_equal(converted.voxels, phantom.volumes.voxels[[2, 0]])
    np.testing.assert_allclose(converted.affine, phantom.volumes.affine, atol=1e-4)


def test_a_study_gives_its_landmarks_with_their_segments(shapemaps, phantom):
    study = Study.of(phantom.landmarks).segmented()
    study.save("case.shapemap")
    shapemaps("convert", "case.shapemap", "case.csv")
    np.testing.assert_array_equal(pd.read_csv("case.csv")["segment"][:60], study.labels)


def test_a_question_names_the_words_that_answer_it(shapemaps, phantom_files):
    for name in ("visit 1.csv", "visit 2.csv"):
        shapemaps("convert", phantom_files.landmarks, Path("visits", name))
    question = shapemaps("convert", "visits", "one.npz").err
    answer = shlex.split(re.findall(r"--set '[^']*'", question)[1])
    assert answer == ["--set", "file=visit 2.csv"]
    assert shapemaps("convert", "visits", "one.npz", *answer).status == 0


@pytest.mark.parametrize(("kind", "out"), [("ct", "a.csv"), ("landmarks", "a.nii.gz")])
def test_scans_and_landmarks_do_not_turn_into_each_other(shapemaps, phantom_files, kind, out):
    run = shapemaps("convert", getattr(phantom_files, kind), out)
    assert (run.status, "scan" in run.err, Path(out).exists()) == (1, True, False)


def test_labels_keep_their_names_and_colours(shapemaps):
    legend = {2: Label("sac", "#00ff00")}
    voxels = np.pad(np.full((1, 2, 2, 2), 2, np.uint8), [(0, 0), (1, 1), (1, 1), (1, 1)])
    sm.write_labels(sm.LabelVolume(sm.VolumeSequence(voxels), legend), "a.nii.gz")
    assert shapemaps("convert", "a.nii.gz", "b.seg.nrrd").status == 0
    assert sm.read_labels("b.seg.nrrd").legend == legend
