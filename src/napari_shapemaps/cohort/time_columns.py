"""What the columns of the table of cases say about when each visit was."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from napari_shapemaps.cohort.case_columns import OUR_HEADINGS, Cells, heading_words
from napari_shapemaps.errors import InputError
from napari_shapemaps.numerals import MISSING, is_number, parse_number
from napari_shapemaps.timeline import DAYS_IN, date_readings, duration

_DATE = r"(\w*(date|datum)(time)?|fecha|data|scanned|acquired|when|dos|doe)"
_OF_A_SCAN = r"(scan|study|series|cta?|exam(ination)?|acq(uisition)?|imag(e|ing)|untersuchung)"
_OF_A_VISIT = r"(visit|follow|up|followup|fu|time|point|timepoint|of|the|on|at|de|del|der)"
_FORMAT = r"([dmyjt]{1,4}|[dmy]{6,8}|iso|8601)"
_VISIT_DATE = re.compile(rf"(({_DATE}|{_OF_A_SCAN}|{_OF_A_VISIT}|{_FORMAT}|day)( |$))+")
_OF_SOMETHING_ELSE = re.compile(
    r"birth|geburt|dob|\bage\b|death|export|modif|updat|creat|enter|entry|report|review|analy"
    r"|\bread|next|until|stay|measur|upload|receiv"
)
"""Such columns can change from visit to visit, and yet say nothing of their order."""
_UNITS = {unit: days for unit, days in DAYS_IN.items() if len(unit) > 1}
_ELAPSED = re.compile(
    r"\b(since|after|from|post|postop|follow|followup|fu|time|interval|elapsed|visit|scan|study)\b"
)
_DAY_MONTH = re.compile(r"\b(dd?|tt|jj) ?mm? ?(yy|jj|aa)")
_MONTH_DAY = re.compile(r"\bmm? ?dd? ?yy")


@dataclass(frozen=True)
class TimeColumn:
    source: str
    """What messages call it."""
    ways: list[Sequence[float | None]]
    """Each row's time in days from any start, for each way in which the cells can be read."""
    gives_days: bool
    """Whether it surely holds the visits' own times, to the day or as the user counts them."""
    is_firm: bool = True


def time_columns(columns: dict[str, Cells]) -> list[TimeColumn]:
    """Those that hold dates or elapsed times, the most telling first."""
    return [column for _, column in sorted(_ranked(columns), key=lambda pair: pair[0])]


def _ranked(columns: dict[str, Cells]) -> Iterator[tuple[int, TimeColumn]]:
    for heading, given in columns.items():
        words, source = heading_words(heading), f"the column {heading!r}"
        cells = ["" if cell in MISSING else cell for cell in given]
        is_ours = heading in OUR_HEADINGS
        if (is_ours and heading not in ("visit", "case")) or _OF_SOMETHING_ELSE.search(words):
            continue
        unit = next((_UNITS[word] for word in words.split() if word in _UNITS), None)
        unit = unit or DAYS_IN.get(words.rpartition(" ")[2] if _ELAPSED.search(words) else "")
        says_date = bool(re.search(rf"\b{_DATE}\b", words))
        is_visit_date = says_date and bool(_VISIT_DATE.fullmatch(words))
        readings = date_readings(cells, serials=says_date)
        if len(readings) > 1 and (_DAY_MONTH.search(words) or _MONTH_DAY.search(words)):
            readings = readings[:1] if _DAY_MONTH.search(words) else readings[1:]
        if is_visit_date:
            _check_dates(heading, cells, readings[0].days if readings else None)
        if readings:
            is_own = is_visit_date or is_ours or bool(_VISIT_DATE.fullmatch(words))
            is_exact = all(reading.is_exact for reading in readings)
            rank = 4 if not is_own else 3 if is_ours else 1 if re.search(_OF_A_SCAN, words) else 2
            ways: list[Sequence[float | None]] = [reading.days for reading in readings]
            yield rank, TimeColumn(source, ways, is_own and is_exact, is_own)
        elif unit and any(cells):
            is_own = words in _UNITS or bool(_ELAPSED.search(words))
            if times := _elapsed(heading, cells, unit, strictly=is_own):
                rank = 4 if not is_own else 0 if unit == 1 else 3
                yield rank, TimeColumn(source, [times], is_own, is_own)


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
