"""Which parts are neighbours, and whether the motion breaks between them or bends smoothly."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree

NEAR_BORDER = 50
"""Landmarks on each side that are enough to show a border's kind."""
BREAK_EVIDENCE = 3.0
"""Standard deviations by which two motions must fit better than one smooth motion."""


def touching(parts: Sequence[np.ndarray]) -> np.ndarray:
    """(part, part): neighbours. Each part is (example, landmark, d).

    Parts are neighbours if the gap between them is within twice the spacing of their landmarks,
    or if it is the narrowest gap that ties them to the rest.
    """
    trees = [KDTree(part[0]) for part in parts]
    spacing = np.array([np.median(tree.query(tree.data, [2])[0]) for tree in trees])
    gaps = np.zeros((len(parts), len(parts)))
    for first, second in combinations(range(len(parts)), 2):
        some = parts[second][0, :: parts[second].shape[1] // 500 + 1]
        gaps[first, second] = trees[first].query(some)[0].min() + 1e-9 * (1 + spacing[first])
    near = (gaps > 0) & (gaps <= spacing[:, None] + spacing)
    if len(parts):
        near |= minimum_spanning_tree(gaps).toarray() > 0
    return near | near.T


def is_break(
    first: np.ndarray, second: np.ndarray, noise: float, changes: int, shared_error: float = 0.0
) -> bool:
    """Whether an affine motion for each part fits clearly better than one quadratic for both.

    A quadratic field is the simplest that bends. Each part is (example, landmark, d) without gaps,
    and its examples differ in `changes` independent ways. `shared_error` is a coordinate's
    error that neighbours may have in common, so that no number of landmarks averages it out.
    """
    first, second = _nearest(first, second), _nearest(second, first)
    tracks = np.concatenate([first, second], 1)
    moves = (tracks - tracks.mean(0)).swapaxes(0, 1).reshape(tracks.shape[1], -1)
    places = tracks.mean(0) - tracks.mean((0, 1))
    linear = np.c_[np.ones(len(places)), places / (places.std() or 1.0)]
    rows, columns = np.triu_indices(linear.shape[1])
    side = (np.arange(len(places)) < first.shape[1])[:, None]
    fits = []
    for design in (linear[:, rows] * linear[:, columns], np.c_[linear * side, linear * ~side]):
        weights, _, rank, _ = np.linalg.lstsq(design, moves, rcond=1e-6)
        fits.append((((moves - design @ weights) ** 2).sum(), len(places) - rank))
    (smooth, smooth_free), (broken, broken_free) = fits
    if smooth_free < linear.shape[1]:  # too few landmarks to show a bend
        return True
    numbers = changes * tracks.shape[2]
    variance = max(broken / max(broken_free * numbers, 1), 1e-2 * noise**2)
    if smooth - broken < shared_error**2 * len(places) * numbers:
        return False
    excess = (smooth - broken) / variance - (smooth_free - broken_free) * numbers
    return bool(excess > BREAK_EVIDENCE * np.sqrt(2 * len(rows) * numbers))


def _nearest(part: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The half of `part` that is nearest to `other`, but no fewer than `NEAR_BORDER` landmarks."""
    order = KDTree(other[0]).query(part[0])[0].argsort(kind="stable")
    return part[:, order[: max(len(order) // 2, NEAR_BORDER)]]
