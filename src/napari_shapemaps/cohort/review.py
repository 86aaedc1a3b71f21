"""A cohort's results folder, read back to step through its cases."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from napari_shapemaps.cohort.folder_names import CASES, REPORT, comparison_folder
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import read_table
from napari_shapemaps.numerals import is_number, parse_number
from napari_shapemaps.study import STUDY_FILE


@dataclass(frozen=True)
class CaseResult:
    """One case of a finished run, and where its files are."""

    name: str
    patient: str
    visit: str
    days: float | None
    """Since the patient's first visit."""
    status: str
    """One of finished, static (of one phase), incomplete and failed."""
    notes: str
    """What is missing, and what else to look out for."""
    study: Path | None
    comparison: Path | None
    """The study of the patient's baseline, with all visits and their changes."""
    report: Path | None


def read_results(folder: str | PathLike[str]) -> list[CaseResult]:
    """List the cases of a finished run.

    Parameters
    ----------
    folder
        Where `run_cohort` or `shapemaps batch` wrote.

    Returns
    -------
    list of CaseResult
        In the order of the table. A file that is not there is None.
    """
    folder = Path(folder).absolute()
    table = read_table(folder / CASES, text=True) if (folder / CASES).is_file() else pd.DataFrame()
    if not {"case", "status", "folder"} <= set(table):
        raise FileError(folder, "holds no cohort's results. Choose the folder that batch wrote.")
    columns = ["case", "patient", "visit", "days", "status", "notes", "folder"]
    return [
        CaseResult(
            row.case,
            row.patient,
            row.visit,
            parse_number(row.days) if is_number(row.days) else None,
            row.status,
            row.notes,
            _file(folder, row.folder, STUDY_FILE),
            _file(folder, comparison_folder(row.patient), STUDY_FILE),
            _file(folder, row.folder, REPORT),
        )
        for row in table.reindex(columns=columns).astype(object).fillna("").itertuples()
    ]


def _file(folder: Path, inner: str, name: str) -> Path | None:
    path = folder / Path(inner).name / name
    return path if inner and path.is_file() else None
