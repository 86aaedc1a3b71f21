"""One patient's rows of the table, put in order and given their days and names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_shapemaps.cohort.time_columns import TimeColumn
from napari_shapemaps.errors import InputError
from napari_shapemaps.timeline import (
    by_file_names,
    by_names,
    by_times,
    order_visits,
    without_dates,
)

SAME_VISIT = 14
"""Days by which the table may differ from the scans, as a clinic visit does from its scan."""
SCAN_DATES = "the scans' own dates"

_Times = Sequence[float | None]


@dataclass(frozen=True)
class ListedVisit:
    """What the table and the scan say about one row."""

    row: int
    """From 0."""
    name: str
    path: Path | None
    scan_day: int | None


@dataclass(frozen=True)
class TimedVisit:
    place: int
    """Among the patient's visits, from 0 at the baseline."""
    name: str
    """With no date in it."""
    days: float | None
    notes: tuple[str, ...] = ()
    """They name no date."""


def timed_visits(visits: Sequence[ListedVisit], columns: Sequence[TimeColumn]) -> list[TimedVisit]:
    """For each of `visits`. The table's times count first, then the scans', and then names."""
    scan_days = [visit.scan_day for visit in visits]
    own = [
        (column, ways)
        for column in sorted([*columns, None], key=lambda each: bool(each and not each.is_firm))
        if (ways := _own_ways(column, visits) if column else _varying([scan_days]))
    ]
    evidence = [
        by_times(f"the column {column.heading!r}", *ways, is_firm=column.is_firm)
        if column
        else by_times(SCAN_DATES, *ways)
        for column, ways in own
    ]
    evidence += by_names([undated_visit(visit.name) for visit in visits])
    evidence += by_file_names([visit.path for visit in visits], is_firm=False)
    shown = [undated_visit(visit.name) or f"row {visit.row + 1}" for visit in visits]
    order = order_visits(shown, evidence)
    baseline = order.places[0]
    counts = [
        {_since(way, baseline) for way in ways if _is_in_order(way, order.places)}
        for column, ways in own
        if column is None or column.gives_days
    ]
    by_scans = _since(scan_days, baseline) if _varying([scan_days]) else (None,) * len(visits)
    # Dates that can be read in two ways still give the days on which the two agree.
    counted = [[_agreed(days) for days in zip(*ways, strict=True)] for ways in counts if ways]
    days = [next((c[at] for c in counted if c[at] is not None), None) for at in range(len(visits))]
    is_unclear = any(len(ways) > 1 for ways in counts)
    if len(visits) == 1:
        days = [
            0.0 if any(column.ways[0][visits[0].row] is not None for column in columns) else None
        ]
    names = _names([undated_visit(visit.name) for visit in visits], days, order.places)
    timed = []
    for at, (name, day, scanned) in enumerate(zip(names, days, by_scans, strict=True)):
        notes = [order.caution] * bool(order.caution)
        if day is None and is_unclear:
            notes.append("Its date could be day first or month first, so its days are not known.")
        if day is not None and scanned is not None and abs(day - scanned) > SAME_VISIT + day / 10:
            notes.append(f"It is at day {day:g} by the table, but at day {scanned:g} by the scans.")
        timed.append(TimedVisit(order.places.index(at), name, day, tuple(notes)))
    return timed


def undated_visit(name: str) -> str:
    """No visit is counted in five digits, so such a number is a date in some form of its own."""
    return re.sub(r"[ _-]*(\d{5,}(\.\d+)?|\d+([-/.])\d+\3\d+)_?", "", without_dates(name)).strip()


def _own_ways(column: TimeColumn, visits: Sequence[ListedVisit]) -> list[_Times]:
    return _varying([tuple(way[visit.row] for visit in visits) for way in column.ways])


def _varying(ways: Sequence[_Times]) -> list[_Times]:
    """One date for all visits is that of something else, such as the operation."""
    return [way for way in dict.fromkeys(map(tuple, ways)) if len(set(way) - {None}) > 1]


def _is_in_order(times: _Times, places: Sequence[int]) -> bool:
    known = [time for place in places if (time := times[place]) is not None]
    return known == sorted(known)


def _since(times: _Times, baseline: int) -> tuple[float | None, ...]:
    start = times[baseline]
    return tuple(
        None if start is None or time is None else round(time - start, 1) for time in times
    )


def _agreed(days: _Times) -> float | None:
    return days[0] if len(set(days)) == 1 else None


def _names(given: Sequence[str], days: _Times, places: Sequence[int]) -> list[str]:
    """A visit without a name of its own is called by its days, or else by its number."""
    counts, names = Counter(given), []
    for at, (name, day) in enumerate(zip(given, days, strict=True)):
        is_dated = day is not None and days.count(day) == 1 and days.count(None) == 0
        if name and counts[name] > 1 and not is_dated:
            raise InputError(
                f"Two visits are named {name!r}. Give each its own name, or its date or days."
            )
        own = f"day {day:g}" if is_dated else f"visit {places.index(at) + 1}"
        names.append(own if not name else name if counts[name] == 1 else f"{name}, {own}")
    return names
