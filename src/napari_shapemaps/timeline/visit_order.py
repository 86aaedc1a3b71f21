"""The order of visits: of one patient's by the evidence, and of all visits' names along an axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TypeVar

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.timeline.dates import date_readings
from napari_shapemaps.timeline.visit_names import NamedTime, named_time
from napari_shapemaps.wording import listed

Time = TypeVar("Time")

MOST_VISITS = 500
"""Of one patient. Every pair of them is weighed."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one source says about the order of a patient's visits."""

    source: str
    """Such as "the scans' own dates"."""
    readings: Sequence[np.ndarray]
    """(visit, visit): whether one precedes the other, for each way in which it can be read."""
    is_firm: bool = True
    """Firm evidence must agree with all other firm evidence. The rest only fills its gaps."""


@dataclass(frozen=True)
class VisitOrder:
    """One patient's visits in the order of time."""

    places: list[int]
    """Their indices, from the baseline on."""
    sources: list[str]
    """Of the evidence that the order rests on."""
    caution: str
    """Says which visits are in the order given for want of evidence. Empty if none is."""


def by_times(source: str, *ways: Sequence[float | None], is_firm: bool = True) -> Evidence:
    """Take dates or days as evidence.

    Parameters
    ----------
    source
        What to call it.
    *ways
        Each visit's time or None, for each way in which the times can be read.
    is_firm
        See `Evidence`.

    Returns
    -------
    Evidence
    """
    times = [np.array(way, float) for way in ways]
    return Evidence(source, [each[:, None] < each for each in times], is_firm)


def by_names(names: Sequence[str]) -> list[Evidence]:
    """Take the names of visits as evidence.

    Parameters
    ----------
    names
        Such as "discharge", "6M" or "V2".

    Returns
    -------
    list of Evidence
        What is sure, such as 6 months before 1 year, and what is usual, such as baseline first.
    """
    return _of_named_times("the visits' names", [named_time(name) for name in names], is_firm=True)


def by_file_names(paths: Sequence[Path | None], *, is_firm: bool) -> list[Evidence]:
    """Take the names of the visits' files and folders as evidence, as far as they differ.

    Parameters
    ----------
    paths
        One for each visit.
    is_firm
        Whether they are all the names that the visits have.

    Returns
    -------
    list of Evidence
    """
    parts = [path.absolute().parts if path else () for path in paths]
    shared = set.intersection(*(set(own) for own in parts if own)) if any(parts) else set()
    names = [" ".join(_stem(part) for part in own if part not in shared) for own in parts]
    ways = [reading.days for reading in date_readings(names)]
    times = [named_time(name, of_file=True) for name in names]
    source = "the names of the files"
    return [by_times(source, *ways, is_firm=is_firm), *_of_named_times(source, times, is_firm)]


def order_visits(names: Sequence[str], evidence: Sequence[Evidence]) -> VisitOrder:
    """Put one patient's visits in order. The order given decides only where the evidence does not.

    Parameters
    ----------
    names
        What messages call the visits, in the order given.
    evidence
        The most trusted first.

    Returns
    -------
    VisitOrder

    Raises
    ------
    InputError
        If firm evidence contradicts itself, or the baseline is open and the order given is wrong.
    """
    if len(names) > MOST_VISITS:
        raise InputError(f"There are {len(names):,} visits. Up to {MOST_VISITS} can be followed.")
    known = np.zeros((len(names),) * 2, bool)
    used: list[tuple[str, np.ndarray]] = []
    doubted: list[Evidence] = []
    # What can be read in one way alone comes first, since it may show how to read the rest.
    for each in sorted(evidence, key=lambda it: (not it.is_firm, len(it.readings) > 1)):
        fitting = [own for own in each.readings if not _closure(known | own).diagonal().any()]
        if each.is_firm and each.readings and not fitting:
            raise InputError(_contradiction(names, used, each))
        if not fitting:
            continue
        says = np.logical_and.reduce(fitting)
        doubted += [each] * (each.is_firm and any((own != says).any() for own in fitting))
        used += [(each.source, says)] * bool((says & ~known).any())
        known = _closure(known | says)
    places = _sorted(known)
    left_open = [pair for pair in combinations(places, 2) if not known[pair]]
    _check_order_given(names, known, left_open, doubted, places[0])
    caution = ""
    if left_open:
        which = [names[place] for place in places if any(place in pair for pair in left_open)]
        caution = (
            f"No date or name shows the order of the visits {listed(which, 6)}, so the order given "
            "is used. If it is wrong, so are the signs of the changes."
        )
    return VisitOrder(places, list(dict.fromkeys(source for source, _ in used)), caution)


def common_order(histories: Sequence[Sequence[str]]) -> list[str]:
    """Put the names of all patients' visits along one axis.

    Parameters
    ----------
    histories
        The names of each patient's visits, in order.

    Returns
    -------
    list of str
        Each name once, in an order that agrees with every patient's if there is one.
    """
    names = list(dict.fromkeys(name for visits in histories for name in visits))
    if len(names) > MOST_VISITS:
        return names
    seen, known = np.zeros((2, len(names), len(names)), bool)
    for visits in set(map(tuple, histories)):
        for earlier, later in combinations(map(names.index, dict.fromkeys(visits)), 2):
            seen[earlier, later] = True
    for says in (seen & ~seen.T, *(each.readings[0] for each in by_names(names))):
        joined = _closure(known | (says & ~known.T))
        known = known if joined.diagonal().any() else joined
    return [names[place] for place in _sorted(known)]


def _of_named_times(source: str, times: Sequence[NamedTime], is_firm: bool) -> list[Evidence]:
    sure, usual = (
        _relation(times, precedes)
        for precedes in (NamedTime.surely_precedes, NamedTime.likely_precedes)
    )
    return [Evidence(source, [sure], is_firm), Evidence(source, [usual & ~sure.T], False)]


def _relation(times: Sequence[Time], precedes: Callable[[Time, Time], bool]) -> np.ndarray:
    return np.array([[precedes(one, other) for other in times] for one in times], bool, ndmin=2)


def _stem(name: str) -> str:
    return name.removesuffix(".gz").rpartition(".")[0] if Path(name).suffix[1:].isalpha() else name


def _closure(precedes: np.ndarray) -> np.ndarray:
    """With all that follows from it, by Warshall's algorithm."""
    precedes = precedes.copy()
    for through in range(len(precedes)):
        precedes |= precedes[:, through, None] & precedes[through]
    return precedes


def _sorted(precedes: np.ndarray) -> list[int]:
    """A topological order, as near to the order given as can be."""
    places: list[int] = []
    waiting = np.ones(len(precedes), bool)
    while waiting.any():
        places.append(int((waiting & ~precedes[waiting].any(0)).argmax()))
        waiting[places[-1]] = False
    return places


def _contradiction(
    names: Sequence[str], used: Sequence[tuple[str, np.ndarray]], new: Evidence
) -> str:
    for source, says in used:
        for first, later in np.argwhere(says & new.readings[0].T):
            return (
                f"By {source}, {names[first]!r} comes before {names[later]!r}, but by {new.source} "
                "it comes after. Correct whichever is wrong."
            )
    sources = " and ".join(dict.fromkeys([*(source for source, _ in used), new.source]))
    return f"No order of the visits agrees with {sources}. Correct whichever is wrong."


def _check_order_given(
    names: Sequence[str],
    known: np.ndarray,
    left_open: Sequence[tuple[int, int]],
    doubted: Sequence[Evidence],
    baseline: int,
) -> None:
    """The order given can stand in for evidence only if nothing shows it to be wrong."""
    for each in doubted if left_open else ():
        if all(np.tril(own).any() for own in each.readings):
            raise InputError(
                f"The dates in {each.source} could be day first or month first. Write them as "
                "2024-12-31."
            )
    if any(baseline in pair for pair in left_open):
        for later, earlier in np.argwhere(np.tril(known).T):
            raise InputError(
                f"{names[later]!r} is listed before {names[earlier]!r}, so the order given does "
                "not show which visit is the first. List the visits in order, or give their "
                "dates or days."
            )
