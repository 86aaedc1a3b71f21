"""How far a measure ranges over the phases, and how well that is known."""

import numpy as np

from napari_shapemaps.intervals import Estimate


def extent(paths: np.ndarray, errors: np.ndarray) -> Estimate:
    """The largest distance between any two phases of (phase, item, dimension), for each item.

    It is NaN for one phase, and where a phase is unknown. `errors` is (phase, item).
    """
    phases, items = paths.shape[:2]
    if phases < 2:
        return np.full(items, np.nan), np.full(items, np.nan)
    first, second = np.triu_indices(phases, 1)
    distances = np.linalg.norm(paths[first] - paths[second], axis=-1)
    deviations = np.hypot(errors[first], errors[second])
    largest = distances.max(0)
    # Any pair that its error could make the largest may be the true one.
    rivals = distances + deviations >= largest
    return largest, np.where(rivals, deviations, 0).max(0)


def span(curves: np.ndarray, errors: np.ndarray) -> Estimate:
    """The largest less the smallest value of (phase, item)."""
    return extent(curves[..., None], errors)
