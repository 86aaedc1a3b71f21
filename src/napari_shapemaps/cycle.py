"""What the names of phases say about the cycle that they were taken from."""

import re
from collections.abc import Sequence

import numpy as np

_PHASE_NAME = re.compile(r"(-?\d+(?:\.\d+)?) ?(% in|% ex|%|ms|)", re.IGNORECASE)
_WIDEST_LOST_PHASE = 20.0
"""Percent. Phases 10% to 90% lack only one, and still go round."""
_SHORTEST_BEAT = 400.0
"""Milliseconds, at 150 beats a minute."""


def is_part_of_cycle(phases: Sequence[str], heart_rate: float | None = None) -> bool:
    """Whether the names show that a stretch of the heartbeat or breath has no phase.

    Parameters
    ----------
    phases
        Names such as "30%", "250 ms", or "75% in" and "75% ex" for the depth of a breath.
        Bare numbers such as 40, 50, 60 count as percentages. Any others show nothing.
    heart_rate
        Beats a minute, which turns times into shares of the beat.

    Returns
    -------
    bool
    """
    found = [match for name in phases if (match := _PHASE_NAME.fullmatch(name))]
    if len(phases) < 2 or len(found) < len(phases):
        return False
    values = np.array([float(match[1]) for match in found])
    units = np.array([match[2].lower() for match in found])
    if (units == "").any() and not np.isin(values, range(0, 101, 5)).all():
        return False
    if (units == "ms").all():
        return _times_stop_short(np.sort(values), heart_rate)
    percents = np.select([units == "% in", units == "% ex"], [values / 2, 100 - values / 2], values)
    places = np.unique(percents % 100)
    *steps, widest = np.sort(np.diff(places, append=places[0] + 100))
    step = float(np.median(steps or [0]))
    return bool(widest > max(1.5 * step, min(2 * step, _WIDEST_LOST_PHASE)) + 0.5)


def phase_times(phases: Sequence[str]) -> np.ndarray:
    """When each phase was taken, as a share of the cycle.

    Parameters
    ----------
    phases
        Names such as "30%", "250 ms" or "4". Phases are taken as evenly spaced if their names
        are any others, or do not rise in the order given.

    Returns
    -------
    numpy.ndarray
        (phase,), from 0 to 1.
    """
    even = np.arange(len(phases)) / len(phases)
    found = [match for name in phases if (match := _PHASE_NAME.fullmatch(name))]
    units = {match[2].lower() for match in found}
    if len(phases) < 2 or len(found) < len(phases) or units not in ({"%"}, {"ms"}, {""}):
        return even
    values = np.array([float(match[1]) for match in found])
    if units != {"%"}:
        period = np.ptp(values) + np.median(np.diff(np.sort(values)))
        values = 100 * (values - values.min()) / (period or 1)
    times = values / 100 % 1
    return times if (np.diff(times, append=times[0]) <= 0).sum() == 1 else even


def _times_stop_short(times: np.ndarray, heart_rate: float | None) -> bool:
    step = np.median(np.diff(times))
    if not heart_rate:
        return bool(abs(times[0]) > 1.5 * step or np.ptp(times) + step < _SHORTEST_BEAT)
    beat = 60_000 / heart_rate  # a mean, which single beats miss by a tenth
    return bool(beat - np.ptp(times) > max(1.5 * step, beat * _WIDEST_LOST_PHASE / 100))
