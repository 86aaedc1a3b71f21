"""Analyse every case of a table, and write the cohort's tables and report."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.cohort.cases import Case, read_cases
from napari_shapemaps.cohort.jobs import Job, Outcome, refusal
from napari_shapemaps.cohort.ledger import plainly_unchanged
from napari_shapemaps.cohort.options import check_options
from napari_shapemaps.cohort.scheduling import run_locally, run_on_cluster
from napari_shapemaps.cohort.tables import Cohort
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io import write_table
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.report import check_writable

CASES, SEGMENTS, VISITS = "cohort.csv", "cohort-segments.csv", "cohort-visits.csv"
REPORT = "report.html"
_MARKER = ".cohort"
"""Shows that the files of these names in a folder are ours to replace."""


def run_cohort(
    table: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    options: Mapping[str, object] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    movie: bool = True,
    volume_format: Literal["nifti", "nrrd"] | None = "nifti",
    overwrite: bool = False,
    on_case: Callable[[Case, Outcome], None] = lambda case, outcome: None,
    progress: Progress = silent,
) -> Cohort:
    """Write each case's results into a folder of its own, and sum them up in `folder`.

    Cases that are finished and unchanged are skipped, unless `overwrite` is set. A case that fails
    does not stop the others: see the result's `failed`. `options` are for every case whose row does
    not say otherwise. They run on `workers` local processes, or at a Dask `scheduler`'s address.
    """
    if workers is not None and (scheduler is not None or workers < 1):
        raise InputError("Give a number of workers from 1, or a scheduler, but not both.")
    cases, folder = read_cases(table), Path(folder).absolute()
    shared = {name: str(value) for name, value in (options or {}).items()}
    check_options(shared, with_landmarks=any(case.landmarks for case in cases))
    _check_folder(folder, Path(table), overwrite)
    jobs = [
        Job(
            str(folder / case.folder_name),
            str(case.ct or ""),
            str(case.landmarks or ""),
            shared | case.options,
            movie,
            volume_format,
            overwrite,
        )
        for case in cases
    ]
    outcomes: dict[int, Outcome] = {}

    def finished(index: int, outcome: Outcome) -> None:
        outcomes[index] = outcome
        on_case(cases[index], outcome)

    def waiting(step: str) -> None:
        progress(len(outcomes) / len(jobs), f"{step}: {len(outcomes)} of {len(jobs)} cases done")

    for index, job in enumerate(jobs):
        waiting("Looking for finished cases")
        if outcome := refusal(job) or plainly_unchanged(job):
            finished(index, outcome)
    pending = {index: job for index, job in enumerate(jobs) if index not in outcomes}
    if pending and scheduler is not None:
        run_on_cluster(pending, scheduler, finished, waiting)
    elif pending:
        run_locally(pending, workers, finished, waiting)
    progress(1.0, "Writing the cohort's report")
    cohort = Cohort(cases, [outcomes[index] for index in range(len(cases))])
    _write(cohort, folder)
    return cohort


def cohort_paths(cohort: Cohort, folder: Path) -> list[Path]:
    names = [REPORT, CASES, SEGMENTS] + ([VISITS] if cohort.visit_names else [])
    return [folder / name for name in names]


def _check_folder(folder: Path, table: Path, overwrite: bool) -> None:
    paths = [folder / name for name in (CASES, SEGMENTS, VISITS, REPORT)]
    if any(path.exists() and path.samefile(table) for path in paths):
        raise FileError(table, "would be replaced by the results. Choose another output folder.")
    check_writable(paths, overwrite=overwrite or (folder / _MARKER).exists())


def _write(cohort: Cohort, folder: Path) -> None:
    from napari_shapemaps.cohort.page import cohort_page  # slow to import, so after the work starts

    with atomic_path(folder / _MARKER) as scratch:
        scratch.write_text("Results of `shapemaps batch`.\n", encoding="utf-8")
    write_table(cohort.table, folder / CASES)
    write_table(cohort.segments, folder / SEGMENTS)
    if cohort.visit_names:
        write_table(cohort.visits, folder / VISITS)
    else:
        (folder / VISITS).unlink(missing_ok=True)
    with atomic_path(folder / REPORT) as scratch:
        scratch.write_text(cohort_page(cohort), encoding="utf-8")
