from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps.io import read_volumes, write_landmarks, write_volumes
from napari_shapemaps.measures import compare_labels
from napari_shapemaps.motion import FAMILIES
from napari_shapemaps.study import Study, editing


def test_landmarks_on_a_scan_give_segments_and_volumes(shapemaps, phantom, phantom_files):
    run = shapemaps("segment", phantom_files.landmarks, "--ct", phantom_files.ct, "--out", "out")
    assert run.status == 0
    assert "Found 2 segments" in run.out
    labels = pd.read_csv("out/segments.csv")["segment"]
    assert compare_labels(phantom.landmarks.labels, labels).success_rate > 0.95
    assert read_volumes("out/labels.nii.gz").voxels.shape == phantom.volumes.voxels.shape
    assert Study.load("out/study.shapemap").volumes is not None
    assert str(phantom_files.ct.parent.name) + "/" not in Path("out/report.html").read_text("utf-8")


def test_a_scan_alone_is_tracked_first(shapemaps, phantom_files):
    run = shapemaps("segment", phantom_files.ct, "--count", 70, "--volumes", "none", "-o", "out")
    assert "Found 2 segments" in run.out
    assert len(pd.read_csv("out/segments.csv")) == pytest.approx(70, abs=7)
    assert not Path("out/labels.nii.gz").exists()


def test_a_scan_of_one_phase_gets_the_first_phases_labels(shapemaps, phantom, phantom_files):
    write_volumes(phantom.volumes.reordered([0]), "still.nii")
    shapemaps("segment", phantom_files.landmarks, "--ct", "still.nii", "--no-movie", "-o", "out")
    labels = read_volumes("out/labels.nii.gz")
    assert (labels.n_phases, labels.volume(0).max()) == (1, 2)


def test_a_study_keeps_its_settings_and_corrections_unless_told(shapemaps, phantom):
    study = Study.of(phantom.landmarks, n_segments=2, model="rigid").segmented()
    editing.rename(study, 1, "[red]Neck\x1b[2J").save("case.shapemap")
    run = shapemaps("segment", "case.shapemap", "--seed", 4, "--relative-to", 2, "--out", "out")
    assert "[red]Neck [2J" in run.out
    assert Study.load("out/study.shapemap").settings == replace(study.settings, seed=4)
    assert pd.read_csv("out/motion.csv")["translation_mm"][1] == pytest.approx(0, abs=1e-3)


def test_nothing_is_overwritten_unless_told(shapemaps, phantom_files, monkeypatch):
    Path("segments.csv").write_text("mine")
    command = "segment", phantom_files.landmarks, "--segments", 3, "--no-movie", "--out", "."
    with monkeypatch.context() as patch:
        patch.setattr(Study, "analysed", lambda *_: pytest.fail("the work began"))
        assert "segments.csv already exists" in shapemaps(*command).err
    assert Path("segments.csv").read_text() == "mine"
    Path("corrections.csv").write_text("older")
    assert "not part of this result: corrections.csv." in shapemaps(*command, "--overwrite").err
    assert pd.read_csv("segments.csv")["segment"].max() == 3


def test_landmarks_of_another_scan_are_refused(shapemaps, phantom, phantom_files):
    write_landmarks(replace(phantom.landmarks, coords=phantom.landmarks.coords + 400), "far.npz")
    run = shapemaps("segment", "far.npz", "--ct", phantom_files.ct, "--out", "out")
    assert "outside the scan" in run.err


def test_the_phase_order_moves_the_scan_and_not_the_landmarks(shapemaps, phantom, phantom_files):
    options = "--phase-order", "5,4,3,2,1", "--volumes", "none", "--no-movie", "--out", "out"
    shapemaps("segment", phantom_files.landmarks, "--ct", phantom_files.ct, *options)
    study = Study.load("out/study.shapemap")
    np.testing.assert_array_equal(study.volumes.volume(0), phantom.volumes.volume(4))
    np.testing.assert_allclose(study.landmarks.coords, phantom.landmarks.coords, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "wobbly"], "similarity"),
        (["--segments", 500], "segments"),
        (["--relative-to", 40], "no segment 40"),
        (["--count", 40], "--count applies only"),
        (["--crop", "0,0,0,1,1,1"], "--crop and --phase-order need a scan"),
        (["--set", "mm"], "NAME=VALUE"),
    ],
)
def test_wrong_settings_name_their_cause(shapemaps, phantom_files, options, cause):
    run = shapemaps("segment", phantom_files.landmarks, *options, "--out", "out")
    assert (run.status, cause in run.err, Path("out").exists()) == (1, True, False)


def test_help_names_every_model(shapemaps):
    assert all(name in shapemaps("segment", "--help").out for name in FAMILIES)
