"""What the columns of the table of cases say about when each visit was."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from napari_shapemaps.cohort.case_columns import OUR_HEADINGS, Cells, heading_words
from napari_shapemaps.errors import InputError
from napari_shapemaps.numerals import MISSING, is_number, parse_number
from napari_shapemaps.timeline import DAYS_IN, date_readings, duration

_OF_A_SCAN = r"scan|study|series|cta?|exam(ination)?|acq(uisition)?|imag(e|ing)|untersuchungs?"
_OF_A_VISIT = r"visit|follow|up|fu|time|point|day|of|the|on|at"
_FORMAT = r"[dmyjt]{1,8}|iso|8601"
_VISIT_DATE = re.compile(rf"(?=.*dat)( ?(?>date|datum|{_OF_A_SCAN}|{_OF_A_VISIT}|{_FORMAT}))++")
"""A heading that surely means the visit's date. Other dates count if they change with the visit."""
_OF_SOMETHING_ELSE = re.compile(
    r"birth|geburt|dob|\bage\b|death|export|modif|updat|creat|\benter|entry|report|review|analy"
    r"|\bread|next|until|stay|measur|upload|receiv|\bop\b|operat|surg|implant|interven|procedur"
    r"|evar|\blab|blood|admi|discharg|consent|event|complic|leak"
)
"""Such columns can change from visit to visit, and yet say nothing of when those were."""
_LONGEST_HEADING = 60
_UNITS = {unit: days for unit, days in DAYS_IN.items() if len(unit) > 1}
_ELAPSED = re.compile(
    r"\b(since|after|from|post|postop|follow|followup|fu|time|interval|elapsed|visit|scan|study)\b"
)
_DAY_MONTH = re.compile(r"\b(dd?|tt|jj) ?mm? ?(yy|jj|aa)")
_MONTH_DAY = re.compile(r"\bmm? ?dd? ?yy")


@dataclass(frozen=True)
class TimeColumn:
    heading: str
    ways: list[Sequence[float | None]]
    """Each row's time in days from any start, for each way in which the cells can be read."""
    gives_days: bool
    """Whether it tells more than their order."""
    is_firm: bool
    """Whether its heading surely means the visits' own times."""


def time_columns(columns: dict[str, Cells]) -> list[TimeColumn]:
    """Those that hold dates or elapsed times, the most telling first."""
    return [column for _, column in sorted(_ranked(columns), key=lambda pair: pair[0])]


def _ranked(columns: dict[str, Cells]) -> Iterator[tuple[int, TimeColumn]]:
    for heading, given in columns.items():
        words = heading_words(heading)[:_LONGEST_HEADING]
        cells = ["" if cell in MISSING else cell for cell in given]
        # "Days since the operation" count from that, and are the visit's own.
        subject = re.split(r"\b(?:since|after|from|post)", words)[0]
        is_input = heading in OUR_HEADINGS and heading not in ("visit", "case")
        if not is_input and any(cells) and not _OF_SOMETHING_ELSE.search(subject):
            yield from _as_dates(heading, words, cells) or _as_elapsed(heading, words, cells)


def _as_dates(heading: str, words: str, cells: Cells) -> list[tuple[int, TimeColumn]]:
    is_sure = bool(_VISIT_DATE.fullmatch(words))
    readings = date_readings(cells, serials=heading == "visit" or "dat" in words)
    if len(readings) > 1 and (_DAY_MONTH.search(words) or _MONTH_DAY.search(words)):
        readings = readings[:1] if _DAY_MONTH.search(words) else readings[1:]
    if is_sure:
        _check_dates(heading, cells, readings[0].days if readings else None)
    is_firm, is_exact = is_sure or heading in OUR_HEADINGS, all(it.is_exact for it in readings)
    rank = (1 if re.search(_OF_A_SCAN, words) else 2) if is_sure else 3 if is_firm else 4
    column = TimeColumn(heading, [reading.days for reading in readings], is_exact, is_firm)
    return [(rank, column)] * bool(readings)


def _as_elapsed(heading: str, words: str, cells: Cells) -> list[tuple[int, TimeColumn]]:
    is_sure = words in _UNITS or bool(_ELAPSED.search(words))
    unit = next((_UNITS[word] for word in words.split() if word in _UNITS), None)
    unit = unit or DAYS_IN.get(words.rpartition(" ")[2] * is_sure)
    if not unit or not (times := _elapsed(heading, cells, unit, strictly=is_sure)):
        return []
    return [
        (
            4 if not is_sure else 0 if unit == 1 else 3,
            TimeColumn(heading, [times], is_sure, is_sure),
        )
    ]


def _check_dates(heading: str, cells: Cells, days: Sequence[int | None] | None) -> None:
    unread = [cell for row, cell in enumerate(cells) if cell and not (days and days[row])]
    if unread:
        raise InputError(
            f"The column {heading!r} should hold dates in one form, such as 2024-12-31, but has "
            f"{unread[0][:40]!r}."
        )


def _elapsed(heading: str, cells: Cells, unit: float, *, strictly: bool) -> list[float | None]:
    """Empty if some cell is no time, unless that is an error."""
    times: list[float | None] = []
    for cell in cells:
        try:
            stated = None if is_number(cell) else duration(cell)
            # 1,095 days are no more a decimal than 1.095 years are a thousand.
            number = unit * parse_number(cell, ".," * (unit > 1)) if cell and stated is None else 0
            times.append(stated if stated is not None or not cell else number)
        except ValueError as error:
            if strictly:
                raise InputError(f"In the column {heading!r}, {error}") from error
            return []
    return times
