"""Landmarks and callipers that a user placed at two visits, compared."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from napari_shapemaps.intervals import Estimate
from napari_shapemaps.vectors import unit
from napari_shapemaps.visits.change import Registration
from napari_shapemaps.visits.differences import length_of
from napari_shapemaps.visits.registration import uncertainty_at

NEAREST_CALLIPER = 15.0
"""Millimetres between the middles of two callipers of one thing, which may have migrated."""
WIDEST_TURN = 45.0
"""Degrees between them. Past that, one is nearer to a calliper that is drawn across the other."""


def displacements(
    registration: Registration, first: np.ndarray, later: np.ndarray, placing: float
) -> Estimate:
    """Measure how far landmarks have moved.

    Parameters
    ----------
    registration
        Of the two visits.
    first, later
        (landmark, 3), each in its own scan's millimetres.
    placing
        The standard deviation of placing one in both scans, along each axis.

    Returns
    -------
    tuple of two arrays
        Millimetres, and their standard deviations.
    """
    covariance = uncertainty_at(registration, first)[:, 3:, 3:] + placing**2 * np.eye(3)
    return length_of(registration.to_first(later) - first, covariance)


def pair_callipers(
    registration: Registration, first: np.ndarray, later: np.ndarray
) -> dict[int, int]:
    """Tell which callipers measure the same thing, by their place and direction.

    Parameters
    ----------
    registration
        Of the two visits.
    first, later
        (calliper, end, 3), each in its own scan's millimetres.

    Returns
    -------
    dict
        Indices of the first visit's, each with its later partner.
    """
    later = registration.to_first(later)
    apart = cdist(first.mean(1), later.mean(1)) / NEAREST_CALLIPER
    ways = [unit(ends[:, 1] - ends[:, 0]) for ends in (first, later)]
    turns = np.degrees(np.arccos(np.abs(ways[0] @ ways[1].T).clip(0, 1))) / WIDEST_TURN
    is_near = (apart < 1) & (turns < 1)
    rows, columns = linear_sum_assignment(np.where(is_near, np.hypot(apart, turns), 2))
    return {int(a): int(b) for a, b in zip(rows, columns, strict=True) if is_near[a, b]}
