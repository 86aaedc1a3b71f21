"""Rows of a name and its coordinates, with no header: one landmark, or one whole specimen."""

import re
from itertools import dropwhile, takewhile, zip_longest
from statistics import median_low

import numpy as np

from napari_shapemaps.io.landmark_formats.picture_files import files_named
from napari_shapemaps.io.landmark_formats.source import (
    HEAD_LENGTH,
    Content,
    Line,
    Source,
    cells,
    separator_of,
    unique_names,
)
from napari_shapemaps.io.tables import CLOSING_CELLS
from napari_shapemaps.numerals import MISSING, decimal_mark, is_number

_NUMBERED_HEADING = re.compile(r"\W*[A-Za-z]{0,3}\W?\d+\W*")
"""Such as V1 or X2, which R makes up for the columns of a matrix."""
_MOST_TITLES = 5
"""Below more lines than this, the rows are more likely part of some other kind of file."""


def recognises(source: Source) -> bool:
    is_cut_off = len(source.head) > 0.9 * HEAD_LENGTH  # less its leading blanks
    texts = source.head.splitlines()[: -1 if is_cut_off else None][:30]
    lines = [Line(0, text) for text in texts if text.strip()[:1] not in ("", "#")]
    titles, rows, separator = _parts(lines)
    if len(titles) > _MOST_TITLES or len(rows) < 2:
        return False
    split = [cells(line.text, separator) for line in rows[:10]]
    heading = cells(titles[-1].text, separator) if titles else []
    if separator != " " and len(heading) > 2 and not _NUMBERED_HEADING.fullmatch(heading[-1]):
        return False  # a table of something else
    width = _width(split)
    whole = [row for row in split if _numbers_at_end(row) >= width]
    return _could_be_coordinates(width) and len(whole) > max(1, len(split) / 2)


def read(source: Source) -> Content:
    _, rows, separator = _parts(source.lines(comment="#", keep="\t"))
    names, values = named_values(source, rows, separator)
    if not _could_be_coordinates(values.shape[1]):
        problem = f"has {values.shape[1]} numbers after each name. Add a header that names x and y."
        raise source.error(problem, rows[0])
    if values.shape[1] < 4:
        if len(set(names)) <= len(names) / 2:
            raise source.error(
                "repeats its landmarks. Add a header, such as frame, landmark, x, y."
            )
        return Content(coords=values[None], names=unique_names(names))
    dims = source.dimensions(values.shape[1], rows[0])
    return Content(
        coords=values.reshape(len(values), -1, dims),
        example_names=unique_names(names),
        named_after=files_named(source, "", names),
        ordering="specimens",
    )


def named_values(
    source: Source, lines: list[Line], separator: str, width: int | None = None
) -> tuple[list[str], np.ndarray]:
    """Each line's name, which may hold spaces, and (line, `width`) for the numbers after it."""
    rows = [cells(line.text.lstrip(), separator) for line in lines]
    if (width := width or _width(rows[:100])) < 2:
        raise source.error("should hold rows of a name and its coordinates.")
    if separator != " ":  # empty cells at the end are gaps
        full = int(np.median([max(len(row), width + 1) for row in rows]))
        for line, row in zip(lines, rows, strict=True):
            if len(row) > full:
                raise source.error(f"has {len(row)} cells, where other rows have {full}.", line)
            row += [""] * min(full - len(row), line.text.count(separator) + 1 - len(row))
    sample = zip_longest(*(row[-width:] for row in rows[:100]), fillvalue="")
    decimal = decimal_mark(sample, separator, coordinates=True)
    values = np.empty((len(rows), width))
    for place, (line, row) in enumerate(zip(lines, rows, strict=True)):
        if len(row) <= width:
            raise source.error(f"should hold a name and {width} numbers.", line)
        values[place] = source.numbers(row[-width:], line, decimal)
    # A specimen's name comes before its classifiers, and a landmark's after its number.
    place = 0 if width > 3 else -width - 1
    return [" ".join(row[:-width]) if separator == " " else row[place] for row in rows], values


def _parts(lines: list[Line]) -> tuple[list[Line], list[Line], str]:
    """The lines above the rows, the rows, and what parts their cells."""
    lines = [line for line in lines if line.text.strip(",; \t")]
    rows = list(dropwhile(lambda line: not _could_be_row(line.text), lines))
    separator = separator_of(rows[0].text) if rows else " "
    titles = lines[: len(lines) - len(rows)]
    if rows and cells(rows[-1].text, separator)[0].casefold() in CLOSING_CELLS:
        rows.pop()
    return titles, rows, separator


def _could_be_coordinates(width: int) -> bool:
    """Of one landmark, or of a shape, which takes three."""
    return width in (2, 3) or (width > 5 and (width % 2 == 0 or width % 3 == 0))


def _could_be_row(text: str) -> bool:
    row = cells(text.lstrip(), separator_of(text))
    return len(row) > 2 and _numbers_at_end(row) > 1


def _numbers_at_end(row: list[str]) -> int:
    return len(list(takewhile(lambda cell: cell in MISSING or is_number(cell), reversed(row))))


def _width(rows: list[list[str]]) -> int:
    """How many numbers follow the name, or 0 if the rows have no names."""
    if not rows:
        return 0
    counts = [_numbers_at_end(row) for row in rows]
    if sum(count == len(row) for count, row in zip(counts, rows, strict=True)) > len(rows) / 2:
        return median_low(map(len, rows)) - 1 if _starts_with_identifiers(rows) else 0
    width = median_low(counts)
    # In "rib 1 20 30", the 1 belongs to the name if that would otherwise repeat.
    names = [tuple(row[: len(row) - count]) for count, row in zip(counts, rows, strict=True)]
    numbered = all(row[-width].isdigit() for row in rows if len(row) > width > 0)
    repeats = len(set(names)) < len(names) == len({tuple(row[: 1 - width]) for row in rows})
    return width - (width in (3, 4) and numbered and repeats)


def _starts_with_identifiers(rows: list[list[str]]) -> bool:
    """Whether the first of several columns of numbers only counts or numbers the rows."""
    firsts = [row[0] for row in rows]
    if len(rows) < 3 or len(rows[0]) < 4 or not all(map(str.isdecimal, firsts)):
        return False
    if len(rows[0]) == 4 and set(np.diff(list(map(int, firsts)))) == {1}:
        return True
    measured = not any(cell.isdecimal() for row in rows for cell in row[1:3])
    return measured and len(set(firsts)) == len(rows)
