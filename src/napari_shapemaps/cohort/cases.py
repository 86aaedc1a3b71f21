"""The table of cases."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from napari_shapemaps.cohort.options import check_options, parse_pairs
from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io import is_landmark_file, is_volume_file, read_table

MAX_CASES = 100_000

_HEADINGS = {
    "case": r"case( ?(id|name))?",
    "patient": r"(patient|subject)( ?id)?",
    "visit": r"visit|time ?point|follow ?up",
    "ct": r"(ct|scan|dicom|volumes?)( ?(path|file|folder))?",
    "landmarks": r"landmarks?( ?(path|file|folder))?",
    "path": r"path|file|folder|input",
    "options": r"options?",
}
_PLAIN_NAME = re.compile(
    r"(?!(con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,59}", re.I | re.A
)
_ROOTED = re.compile(r"[/\\~]\S|\.\.?[/\\]|[A-Za-z]:[/\\]")


@dataclass(frozen=True)
class Case:
    name: str
    ct: Path | None
    landmarks: Path | None
    options: dict[str, str]
    columns: dict[str, str]
    """What else the table says of the case, such as patient and visit. Never a path."""

    @property
    def folder_name(self) -> str:
        """The name itself if every system allows it, or else its letters and a digest."""
        if _PLAIN_NAME.fullmatch(self.name):
            return self.name
        letters = unicodedata.normalize("NFKD", self.name).encode("ascii", "ignore").decode()
        words = re.sub(r"[^A-Za-z0-9]+", "-", letters).strip("-")[:40] or "case"
        return f"{words}-{hashlib.sha256(self.name.encode()).hexdigest()[:8]}"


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
    kept = [
        heading
        for heading in table
        if heading in ("patient", "visit")
        or (heading not in _HEADINGS and not any(_is_path(path, row[heading]) for row in rows))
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
        words = {heading: re.sub(r"[\s_-]+", " ", heading).strip().lower() for heading in table}
        found = [heading for heading in table if re.fullmatch(pattern, words[heading])]
        found = [heading for heading in found if words[heading] == ours] or found
        if len(found) > 1:
            raise FileError(path, f"has both {found[0]!r} and {found[1]!r}. Name one {ours!r}.")
        renamed |= dict.fromkeys(found, ours)
    return table.rename(columns=renamed)


def _unify_spellings(rows: list[dict[str, str]], heading: str) -> None:
    """A visit typed as "Discharge" and as "discharge" is one visit."""
    first: dict[str, str] = {}
    for row in rows:
        key = "".join(unicodedata.normalize("NFKC", row[heading]).casefold().split()).rstrip(".")
        row[heading] = first.setdefault(key, row[heading])


def _case(table: Path, row: dict[str, str], number: int, kept: list[str]) -> Case:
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
    return Case(name, ct, landmarks, options, {heading: row[heading] for heading in kept})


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
