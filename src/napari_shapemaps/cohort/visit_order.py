"""The order of visits: of each patient's own, and of all visits' names along one axis."""

import re
from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from napari_shapemaps.errors import InputError
from napari_shapemaps.numerals import is_number, parse_number

_DAYS = {"d": 1, "day": 1, "w": 7, "wk": 7, "week": 7, "y": 365.25, "yr": 365.25, "year": 365.25}
_DAYS |= dict.fromkeys(("m", "mo", "mth", "month"), 365.25 / 12)
_EVENTS = {
    r"pre(op(erative)?)?|baseline|screening": -1.0,
    r"post(op(erative)?)?|(pre)?discharge": 0.5,
}
_NUMBERED = re.compile(r"(\D*?)(\d+(?:[.,]\d+)?)(\D*)")


def history(visits: Sequence[str], days: Sequence[float | None] | None = None) -> list[int]:
    """The order in time of one patient's visits: by days, or by their names, or else as listed."""
    places = range(len(visits))
    if days and None not in days:
        return sorted(places, key=lambda place: days[place] or 0)
    times = list(map(_time, visits))
    if len({time and time[0] for time in times}) == 1 and times[0]:
        return sorted(places, key=lambda place: times[place] or ())
    latest: dict[str, tuple[float, str]] = {}
    for visit, time in zip(visits, times, strict=True):
        if time:
            if (before := latest.get(time[0])) and before[0] > time[1]:
                raise InputError(
                    f"{before[1]!r} is listed before {visit!r}, so the place of the other visits "
                    "is not known. List the visits in order, or add a column 'date' or 'days'."
                )
            latest[time[0]] = time[1], visit
    return list(places)


def common_order(histories: Sequence[Sequence[str]]) -> list[str]:
    """All the names, in an order that agrees with every patient's if there is one."""
    names = list(dict.fromkeys(name for visits in histories for name in visits))
    scales = defaultdict(list)
    for name in names:
        if time := _time(name):
            scales[time[0]].append((time[1], name))
    by_name = [[name for _, name in sorted(timed, key=lambda t: t[0])] for timed in scales.values()]
    for chains in ([*histories, *by_name], histories, by_name):
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(names, ()))
        for chain in chains:
            for earlier, later in pairwise(dict.fromkeys(chain)):
                sorter.add(later, earlier)
        try:
            return list(sorter.static_order())
        except CycleError:
            continue
    return names


def _time(visit: str) -> tuple[str, float] | None:
    """The scale that a name is on, and its place there: "6 months" in days, "V2" among the Vs."""
    if is_number(visit):
        return "", parse_number(visit)
    text = re.sub(r"[\s_-]+", "", visit.casefold()).rstrip(".")  # as in "6 mo."
    for pattern, day in _EVENTS.items():
        if re.fullmatch(pattern, text):
            return "days", day
    if not (found := _NUMBERED.fullmatch(text)):
        return None
    word, number = re.sub("followup|fu|post(op)?", "", found[1] + found[3]), parse_number(found[2])
    if unit := _DAYS.get(word.removesuffix("s")):
        return "days", number * unit
    return f"{found[1]}#{found[3]}", number
