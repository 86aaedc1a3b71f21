"""Which points lie near which."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree


def nearest_few(
    points: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the points that are nearest to each of some positions.

    Parameters
    ----------
    points, queries
        (n, 3) and (..., 3).
    count
        How many for each position, or all of them if there are fewer.

    Returns
    -------
    tuple of numpy.ndarray
        Their distances and their indices, both (..., count), the nearest first.
    """
    return KDTree(points).query(queries, range(1, min(count, len(points)) + 1))


def connected_groups(points: np.ndarray, reach: float) -> np.ndarray:
    """Join points into groups.

    Parameters
    ----------
    points
        (n, 3)
    reach
        The distance within which two are joined.

    Returns
    -------
    numpy.ndarray
        The number of each one's group, from 0.
    """
    return linked_groups(KDTree(points).query_pairs(reach, output_type="ndarray").T, len(points))


def linked_groups(links: np.ndarray, count: int) -> np.ndarray:
    """The group of each of `count` items, given the pairs (2, link) that are joined."""
    graph = sparse.coo_array((np.ones(links.shape[1], bool), links), shape=(count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]
