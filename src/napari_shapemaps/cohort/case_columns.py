"""The columns of the table of cases: those that we read, and those that the user has us copy."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from napari_shapemaps.errors import InputError
from napari_shapemaps.numerals import MISSING, is_number, parse_number
from napari_shapemaps.timeline import without_dates

Cells = list[str]

OUR_HEADINGS = {
    "case": r"case( ?(id|name))?",
    "patient": r"(patient|subject|participant)( ?id)?|(patient |subject )?pseudonym",
    "visit": r"(visit|time ?point|follow ?up|fu)( ?(name|label|id|no|nr|number))?",
    "ct": r"(ct|scan|dicom|volumes?)( ?(path|file|folder))?",
    "landmarks": r"landmarks?( ?(path|file|folder))?",
    "path": r"path|file|folder|input",
    "options": r"options?",
}
_ROOTED = re.compile(r"[/\\~]\S|\.\.?[/\\]|[A-Za-z]:[/\\]")
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})?([.,](\d{1,2}|\d{4,}))?([eE][-+]\d+)?")
"""Neither an identifier such as 007, nor one such as 1,234 that can be read in two ways."""


def heading_words(heading: str) -> str:
    """Such as "study date" for "StudyDate" or "study_date"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", heading)
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", parted))).casefold()


def columns_of(table: pd.DataFrame) -> dict[str, Cells]:
    """The cells as text, under our own headings where the table has one of those."""
    words = {heading: heading_words(heading) for heading in table}
    renamed: dict[str, str] = {}
    for ours, pattern in OUR_HEADINGS.items():
        found = [heading for heading in table if re.fullmatch(pattern, words[heading])]
        # Beside a pseudonym, the other column says who the patient is.
        best = [heading for heading in found if "pseudonym" in words[heading]]
        found = best or [heading for heading in found if words[heading] == ours] or found
        if len(found) > 1:
            raise InputError(f"has both {found[0]!r} and {found[1]!r}. Name one {ours!r}.")
        renamed |= dict.fromkeys(found, ours)
    unused = [each for each in table if each in renamed.values() and each not in renamed]
    table = table.drop(columns=unused).rename(columns=renamed)
    return {heading: [_text(cell) for cell in table[heading]] for heading in table}


def one_spelling(cells: Cells) -> Cells:
    """ "Pre" and "pre." are one name, and so are 12 and 12.0. A gap such as "n/a" is none."""
    first: dict[str, str] = {}
    texts = (unicodedata.normalize("NFKC", "" if cell in MISSING else cell) for cell in cells)
    bare = (re.sub(r"^(\d+)[.,]0+$", r"\1", text).rstrip(".") for text in texts)
    return [first.setdefault("".join(text.casefold().split()), text) for text in bare]


def copied_column(columns: dict[str, Cells], name: str, folder: Path) -> Cells:
    """The cells of a column that the user wants in the results."""
    found = [heading for heading in columns if heading_words(heading) == heading_words(name)]
    if not found:
        others = ", ".join(repr(each) for each in columns if each not in OUR_HEADINGS) or "none"
        raise InputError(f"has no column {name!r} to copy. Beside those that are read: {others}.")
    cells = columns[name if name in found else found[0]]
    if found[0] in ("ct", "landmarks", "path") or any(_is_path(folder, cell) for cell in cells):
        raise InputError(
            f"has paths in the column {name!r}. They can name a patient: leave it out."
        )
    if any(without_dates(cell) != cell for cell in cells):
        raise InputError(
            f"has dates in the column {name!r}. They can identify a patient: use days."
        )
    numbers = [unicodedata.normalize("NFKC", cell) for cell in cells if cell not in MISSING]
    if all(is_number(cell) and _PLAIN_NUMBER.fullmatch(cell) for cell in numbers):
        return ["" if cell in MISSING else f"{parse_number(cell):.15g}" for cell in cells]
    return cells


def unread_headings(columns: Sequence[str], copied: Sequence[str]) -> list[str]:
    taken = {*OUR_HEADINGS, *map(heading_words, copied)}
    return [heading for heading in columns if heading_words(heading) not in taken]


def cell_path(folder: Path, cell: str) -> Path | None:
    """Windows users write backslashes, and Explorer copies a path with quotes around it."""
    if cell.lower() in ("", "-", "na", "n/a", "nan", "none"):
        return None
    return folder / os.path.expanduser(cell.strip('"').replace("\\", "/"))  # noqa: PTH111


def _text(cell: object) -> str:
    text = cell if isinstance(cell, str) else ""
    return text.strip().removesuffix(" 00:00:00")  # of a date in a workbook


def _is_path(folder: Path, cell: str) -> bool:
    path = cell_path(folder, cell) if re.search(r"\w[/\\]\w", cell) else None
    return bool(_ROOTED.match(cell) or (path and os.path.exists(path)))  # noqa: PTH110
