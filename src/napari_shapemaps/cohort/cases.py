"""The table of cases."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from napari_shapemaps.cohort.case_options import check_options, parse_pairs
from napari_shapemaps.cohort.dates import is_date, readings
from napari_shapemaps.cohort.folder_names import case_folder
from napari_shapemaps.cohort.visit_order import history
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io import is_landmark_file, is_volume_file, read_table
from napari_shapemaps.numerals import MISSING, is_number, parse_number

MAX_CASES = 100_000

_TypedRow = dict[str, str]

_HEADINGS = {
    "case": r"case( ?(id|name))?",
    "patient": r"(patient|subject)( ?id)?",
    "visit": r"visit|time ?point|follow ?up",
    "date": r"((scan|study|ct|exam|visit) ?)?date|date of (scan|study|ct|exam|visit)",
    "days": r"days( since (the )?baseline)?",
    "ct": r"(ct|scan|dicom|volumes?)( ?(path|file|folder))?",
    "landmarks": r"landmarks?( ?(path|file|folder))?",
    "path": r"path|file|folder|input",
    "options": r"options?",
}
_PERSONAL = re.compile(
    r"((patient|subject|first|last|full|family|given) ?)?name|surname|initials|mrn|dob|ssn|nhs.*"
    r"|.*(birth|accession|address|post ?code|zip ?code|phone|e ?mail|medical record).*"
    r"|hospital (id|no|number)|.*\buid"
)
"""Headings of columns that say who a patient is."""
_ROOTED = re.compile(r"[/\\~]\S|\.\.?[/\\]|[A-Za-z]:[/\\]")


@dataclass(frozen=True)
class Case:
    """One row of the table."""

    name: str
    ct: Path | None
    landmarks: Path | None
    options: dict[str, str]
    columns: dict[str, str]
    """What else the table says of the case, such as patient and visit. No path, date or name."""
    days: float | None = None
    """Since the patient's first visit, if the table tells."""

    @property
    def folder_name(self) -> str:
        return case_folder(self.name)


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """A case for each row. Paths in the table start from the table's own folder."""
    path = Path(path).absolute()
    table = _with_our_headings(path, read_table(path, text=True))
    if not {"ct", "landmarks", "path"} & set(table):
        raise FileError(path, "needs a column named ct or landmarks, with each case's path.")
    if not 0 < len(table) <= MAX_CASES:
        raise FileError(path, f"lists {len(table):,} cases. List from 1 to {MAX_CASES:,}.")
    rows = [{key: _text(cell) for key, cell in row.items()} for row in table.to_dict("records")]
    for heading in {"patient", "visit"} & set(table):
        _unify_spellings(rows, heading)
    try:
        _count_days(rows)
    except InputError as error:
        raise FileError(path, str(error)) from error
    kept = [
        heading
        for heading in dict.fromkeys(heading for row in rows for heading in row)
        if heading in ("patient", "visit") or _may_go_on(path, heading, rows)
    ]
    cases: dict[str, Case] = {}
    for number, row in enumerate(rows, 1):
        case = _case(path, row, number, kept)
        if cases.setdefault(case.folder_name.lower(), case) is not case:
            problem = f"names two cases {case.name!r}. Give each its own name in a column 'case'."
            raise FileError(path, problem)
    return list(cases.values())


def _with_our_headings(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    renamed: dict[str, str] = {}
    for ours, pattern in _HEADINGS.items():
        words = {heading: _words(heading) for heading in table}
        found = [heading for heading in table if re.fullmatch(pattern, words[heading])]
        found = [heading for heading in found if words[heading] == ours] or found
        if len(found) > 1:
            raise FileError(path, f"has both {found[0]!r} and {found[1]!r}. Name one {ours!r}.")
        renamed |= dict.fromkeys(found, ours)
    return table.rename(columns=renamed)


def _words(heading: str) -> str:
    return re.sub(r"[\s_-]+", " ", heading).strip().lower()


def _may_go_on(table: Path, heading: str, rows: list[_TypedRow]) -> bool:
    """Whether a column of the user's own can be copied into the results."""
    if heading in _HEADINGS:
        return False
    cells = {row[heading] for row in rows}
    personal = _PERSONAL.fullmatch(_words(heading)) or any(map(is_date, cells))
    return not (personal or any(_is_path(table, cell) for cell in cells))


def _count_days(rows: list[_TypedRow]) -> None:
    """Put each patient's dates or days as days since the first, also where they name the visits."""
    column = "date" if "date" in rows[0] else "visit"
    cells = [text if (text := row.get(column, "")) not in MISSING else "" for row in rows]
    ways: list[list[float | None]] = [
        [day.toordinal() if day else None for day in reading] for reading in readings(cells)
    ]
    if "days" in rows[0]:
        ways = [[parse_number(row["days"]) if is_number(row["days"]) else None for row in rows]]
    elif column == "date" and any(cells) and not ways:
        raise InputError("The column 'date' should hold dates in one form, such as 2020-12-31.")
    patients = defaultdict(list)
    for place, row in enumerate(rows):
        patients[row.get("patient", "")].append(place)
    for patient, places in patients.items():
        # Rows without a patient have nothing to do with one another.
        for own in [places] if patient else [[place] for place in places]:
            _time_visits([rows[n] for n in own], [[way[n] for n in own] for way in ways if patient])


def _time_visits(rows: list[_TypedRow], ways: Sequence[Sequence[float | None]]) -> None:
    """Fill in one patient's `days`, if there is but one way to read the dates."""
    visits = [row.get("visit", "") for row in rows]
    if len(rows) > 1:  # one date for all visits is that of something else, such as the operation
        ways = [way for way in ways if len(set(way)) > 1 or all(map(is_date, visits))]
    orders = [history(visits, way) for way in ways] or [history(visits)]
    listed = list(range(len(rows)))
    if listed not in orders and any(order != orders[0] for order in orders):
        raise InputError("The dates could be day first or month first. Write them as 2020-12-31.")
    order = listed if listed in orders else orders[0]
    start = ways[0][order[0]] if len(ways) == 1 else None
    for number, place in enumerate(order, 1):
        row, day = rows[place], ways[0][place] if ways else None
        row["days"] = "" if start is None or day is None else f"{day - start:g}"
        if is_date(visits[place]) or ("visit" not in row and ways):
            row["visit"] = f"day {row['days']}" if row["days"] else f"visit {number}"


def _unify_spellings(rows: list[_TypedRow], heading: str) -> None:
    """A visit typed as "Pre" and as "pre." is one visit."""
    first: dict[str, str] = {}
    for row in rows:
        key = "".join(row[heading].casefold().split()).rstrip(".")
        row[heading] = first.setdefault(key, row[heading])


def _case(table: Path, row: _TypedRow, number: int, kept: list[str]) -> Case:
    visit = "_".join(filter(None, (row.get("patient"), row.get("visit"))))
    name = row.get("case") or (visit if row.get("patient") else f"case-{number}")
    ct, landmarks, either = (_path(table, row.get(key, "")) for key in ("ct", "landmarks", "path"))
    if either and not is_landmark_file(either) and is_volume_file(either):
        ct = ct or either
    else:
        landmarks = landmarks or either
    try:
        options = parse_pairs(row.get("options", ""))
        check_options(options, with_landmarks=landmarks is not None)
    except InputError as error:
        raise FileError(table, f"case {name!r}: {error}") from error
    days = float(row["days"]) if row["days"] else None
    return Case(
        name, ct, landmarks, options, {heading: row.get(heading, "") for heading in kept}, days
    )


def _text(cell: object) -> str:
    text = cell if isinstance(cell, str) else ""
    return text.strip().removesuffix(" 00:00:00")  # of a date in a workbook


def _path(table: Path, cell: str) -> Path | None:
    """Windows users write backslashes, and Explorer copies a path with quotes around it."""
    if cell.lower() in ("", "-", "na", "n/a", "nan", "none"):
        return None
    return table.parent / os.path.expanduser(cell.strip('"').replace("\\", "/"))  # noqa: PTH111


def _is_path(table: Path, cell: str) -> bool:
    """A column of paths that we do not use could still name the patient."""
    nested = re.search(r"\w[/\\]\w", cell) and (path := _path(table, cell)) and os.path.exists(path)  # noqa: PTH110
    return bool(_ROOTED.match(cell) or nested)
