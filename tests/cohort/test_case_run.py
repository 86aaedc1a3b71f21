"""One case at a time, in this process: what is redone, what is skipped and what is kept."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps.cohort import case_run
from napari_shapemaps.cohort.case_run import run_job
from napari_shapemaps.cohort.jobs import Job, refusal
from napari_shapemaps.cohort.ledger import plainly_unchanged
from napari_shapemaps.io import write_landmarks, write_volumes
from napari_shapemaps.study import Study, editing
from napari_shapemaps.volumes import VolumeSequence
from tests.cohort.moving_parts import two_parts
from tests.dicom_sets import SECRET, random_voxels, write_scan


@pytest.fixture
def job(tmp_path, write_case, monkeypatch):
    def blank(study, motion, drafts, progress):  # the report is slow to draw
        for draft in drafts.values():
            draft.touch()

    monkeypatch.setattr("napari_shapemaps.report.export.write_report", blank)
    return Job(
        str(tmp_path / "out"), landmarks=str(tmp_path / write_case(tmp_path, "a", 4)), movie=False
    )


def test_only_a_real_change_is_redone(tmp_path, write_case, job):
    first = run_job(job)
    assert first.measures["amplitude_mm"] == pytest.approx(4, abs=0.03)
    assert plainly_unchanged(job) == replace(first, status="unchanged", details=[])
    os.utime(job.landmarks, (0, 0))
    assert plainly_unchanged(job) is None
    assert run_job(job).status == plainly_unchanged(job).status == "unchanged"
    for other in {"options": {"seed": "1"}}, {"movie": True}, {"overwrite": True}:
        assert plainly_unchanged(replace(job, **other)) is None
    write_case(tmp_path, "a", 2)
    assert plainly_unchanged(job) is None
    assert run_job(job).measures["amplitude_mm"] == pytest.approx(2, abs=0.03)
    Path(job.folder, "motion.csv").unlink()
    assert run_job(job).status == "analysed"


def test_files_of_earlier_settings_go_and_the_users_stay(job):
    run_job(replace(job, movie=True))
    Path(job.folder, "mine.txt").touch()
    run_job(job)
    assert not Path(job.folder, "motion.gif").exists()
    assert Path(job.folder, "mine.txt").exists()


def test_a_case_that_died_while_writing_is_redone(job, monkeypatch):
    def die_after(*arguments, **options):
        export(*arguments, **options)
        Path(job.folder, ".writing-left").mkdir()
        raise KeyboardInterrupt

    export = case_run.export_study
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(case_run, "export_study", die_after)
        run_job(job)
    assert plainly_unchanged(job) is None
    assert run_job(job).status == "analysed"
    assert not Path(job.folder, ".writing-left").exists()


def test_corrections_are_taken_up_and_never_overwritten(job):
    assert run_job(job).measures["n_segments"] == 2
    path = Path(job.folder, "study.shapemap")
    editing.merge(Study.load(path), [1, 2]).save(path)
    assert plainly_unchanged(job) is None
    corrected = run_job(job)
    assert corrected.measures["n_segments"] == len(pd.read_csv(Path(job.folder, "motion.csv"))) == 1
    assert "Corrected by the user" in corrected.notes[-1]
    assert run_job(job).status == "unchanged"
    other = replace(job, options={"seed": "1"})
    assert "--overwrite" in run_job(other).notes[0]
    assert Study.load(path).corrections
    elsewhere = replace(job, folder=job.folder + "2", landmarks=str(path))
    assert run_job(elsewhere).measures["n_segments"] == 1
    assert run_job(replace(other, overwrite=True)).measures["n_segments"] == 2


@pytest.mark.parametrize("corrected", [False, True])
def test_moved_results_keep_their_volumes_and_find_their_scan(
    tmp_path, job, small_phantom, corrected
):
    write_volumes(small_phantom.volumes, tmp_path / "ct.nii")
    write_landmarks(small_phantom.landmarks, job.landmarks)
    job = replace(job, ct=str(tmp_path / "ct.nii"), folder=str(tmp_path / "old" / "case"))
    assert run_job(job).status == "analysed"
    if corrected:
        path = Path(job.folder, "study.shapemap")
        editing.rename(Study.load(path), 1, "top").save(path)
    folder = Path(job.folder).rename(tmp_path / "case")
    job, before = replace(job, folder=str(folder)), set(folder.iterdir())
    assert plainly_unchanged(job) is None
    assert run_job(job).status == ("analysed" if corrected else "unchanged")
    assert folder / "labels.nii.gz" in before <= set(folder.iterdir())
    study = Study.load(folder / "study.shapemap")
    assert study.scan and bool(study.corrections) == corrected
    assert plainly_unchanged(job)


def test_a_study_saved_during_the_run_is_kept(job, monkeypatch):
    def save_meanwhile(study):
        editing.merge(study, [1, 2]).save(Path(job.folder, "study.shapemap"))
        return summarise(study)

    summarise = case_run.summarise
    monkeypatch.setattr(case_run, "summarise", save_meanwhile)
    assert "saved while the case was running" in run_job(job).notes[0]
    assert Study.load(Path(job.folder, "study.shapemap")).corrections


def test_results_of_something_else_are_kept(job):
    Path(job.folder).mkdir()
    Path(job.folder, "motion.csv").write_text("precious")
    assert "--overwrite" in run_job(job).notes[0]
    assert Path(job.folder, "motion.csv").read_text() == "precious"


def test_failures_name_files_on_the_screen_only(tmp_path, job):
    scans = tmp_path / f"{SECRET} scans"
    write_scan(scans, random_voxels())
    write_scan(scans, random_voxels(), series=20)
    (tmp_path / f"{SECRET}.csv").write_text("frame,landmark,x,y\n1,1,oops,2\n")
    ct = replace(job, landmarks="", ct=str(scans))
    failures = [
        (ct, "needs the option scan", "scan=20"),
        (replace(ct, folder=str(scans / "out")), "mixed with its scan", ""),
        (replace(job, landmarks=str(tmp_path / f"{SECRET}.csv")), "could not be read", "oops"),
        (replace(job, landmarks=str(tmp_path / f"{SECRET}.tps")), "not found", SECRET),
        (replace(job, ct=str(scans), options={"scan": "5"}), "does not fit", "3 phases"),
        (replace(job, options={"model": "jelly"}), "", "jelly"),
        (replace(job, landmarks=""), "neither", ""),
    ]
    for bad, reason, detail in failures:
        outcome = refusal(bad) or run_job(bad)
        assert outcome.status == "failed"
        assert reason in outcome.notes[0] and SECRET not in outcome.notes[0]
        assert detail in "".join(outcome.details)


def test_a_readers_option_that_shares_a_settings_name_can_be_answered(tmp_path, job):
    coords = two_parts(4)[:, :24]
    rows = "\n".join(" ".join(map(str, example.ravel())) for example in coords)
    (tmp_path / "a.nts").write_text(f"1 {len(coords)} {coords[0].size} 0\n{rows}\n")
    job = replace(job, landmarks=str(tmp_path / "a.nts"))
    assert "landmarks_dimensions=3" in run_job(job).details[0]
    answered = replace(job, options={"landmarks_dimensions": "3"})
    assert run_job(answered).measures["n_landmarks"] == 24


@pytest.mark.parametrize(("phases", "advice"), [(3, 1), (1, 0)])
def test_without_a_device_tissue_is_suggested_once_and_only_if_it_moves(tmp_path, phases, advice):
    voxels = np.random.default_rng(0).normal(0, 15, (phases, 30, 30, 30)).astype(np.int16)
    write_volumes(VolumeSequence(voxels, modality="CT"), tmp_path / "ct.nrrd")
    outcome = run_job(Job(str(tmp_path / "out"), ct=str(tmp_path / "ct.nrrd")))
    said = " ".join([*outcome.notes, *outcome.details])
    assert (said.count("was found"), said.count("tissue instead")) == (1, advice)
