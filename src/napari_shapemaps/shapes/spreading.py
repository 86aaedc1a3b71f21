"""Choosing points that lie far apart."""

import numpy as np

from napari_shapemaps.compiling import compiled


@compiled
def farthest_first(
    points: np.ndarray, weights: np.ndarray, count: int, spacing: float
) -> np.ndarray:
    """Choose points one by one, each the farthest from those before it.

    Parameters
    ----------
    points
        (d, n)
    weights
        (n,). Squared distances count times these, so the heaviest point comes first.
    count
        The most to choose.
    spacing
        No two are chosen that lie closer.

    Returns
    -------
    numpy.ndarray
        Their indices.
    """
    size = len(weights)
    gaps, squares = np.full(size, 1e30), np.zeros(size)
    chosen = np.zeros(min(count, size), np.int64)
    for done in range(len(chosen)):
        best, record = -1, -1.0
        for i in range(size):
            if gaps[i] * weights[i] > record and gaps[i] >= spacing**2:
                best, record = i, gaps[i] * weights[i]
        if best < 0:
            return chosen[:done]
        chosen[done], gaps[best] = best, -1.0
        squares.fill(0.0)
        for axis in points:
            for i in range(size):
                squares[i] += (axis[i] - axis[best]) ** 2
        for i in range(size):
            gaps[i] = min(gaps[i], squares[i])
    return chosen
