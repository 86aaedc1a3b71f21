"""The compiled inner loops: fit a motion to landmarks, and place landmarks in a motion.

A landmark with coordinates z inside its group is expected in example t at the homogeneous point
`motion[t] @ (z, 1)`. The first d coordinates are its position; in a view of a 3D body, a third is
its depth. Landmarks are the last axis throughout, so that loops vectorise:
`points` is (example, d, landmark), `seen` (example, landmark) and `inner` holds the (z, 1).
"""

import numpy as np

from napari_shapemaps import compiling
from napari_shapemaps.compiled_vectors import solve_each

compiled = compiling.compiled(error_model="numpy", fastmath={"reassoc", "contract"})

UNSEEN_WEIGHT = 1e-6
"""A gap holds a guess. It decides only what the observed positions leave open."""
NEAREST_DEPTH = 0.1
"""Keeps landmarks in front of the camera, where 1 is the depth of the group's centre."""


@compiled
def inner_product(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled
def _weighted_product(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i] * third[i]
    return total


@compiled
def _combine(row: np.ndarray, inner: np.ndarray, out: np.ndarray) -> None:
    """out = row @ inner."""
    for i in range(len(out)):
        out[i] = row[-1]
    for j in range(len(row) - 1):
        factor = row[j]
        for i in range(len(out)):
            out[i] += factor * inner[j, i]


@compiled
def place(
    points: np.ndarray, seen: np.ndarray, motion: np.ndarray, variance: float, perspective: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The coordinates that put each landmark nearest to its track.

    Positions are free; the other coordinates have a standard normal prior, against noise of
    `variance`. Returns `inner`, the residuals, their sums of squares, and the nats that it takes
    to state the other coordinates as precisely as the track fixes them.
    """
    examples, dims, count = points.shape
    rank = motion.shape[2] - 1
    inner, slopes = np.zeros((rank + 1, count)), np.zeros((rank + 1, count))
    gram, residuals = np.zeros((rank, rank, count)), np.zeros((examples, dims, count))
    squares, nats, row = np.zeros(count), np.zeros(count), np.zeros(count)
    scales = seen.copy()
    for _ in range(2 if perspective else 1):
        gram.fill(0.0)
        inner.fill(0.0)
        for t in range(examples):
            for c in range(dims):
                for j in range(rank + 1):
                    top, bottom = motion[t, c, j], motion[t, dims, j]
                    for i in range(count):
                        slopes[j, i] = (top - points[t, c, i] * bottom) * scales[t, i]
                for j in range(rank):
                    for i in range(count):
                        inner[j, i] -= slopes[j, i] * slopes[rank, i]
                    for k in range(j + 1 if perspective else 0):
                        for i in range(count):
                            gram[j, k, i] += slopes[j, i] * slopes[k, i]
            for j in range(0 if perspective else rank):  # then all landmarks have the same slopes
                for k in range(j + 1):
                    product = inner_product(motion[t, :dims, j], motion[t, :dims, k])
                    for i in range(count):
                        gram[j, k, i] += product * seen[t, i]
        for j in range(dims, rank):
            for i in range(count):
                gram[j, j, i] += variance
        solve_each(gram, inner[:rank])
        for t in range(examples if perspective else 0):
            _combine(motion[t, dims], inner, row)
            for i in range(count):
                scales[t, i] = seen[t, i] / max(row[i], NEAREST_DEPTH)
    for t in range(examples):
        for c in range(dims):
            _combine(motion[t, c], inner, row)
            for i in range(count):
                residuals[t, c, i] = points[t, c, i] * seen[t, i] - row[i] * scales[t, i]
                squares[i] += residuals[t, c, i] ** 2
    for i in range(count):
        inner[rank, i] = 1.0
        for j in range(dims, rank):
            nats[i] += np.log(gram[j, j, i] / np.sqrt(variance))
    return inner, residuals, squares, nats


@compiled
def whiten(inner: np.ndarray, weights: np.ndarray) -> None:
    """Make the coordinates orthonormal under `weights`, in place."""
    total = inner_product(weights, inner[-1])
    for j in range(len(inner) - 1):
        for k in range(-1, j):
            share = _weighted_product(weights, inner[j], inner[k]) / total
            for i in range(len(weights)):
                inner[j, i] -= share * inner[k, i]
        spread = np.sqrt(_weighted_product(weights, inner[j], inner[j]) / total + 1e-18)
        for i in range(len(weights)):
            inner[j, i] /= spread


@compiled
def fit_projections(
    points: np.ndarray, seen: np.ndarray, weights: np.ndarray, inner: np.ndarray, perspective: bool
) -> np.ndarray:
    """The best affine or projective motion, by the direct linear transform."""
    examples, dims, count = points.shape
    width = len(inner)
    last = dims * width  # the unknowns are the rows of one matrix, but for its final 1
    size = last + (width - 1 if perspective else 0)
    gram, right = np.zeros((size, size, examples)), np.zeros((size, examples))
    row = np.zeros(count)
    for t in range(examples):
        for j in range(width):
            for i in range(count):
                row[i] = weights[i] * (seen[t, i] + UNSEEN_WEIGHT) * inner[j, i]
            for k in range(j + 1):
                moment = inner_product(row, inner[k])
                for c in range(dims):
                    gram[c * width + j, c * width + k, t] = moment
            for c in range(dims):
                right[c * width + j, t] = inner_product(row, points[t, c])
                for k in range(size - last):
                    gram[last + k, c * width + j, t] = -_weighted_product(
                        row, inner[k], points[t, c]
                    )
    for t in range(examples if perspective else 0):
        row.fill(0.0)
        for c in range(dims):
            for i in range(count):
                row[i] += weights[i] * (seen[t, i] + UNSEEN_WEIGHT) * points[t, c, i] ** 2
        for j in range(width - 1):
            right[last + j, t] = -inner_product(row, inner[j])
            for k in range(j + 1):
                gram[last + j, last + k, t] = _weighted_product(row, inner[j], inner[k])
            gram[last + j, last + j, t] += 1e-3  # a small group cannot fix its perspective
    solve_each(gram, right)
    motion = np.zeros((examples, dims + 1, width))
    for t in range(examples):
        motion[t, dims, width - 1] = 1.0
        for j in range(size):
            motion[t, j // width, j % width] = right[j, t]
    return motion


@compiled
def moments(
    points: np.ndarray, seen: np.ndarray, weights: np.ndarray, inner: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """All that an affine fit needs, for each example.

    Returns the centroids of `inner` and of `points`, the scatter of `inner` with itself and with
    `points`, and the total scatter of `points`.
    """
    examples, dims, count = points.shape
    sources, targets = np.zeros((examples, dims)), np.zeros((examples, dims))
    own, cross = np.zeros((examples, dims, dims)), np.zeros((examples, dims, dims))
    row, left, right = np.zeros(count), np.zeros((dims, count)), np.zeros((dims, count))
    scatter = 0.0
    for t in range(examples):
        for i in range(count):
            row[i] = weights[i] * (seen[t, i] + UNSEEN_WEIGHT)
        total = inner_product(row, inner[dims])
        for j in range(dims):
            sources[t, j] = source = inner_product(row, inner[j]) / total
            targets[t, j] = target = inner_product(row, points[t, j]) / total
            for i in range(count):
                left[j, i], right[j, i] = inner[j, i] - source, points[t, j, i] - target
        for j in range(dims):
            scatter += _weighted_product(row, right[j], right[j])
            for c in range(dims):
                own[t, j, c] = _weighted_product(row, left[j], left[c])
                cross[t, j, c] = _weighted_product(row, left[j], right[c])
    return sources, targets, own, cross, scatter
