"""Figures with their 95% intervals, as columns of a table."""

import numpy as np

TO_95 = 1.96
"""Standard deviations in half a 95% interval."""

Figure = tuple[np.ndarray, np.ndarray]
"""Values and their standard deviations."""


def columns(**figures: Figure) -> dict[str, np.ndarray]:
    """For each figure `name_unit`, its column and the column `name_error_unit`."""
    table = {}
    for name, (values, deviations) in figures.items():
        unit = "_per_mm" if name.endswith("_per_mm") else name[name.rindex("_") :]
        table[name] = values
        table[f"{name.removesuffix(unit)}_error{unit}"] = TO_95 * deviations + 0 * values
    return table


def extent(paths: np.ndarray, errors: np.ndarray) -> Figure:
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


def span(curves: np.ndarray, errors: np.ndarray) -> Figure:
    """The largest less the smallest value of (phase, item)."""
    return extent(curves[..., None], errors)
