"""Dates as people write them, alone or within a name."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

_MONTHS = (
    "jan(?:uary|uari?|vier)?|ene(?:ro)?|gen(?:naio)?",
    "feb(?:ruary|ruari?|rero|braio)?|f[eé]vr?(?:ier)?",
    "mar(?:ch|s|zo)?|märz?|mrz|maart|mrt",
    "apr(?:ile?)?|avr(?:il)?|abr(?:il)?",
    "ma(?:yo?|i)|mei|mag(?:gio)?",
    "jun(?:e|io?)?|juin|giu(?:gno)?",
    "jul(?:y|io?)?|juil(?:let)?|lug(?:lio)?",
    "aug(?:ust|ustus)?|ao[uû]t|ago(?:sto)?",
    "sep(?:t|tember|ti?embre)?|set(?:tembre)?",
    "o[ck]t(?:ober|[ou]bre)?|ott(?:obre)?",
    "nov(?:ember|i?embre)?",
    "d[eé][cz](?:ember|embre)?|dic(?:i?embre)?",
)
"""In English, German, Dutch, French, Spanish and Italian."""
_PARTS = {
    "Y": r"(?P<year>(?:19|20)\d\d)",
    "y": r"(?P<year>(?:19|20)?\d\d)",
    "m": r"(?P<month>\d\d?)",
    "mm": r"(?P<month>0[1-9]|1[0-2])",
    "d": r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
    "dd": r"(?P<day>\d\d)",
    "name": rf"(?<![^\W\d_])(?P<month>{'|'.join(_MONTHS)})(?![^\W\d_])",
    "_": r"(?:[-/._ 年月]\ ?)",
    "gap": r"(?:[-/._, ]{0,2}(?:of |de )?)",
}
_WEEKDAY = r"(?:\b(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?,? )?"
_TIME = r"(?:[ T_]?\d{6}|[ T]\d\d?:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d:?\d\d))?)?"
_DAY_FIRST, _MONTH_FIRST = "day first", "month first"
_BOTH = (_DAY_FIRST, _MONTH_FIRST)
_SPELLINGS = [
    (re.compile(rf"{_WEEKDAY}(?<!\d){form.format(**_PARTS)}{_TIME}(?!\d)", re.I), conventions)
    for form, conventions in (
        ("{Y}{_}{m}{_}{d}日?", _BOTH),
        ("{Y}{mm}{dd}", _BOTH),
        ("{Y}{gap}{name}{gap}{d}", _BOTH),
        ("(?<![a-z]){d}{gap}{name}{gap}{y}", _BOTH),
        ("{name}{gap}{d}[-/._, ]+{y}", _BOTH),
        (r"{d}\. ?{m}\. ?{y}", _BOTH),  # points go with the day first
        ("{d}{_}{m}{_}{Y}", (_DAY_FIRST,)),
        ("{m}{_}{d}{_}{Y}", (_MONTH_FIRST,)),
        ("{d}[-/]{m}[-/]{y}", (_DAY_FIRST,)),
        ("{m}[-/]{d}[-/]{y}", (_MONTH_FIRST,)),
        ("{dd}{mm}{Y}", (_DAY_FIRST,)),
        ("{mm}{dd}{Y}", (_MONTH_FIRST,)),
        ("{name}{gap}{Y}", _BOTH),
        ("^(?=(?-i:[A-Z][a-z])){name}-{y}$", _BOTH),  # as Excel shows a month; MAR-01 is a name
        (r"{Y}[-/]{mm}(?![-/.]\d)", _BOTH),
        (r"(?<!\d[-/.]){m}/{Y}", _BOTH),
    )
]
_SERIAL = re.compile(r"[3-6]\d{4}([.,]\d+)?")
"""A spreadsheet's count of days, from 1982 to 2091."""
_SERIAL_ZERO = date(1899, 12, 30).toordinal()
_LAST_SHORT_YEAR = 68
"""Two digits stand for 1969 to 2068, as in POSIX."""
_LONGEST_TEXT = 500


class DateReading(NamedTuple):
    """One way to read a column of dates."""

    days: tuple[int | None, ...]
    """Each cell's ordinal day, or None if it holds no date."""
    is_exact: bool
    """False if some cell gives only a month, which is then taken at its middle."""


class _Spelled(NamedTuple):
    span: tuple[int, int]
    conventions: tuple[str, ...]
    day: int
    is_exact: bool


def date_readings(cells: Sequence[str], *, serials: bool = False) -> list[DateReading]:
    """Read the dates in a column, which is day first or month first throughout.

    Parameters
    ----------
    cells
        Each may hold a date, with other words around it.
    serials
        Whether a number such as 45355 is a spreadsheet's date.

    Returns
    -------
    list of DateReading
        Two if the column does not show how to read 01/02/2024. None if it holds no date, or if
        some cells must be day first and others month first.
    """
    found = [[*_spelled(cell, serials=serials)] for cell in cells]
    readings = []
    for convention in _BOTH if any(found) else ():
        chosen = [next((it for it in own if convention in it.conventions), None) for own in found]
        if all(it or not own for it, own in zip(chosen, found, strict=True)):
            days = tuple(it.day if it else None for it in chosen)
            readings.append(DateReading(days, all(it.is_exact for it in chosen if it)))
    return list(dict.fromkeys(readings))


def without_dates(text: str) -> str:
    """Take the dates out of a name.

    Parameters
    ----------
    text
        Such as "1 year (20.02.2025)".

    Returns
    -------
    str
        Such as "1 year". A text without a date comes back as it is.
    """
    if (found := next(_spelled(text), None)) is None:
        return text
    plain, (start, stop) = unicodedata.normalize("NFKC", text), found.span
    sides = plain[:start].rstrip(" _-,:;([/"), plain[stop:].lstrip(" _-,:;)]/")
    return without_dates(" ".join(filter(None, sides)))


def _spelled(text: str, *, serials: bool = False) -> Iterator[_Spelled]:
    """Whole dates come before those of a month alone."""
    text = unicodedata.normalize("NFKC", text[:_LONGEST_TEXT])
    if serials and _SERIAL.fullmatch(text):
        yield _Spelled((0, len(text)), _BOTH, _SERIAL_ZERO + int(text[:5]), True)
    for pattern, conventions in _SPELLINGS if re.search(r"\d\d", text) else ():
        for match in pattern.finditer(text):
            with suppress(ValueError):  # such as a 13th month
                day = _date(**match.groupdict()).toordinal()
                yield _Spelled(match.span(), conventions, day, "day" in pattern.groupindex)


def _date(year: str, month: str, day: str = "15") -> date:
    century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    named = (n for n, names in enumerate(_MONTHS, 1) if re.fullmatch(names, month, re.I))
    return date(century + int(year), int(month) if month.isdigit() else next(named), int(day))
