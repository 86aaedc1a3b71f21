"""Dates in a table of cases. They can identify a patient, so only days between them go on."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

_TIME = re.compile(r"[ T]\d{1,2}:\d\d.*")
_CLEAR = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%Y%m%d")
_NAMED = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y")
_EITHER_WAY = ("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y")
_LOOKS_DATED = re.compile(r"(19|20)\d{6}$|\w{1,9}[-/. ]\w{1,9},?[-/. ]\d|\d\d?[A-Za-z]{3}\d{4}")


def readings(cells: Sequence[str]) -> list[list[date | None]]:
    """Each way in which all the cells are dates or empty: two for 01/02/2020, none for a word."""
    found: list[list[date | None]] = []
    texts = {cell: _TIME.sub("", cell) for cell in cells if cell}
    if not texts or not all(map(_LOOKS_DATED.match, texts.values())):
        return found
    for pattern in (*_CLEAR, *_NAMED, *_EITHER_WAY):
        with suppress(ValueError):
            dates = {cell: datetime.strptime(text, pattern).date() for cell, text in texts.items()}
            if (reading := [dates.get(cell) for cell in cells]) not in found:
                found.append(reading)
    return found


def is_date(cell: str) -> bool:
    return bool(readings([cell]))
