"""Analyse every case of a table, compare each patient's visits, and write what sums them up."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.cohort.case_options import check_options
from napari_shapemaps.cohort.cases import Case, read_cases
from napari_shapemaps.cohort.cluster import cluster_workers
from napari_shapemaps.cohort.cohort_tables import Cohort
from napari_shapemaps.cohort.folder_names import (
    CASES,
    MARKER,
    REPORT,
    RINGS,
    SEGMENTS,
    VISITS,
    comparison_folder,
)
from napari_shapemaps.cohort.jobs import Job, Outcome, refusal
from napari_shapemaps.cohort.ledger import plainly_unchanged
from napari_shapemaps.cohort.scheduling import Key, local_workers, run_jobs
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io import write_table
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.report import check_writable
from napari_shapemaps.study import STUDY_FILE

if TYPE_CHECKING:
    from napari_shapemaps.report import VolumeFormat


def run_cohort(
    table: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    options: Mapping[str, object] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    movie: bool = True,
    volume_format: "VolumeFormat | None" = "nifti",
    overwrite: bool = False,
    on_case: Callable[[Case, Outcome], None] = lambda case, outcome: None,
    progress: Progress = silent,
) -> Cohort:
    """Analyse each case into a folder of its own, and follow each patient from visit to visit.

    Parameters
    ----------
    table
        A CSV, TSV or Excel file with a row for each case.
    folder
        For all results. Cases that are finished there and unchanged are skipped.
    options
        For every case whose row does not say otherwise.
    workers
        How many local processes. By default as cores and memory allow.
    scheduler
        The address of a Dask cluster, to run there instead.
    movie, volume_format
        As for `export_study`.
    overwrite
        Do every case anew, and discard corrections that were saved in `folder`.
    on_case
        Called as each case is done.
    progress
        Told the share that is done. It may cancel.

    Returns
    -------
    Cohort
        A case that fails does not stop the others: see its `failed` and `incomplete`.
    """
    if workers is not None and (scheduler is not None or workers < 1):
        raise InputError("Give a number of workers from 1, or a scheduler, but not both.")
    cases, folder = read_cases(table), Path(folder).absolute()
    shared = {name: str(value) for name, value in (options or {}).items()}
    check_options(shared, with_landmarks=any(case.landmarks for case in cases))
    _check_folder(folder, Path(table), overwrite)
    common = Job("", movie=movie, volume_format=volume_format, overwrite=overwrite)
    jobs = {
        index: replace(
            common,
            folder=str(folder / case.folder_name),
            ct=str(case.ct or ""),
            landmarks=str(case.landmarks or ""),
            options=shared | case.options,
        )
        for index, case in enumerate(cases)
    }
    run = partial(_outcomes, folder=folder, workers=workers, scheduler=scheduler)
    outcomes = {}
    with closing(run(jobs, "Analysing cases", part(progress, 0, 0.8))) as arriving:
        for index, outcome in arriving:
            outcomes[index] = outcome
            on_case(cases[index], outcome)
    cohort = Cohort(cases, [outcomes[index] for index in jobs])
    patients = _comparison_jobs(cohort, folder, overwrite)
    compared = run(patients, "Comparing visits", part(progress, 0.8, 1))
    cohort = replace(cohort, comparisons=dict(compared))
    progress(1.0, "Writing the cohort's report")
    _write(cohort, folder)
    return cohort


def cohort_paths(cohort: Cohort, folder: Path) -> list[Path]:
    """The report and the tables that `run_cohort` wrote.

    Parameters
    ----------
    cohort
        What it returned.
    folder
        What it was given.

    Returns
    -------
    list of Path
        The report comes first.
    """
    return [folder / name for name in (REPORT, *cohort.tables)]


def _outcomes(
    jobs: Mapping[Key, Job],
    step: str,
    progress: Progress,
    *,
    folder: Path,
    workers: int | None,
    scheduler: str | None,
) -> Generator[tuple[Key, Outcome], None, None]:
    """First of the jobs that need no worker, then of the others as they finish."""
    pending = dict(jobs)

    def waiting(doing: str) -> None:
        done = len(jobs) - len(pending)
        progress(done / len(jobs), f"{doing}: {done} of {len(jobs)} done")

    for key, job in jobs.items():
        waiting("Looking for finished results")
        if outcome := (not job.visits and refusal(job)) or plainly_unchanged(job):
            del pending[key]
            yield key, outcome
    if not pending:
        return
    with (
        local_workers(workers, list(pending.values()))
        if scheduler is None
        else cluster_workers(scheduler, folder, waiting)
    ) as pool:
        for key, outcome in run_jobs(pool, dict(pending), step, waiting):
            del pending[key]
            yield key, outcome


def _comparison_jobs(cohort: Cohort, folder: Path, overwrite: bool) -> dict[str, Job]:
    return {
        patient: Job(
            str(folder / comparison_folder(patient)),
            movie=False,
            volume_format=None,
            overwrite=overwrite,
            visits=tuple(
                (str(folder / case.folder_name / STUDY_FILE), case.days)
                for case in (cohort.cases[index] for index in indices)
            ),
        )
        for patient, indices in cohort.comparable.items()
    }


def _check_folder(folder: Path, table: Path, overwrite: bool) -> None:
    paths = [folder / name for name in (CASES, SEGMENTS, VISITS, RINGS, REPORT)]
    if any(path.exists() and path.samefile(table) for path in paths):
        raise FileError(table, "would be replaced by the results. Choose another output folder.")
    check_writable(paths, overwrite=overwrite or (folder / MARKER).exists())


def _write(cohort: Cohort, folder: Path) -> None:
    from napari_shapemaps.cohort.cohort_page import cohort_page  # slow to import

    with atomic_path(folder / MARKER) as draft:
        draft.write_text("Results of `shapemaps batch`.\n", encoding="utf-8")
    for name in (CASES, SEGMENTS, VISITS, RINGS):
        if name in cohort.tables:
            write_table(cohort.tables[name], folder / name)
        else:
            (folder / name).unlink(missing_ok=True)
    with atomic_path(folder / REPORT) as draft:
        draft.write_text(cohort_page(cohort), encoding="utf-8")
