"""Cutting a tree of clusters."""

import numpy as np


def clusters_of(tree: np.ndarray, count: int) -> np.ndarray:
    """Exactly `count` clusters of a SciPy linkage, even where heights tie.

    They count from 1 in the order of their first leaves.
    """
    leaves = len(tree) + 1
    roots = list(range(2 * leaves - 1))
    for node, (left, right) in reversed(list(enumerate(tree[: leaves - count, :2].tolist()))):
        roots[int(left)] = roots[int(right)] = roots[leaves + node]
    _, firsts, clusters = np.unique(roots[:leaves], return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[clusters] + 1
