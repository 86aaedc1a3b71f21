"""Where the table is in a file and how it is spelled: sheet, header, separator, decimal mark."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median_high
from typing import TextIO

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.guards import check_bytes, reading
from napari_shapemaps.numerals import decimal_mark, is_number

Row = list[str]
IsHeader = Callable[[Row], object]

HEAD_LINES = 100
"""A table's layout is told by so many lines, or by fewer once they have `_HEAD_CHARACTERS`."""
_HEAD_CHARACTERS = 50_000
_LONGEST_LINE = 5_000_000
"""Characters, enough for a wide table of 100,000 landmarks."""
_MOST_TITLES = 60
"""Rows above the header, where motion capture programs list their settings."""
_SHEET_ROWS = 2**20  # as many as Excel has
_UNIT = re.compile(r"[(\[]?(-|%|[mcnuµμ]?m(/s.?)?|px|pixels?|m?s|k?g|deg|years?)[)\]]?", re.I)


@dataclass(frozen=True)
class Layout:
    """What the first rows of a table tell about the rest."""

    path: Path
    sheet: str | None
    separator: str
    decimal: str
    """Empty if the first rows do not show it."""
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
    last_line: int | None = None
    """Where the table ends, if something else follows it."""


def find_layouts(path: Path, is_header: IsHeader | None = None) -> list[Layout]:
    """One layout for each sheet with a header that `is_header` accepts, or with any header."""
    with reading(path):
        check_bytes(path)
        if is_workbook(path):
            sheets = sheet_texts(path, HEAD_LINES).items()
            found = [find_layout(path, name, io.StringIO(text), is_header) for name, text in sheets]
        else:  # only the layout is taken from here: `open_table` decodes strictly
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                lines = iter(lambda: stream.readline(_LONGEST_LINE), "")
                found = [find_layout(path, None, lines, is_header)]
    return [layout for layout in found if layout]


def find_layout(
    path: Path, sheet: str | None, lines: Iterable[str], is_header: IsHeader | None, start: int = 0
) -> Layout | None:
    """The layout of the table in `lines`, which come after `start` others."""
    head = _head(path, lines)
    if is_header is None:
        splits = {separator: _split(head, separator, start) for separator in "\t;,"}
        best = max(splits, key=lambda separator: sum(len(row) > 1 for _, row in splits[separator]))
        place = _likely_header([row for _, row in splits[best]])
        return None if place is None else _layout(path, sheet, best, splits[best], place)
    for separator in "\t;, ":
        rows = _split(head, separator, start) if any(separator in line for line in head) else []
        for place, (_, row) in enumerate(rows[:_MOST_TITLES]):
            if is_header(row):
                return _layout(path, sheet, separator, rows, place)
    return None


def open_table(path: Path, sheet: str | None) -> TextIO:
    """The table as text, so that a worksheet goes the same way as a CSV file."""
    if sheet is None:
        return path.open(encoding="utf-8-sig")
    return io.StringIO(sheet_texts(path, only=sheet)[sheet])


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def sheet_texts(path: Path, limit: int = _SHEET_ROWS, only: str | None = None) -> dict[str, str]:
    """The first `limit` rows of each visible sheet, with tabs between the cells."""
    from openpyxl import load_workbook

    texts = {}
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
        path.open("rb") as stream,
        closing(load_workbook(stream, read_only=True, data_only=True)) as workbook,
    ):
        for sheet in workbook.worksheets:
            if sheet.sheet_state == "visible" and only in (None, sheet.title):
                sheet.reset_dimensions()  # the stored size is often wrong, and can be vast
                text, rows = io.StringIO(), islice(sheet.iter_rows(values_only=True), limit)
                csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
                texts[sheet.title] = text.getvalue()
    return texts


def _layout(
    path: Path, sheet: str | None, separator: str, rows: list[tuple[int, Row]], place: int
) -> Layout:
    line, header = rows[place]
    below = [row for _, row in rows[place + 1 :]]
    has_units = len(below) > 1 and _are_units(below[0], below[1])
    header = [header[0].removeprefix("# "), *header[1:]]
    one_more = below and all(len(row) == len(header) + 1 and row[-1] for row in below)
    if one_more and (separator in "\t " or not is_number(below[0][0])):
        header = ["", *header]  # R writes no heading above its row names
    # About a thousand cells show the decimal mark, however wide the table is.
    sample = [row[:200] for row in below[: max(5, 1000 // len(header))]]
    columns = zip_longest(*sample, fillvalue="")
    return Layout(
        path,
        sheet,
        separator,
        decimal="." if sheet else decimal_mark(columns, separator, coordinates=True),
        above=[row for _, row in rows[:place]],
        header=header,
        line=line,
        units=below[0] if has_units else [],
        skipped=rows[place + has_units][0],
        below=below[has_units:],
    )


def _are_units(row: Row, following: Row) -> bool:
    """Whether `row` has units, and nothing else, above the numbers of the row that follows."""
    above_numbers = {cell for cell, below in zip(row, following, strict=False) if is_number(below)}
    telling = above_numbers - {"", "-"} or set(row) - {""}
    return bool(above_numbers) and all(map(_UNIT.fullmatch, telling))


def _likely_header(rows: list[Row]) -> int | None:
    """The first row that is as full as the rest, or nearly. Titles and group names are sparser."""
    sizes = {
        place: sum(map(bool, row))
        for place, row in enumerate(rows)
        if not row[0].startswith(("# ", "sep="))  # a comment, or Excel's hint
    }
    if not sizes:
        return None
    usual = median_high(sizes.values())
    nearly_full = next(place for place, size in sizes.items() if size > usual / 2)
    full = next(place for place, size in sizes.items() if size >= usual)
    above = rows[nearly_full - 1] if nearly_full else []
    if sum(map(bool, above)) == usual > 1 and any(map(is_number, rows[nearly_full])):
        return nearly_full - 1  # NumPy writes the header as a comment
    # pandas writes no heading above its index.
    unnamed_index = not rows[nearly_full][0] and sizes[nearly_full] == usual - 1
    return nearly_full if unnamed_index or any(map(is_number, rows[full])) else full


def _split(lines: list[str], separator: str, start: int) -> list[tuple[int, Row]]:
    """The rows that hold anything, each with the line that it ends on."""
    if separator == " ":
        lines = [line.strip().lstrip("# ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:  # a long row, taken for one cell under the wrong separator
        return []
    return [(line, row) for line, row in rows if any(row)]


def _head(path: Path, lines: Iterable[str]) -> list[str]:
    head: list[str] = []
    size = 0
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > (_LONGEST_LINE if len(head) < 10 else _HEAD_CHARACTERS):
            break
    if head and "\0" in head[0]:
        raise FileError(path, "is not UTF-8 text. Save it as CSV UTF-8 or as xlsx.")
    return head
