"""Where the table is in a file and how it is spelled: sheet, header, separator, decimal mark."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any, TextIO

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.guards import check_bytes, reading

MISSING = ("", *"NA na N/A n/a #N/A NaN nan NAN NULL null None - ? .".split())  # noqa: SIM905

Row = list[str]

_HEAD_LINES, _HEAD_CHARACTERS, _LONGEST_LINE, _MOST_TITLES = 100, 50_000, 5_000_000, 60
_SHEET_ROWS = 2**20  # as many as Excel has
_UNIT = re.compile(r"[(\[]?(-|%|[mcuµμ]?m|px|pixels?|m?s|k?g|deg|years?)[)\]]?", re.IGNORECASE)
_ONE_GROUP = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[.,' ])\d{3}((?P=mark)\d{3})*(?!(?P=mark))([.,]\d*)?")


@dataclass(frozen=True)
class Layout:
    """What the first rows of a table tell about the rest."""

    path: Path
    sheet: str | None
    separator: str
    decimal: str
    above: list[Row]
    header: Row
    line: int
    """The header's line, from 1."""
    units: Row
    """The row of units below the header, if there is one."""
    skipped: int
    """Lines before the first row of data."""
    below: list[Row]
    """The first rows of data."""

    def open(self) -> TextIO:
        return _open(self.path, self.sheet)


def find_layouts(path: Path, is_header: Callable[[Row], object] | None = None) -> list[Layout]:
    """One layout for each sheet with a header that `is_header` accepts, or with any header."""
    with reading(path):
        check_bytes(path)
        layouts = [_find_layout(path, sheet, is_header) for sheet in _sheets(path)]
    return [layout for layout in layouts if layout]


def _find_layout(
    path: Path, sheet: str | None, is_header: Callable[[Row], object] | None
) -> Layout | None:
    lines = _head(path, sheet)
    if is_header is None:
        splits = {separator: _split(lines, separator) for separator in "\t;,"}
        best = max(splits, key=lambda separator: sum(len(row) > 1 for _, row in splits[separator]))
        place = _likely_header([row for _, row in splits[best]])
        return None if place is None else _layout(path, sheet, best, splits[best], place)
    for separator in "\t;, ":
        rows = _split(lines, separator) if any(separator in line for line in lines) else []
        for place, (_, row) in enumerate(rows[:_MOST_TITLES]):
            if is_header(row):
                return _layout(path, sheet, separator, rows, place)
    return None


def parse_number(text: str, decimal: str) -> float:
    """A number as typed, in a table whose usual decimal mark is `decimal`."""
    plain = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    if plain in MISSING:
        return float("nan")
    if _ONE_GROUP.fullmatch(plain):
        if decimal not in plain:
            raise ValueError(
                f"{text!r} could be a decimal or thousands. "
                "Save the numbers with a decimal point and no thousands separator."
            )
    elif grouped := _GROUPED.fullmatch(plain):
        plain = plain if plain.lstrip("+-")[0] == "0" else plain.replace(grouped["mark"], "")
    try:
        return float(plain.replace(",", ".").replace("_", " "))
    except ValueError:
        raise ValueError(
            f"{text[:40]!r} is not a number. Correct it, or empty the cell if it is missing."
        ) from None


def _layout(
    path: Path, sheet: str | None, separator: str, rows: list[tuple[int, Row]], place: int
) -> Layout:
    line, header = rows[place]
    below = rows[place + 1 :]
    has_units = len(below) > 1 and all(_UNIT.fullmatch(cell) for cell in below[0][1] if cell)
    has_units = has_units and any(_is_number(cell) for cell in below[1][1])
    cells = [cell for _, row in below for cell in row[:200]][:1000]
    return Layout(
        path,
        sheet,
        separator,
        decimal=_decimal_mark(cells, separator),
        above=[row for _, row in rows[:place]],
        header=[header[0].removeprefix("# "), *header[1:]],
        line=line,
        units=below[0][1] if has_units else [],
        skipped=below[0][0] if has_units else line,
        below=[row for _, row in below[has_units:]],
    )


def _decimal_mark(cells: list[str], separator: str) -> str:
    """1,234 settles nothing, except between semicolons, which stand in for a comma in use."""
    numbers = [cell for cell in cells if re.fullmatch(r"[-+−]?[\d., \xa0]*[.,]\d+([eE].*)?", cell)]
    settled = {re.findall("[.,]", cell)[-1] for cell in numbers if not _ONE_GROUP.fullmatch(cell)}
    if not settled and separator == ";":
        settled = {mark for cell in numbers for mark in ".," if mark in cell}
    return "," if settled == {","} else "."


def _likely_header(rows: list[Row]) -> int | None:
    """The first row that is about as full as the rest. Titles and group names are sparser."""
    sizes = {
        place: sum(map(bool, row))
        for place, row in enumerate(rows)
        if not re.match(r"# |```|sep=", row[0])
    }
    if not sizes:
        return None
    usual = median_high(sizes.values())
    first = next(place for place, size in sizes.items() if size > usual / 2)
    above = rows[first - 1] if first else []
    if sum(map(bool, above)) == usual > 1 and any(map(_is_number, rows[first])):
        return first - 1  # NumPy writes the header as a comment
    if sizes[first] >= usual:
        return first
    named = (
        place
        for place, size in sizes.items()
        if size >= usual and not any(map(_is_number, rows[place]))
    )
    full = next(place for place, size in sizes.items() if size >= usual)
    unnamed_index = not rows[first][0] and sizes[first] == usual - 1
    return full if next(named, None) == full and not unnamed_index else first


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d[\d.,]*([eE][-+]?\d+)?", cell) is not None


def _split(lines: list[str], separator: str) -> list[tuple[int, Row]]:
    """The rows that hold anything, each with the line that it ends on."""
    if separator == " ":
        lines = [line.strip().lstrip("# ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:  # a long row, taken for one cell under the wrong separator
        return []
    return [(line, row) for line, row in rows if any(row)]


def _head(path: Path, sheet: str | None) -> list[str]:
    with _open(path, sheet, _HEAD_LINES) as stream:
        lines: list[str] = []
        size = 0
        while len(lines) < _HEAD_LINES and (line := stream.readline(_LONGEST_LINE)):
            lines.append(line)
            size += len(line)
            if size > (_LONGEST_LINE if len(lines) < 6 else _HEAD_CHARACTERS):
                break
    if any("\0" in line for line in lines[:1]):
        raise FileError(path, "is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.")
    return lines


def _open(path: Path, sheet: str | None, limit: int = _SHEET_ROWS) -> TextIO:
    """The table as text, so that a worksheet goes the same way as a CSV file."""
    if sheet is None:
        return path.open(encoding="utf-8-sig", errors="replace")
    text = io.StringIO()
    with _workbook(path) as workbook:
        workbook[sheet].reset_dimensions()  # the stored size is often wrong, and can be vast
        rows = islice(workbook[sheet].iter_rows(values_only=True), limit)
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    text.seek(0)
    return text


def _sheets(path: Path) -> list[str | None]:
    if path.suffix.lower() != ".xlsx":
        return [None]
    with _workbook(path) as workbook:
        return [sheet.title for sheet in workbook.worksheets if sheet.sheet_state == "visible"]


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
        path.open("rb") as stream,
        closing(load_workbook(stream, read_only=True, data_only=True)) as workbook,
    ):
        yield workbook
