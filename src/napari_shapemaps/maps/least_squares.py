"""The compiled inner loops: fit a motion to landmarks, and place landmarks in a motion.

A landmark with coordinates z inside its group is expected in example t at the homogeneous point
`motion[t] @ (z, 1)`. The first d coordinates are its position; any others are its depth and its
weights in modes of deformation. Landmarks are the last axis throughout, so that loops vectorise:
`points` is (example, d, landmark), `seen` (example, landmark) and `inner` holds the (z, 1).
"""

import numpy as np
from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})

UNSEEN_WEIGHT = 1e-6
"""A gap holds a guess. It decides only what the observed positions leave open."""
NEAREST_DEPTH = 0.1
"""Keeps landmarks in front of the camera, where 1 is the depth of the group's centre."""


@compiled
def solve_each(gram: np.ndarray, right: np.ndarray) -> None:
    """Solve many systems by Cholesky, in place. Only the lower triangles of `gram` are read."""
    size, count = right.shape
    for j in range(size):
        for i in range(count):
            gram[j, j, i] += 1e-10 * gram[j, j, i] + 1e-14
        for k in range(j + 1):
            for h in range(k):
                for i in range(count):
                    gram[j, k, i] -= gram[j, h, i] * gram[k, h, i]
            if k < j:
                for i in range(count):
                    gram[j, k, i] /= gram[k, k, i]
                    right[j, i] -= gram[j, k, i] * right[k, i]
        for i in range(count):
            gram[j, j, i] = np.sqrt(max(gram[j, j, i], 1e-14))
            right[j, i] /= gram[j, j, i]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            for i in range(count):
                right[j, i] -= gram[k, j, i] * right[k, i]
        for i in range(count):
            right[j, i] /= gram[j, j, i]


@compiled
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compiled
def _dot3(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> float:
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
                    for k in range(j + 1):
                        for i in range(count):
                            gram[j, k, i] += slopes[j, i] * slopes[k, i]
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
def standardise(
    inner: np.ndarray, weights: np.ndarray, whiten: bool, variance: float
) -> np.ndarray:
    """Centre the coordinates in place and, if asked, make them orthonormal.

    Returns the leverage that the square of each coordinate has in a fit to them.
    """
    rank, total, spread = len(inner) - 1, _dot(weights, inner[-1]), variance
    for j in range(rank):
        for k in range(-1, j if whiten else 0):
            share = _dot3(weights, inner[j], inner[k]) / total
            for i in range(len(weights)):
                inner[j, i] -= share * inner[k, i]
        own = _dot3(weights, inner[j], inner[j]) / total
        spread += own
        for i in range(len(weights) if whiten else 0):
            inner[j, i] /= np.sqrt(own + 1e-18)
    leverages = np.zeros(rank + 1)
    for j in range(rank + 1):
        leverages[j] = 1 / total if whiten or j == rank else 1 / total / spread
    return leverages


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
                moment = _dot(row, inner[k])
                for c in range(dims):
                    gram[c * width + j, c * width + k, t] = moment
            for c in range(dims):
                right[c * width + j, t] = _dot(row, points[t, c])
                for k in range(size - last):
                    gram[last + k, c * width + j, t] = -_dot3(row, inner[k], points[t, c])
    for t in range(examples if perspective else 0):
        row.fill(0.0)
        for c in range(dims):
            for i in range(count):
                row[i] += weights[i] * (seen[t, i] + UNSEEN_WEIGHT) * points[t, c, i] ** 2
        for j in range(width - 1):
            right[last + j, t] = -_dot(row, inner[j])
            for k in range(j + 1):
                gram[last + j, last + k, t] = _dot3(row, inner[j], inner[k])
            gram[last + j, last + j, t] += 1e-3  # a small group cannot fix its perspective
    solve_each(gram, right)
    motion = np.zeros((examples, dims + 1, width))
    for t in range(examples):
        motion[t, dims, width - 1] = 1.0
        for j in range(size):
            motion[t, j // width, j % width] = right[j, t]
    return motion


@compiled
def fit_rotations(
    points: np.ndarray, seen: np.ndarray, weights: np.ndarray, inner: np.ndarray, scale: bool
) -> np.ndarray:
    """The best rigid or similarity motion. It never reflects."""
    examples, dims, count = points.shape
    motion = np.zeros((examples, dims + 1, dims + 1))
    row, centre, target = np.zeros(count), np.zeros(dims), np.zeros(dims)
    cross, rotation, work = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((2, 4, 4))
    for t in range(examples):
        for i in range(count):
            row[i] = weights[i] * (seen[t, i] + UNSEEN_WEIGHT)
        total, spread, overlap = _dot(row, inner[dims]), 1e-18, 1e-18
        for c in range(dims):
            centre[c], target[c] = _dot(row, inner[c]) / total, _dot(row, points[t, c]) / total
        for c in range(dims):
            spread += _dot3(row, inner[c], inner[c]) / total - centre[c] ** 2
            for j in range(dims):
                cross[c, j] = _dot3(row, points[t, c], inner[j]) / total - target[c] * centre[j]
        overlap += best_rotation(cross, dims, rotation, work)
        factor = overlap / spread if scale and spread > 1e-14 else 1.0
        motion[t, dims, dims] = 1.0
        for c in range(dims):
            motion[t, c, dims] = target[c]
            for j in range(dims):
                motion[t, c, j] = factor * rotation[c, j]
                motion[t, c, dims] -= motion[t, c, j] * centre[j]
    return motion


@compiled
def best_rotation(cross: np.ndarray, dims: int, rotation: np.ndarray, work: np.ndarray) -> float:
    """Fill `rotation` (3, 3) so that its inner product with `cross` is largest, and return that.

    The best quaternion is the top eigenvector of Horn's matrix (1987). Repeated squaring finds
    it several times faster than LAPACK, and also where the points are collinear or coincide.
    """
    xx, xy, xz = cross[0, 0], cross[1, 0], cross[2, 0]
    yx, yy, yz = cross[0, 1], cross[1, 1], cross[2, 1]
    zx, zy, zz = cross[0, 2], cross[1, 2], cross[2, 2]
    if dims == 2:
        angle = np.arctan2(xy - yx, xx + yy) / 2
        w, x, y, z = np.cos(angle), 0.0, 0.0, np.sin(angle)
    else:
        norm = np.sqrt(3 * _dot(cross.ravel(), cross.ravel())) + 1e-100
        power, square = work[0], work[1]
        power[0, 0], power[1, 1] = norm + xx + yy + zz, norm + xx - yy - zz
        power[2, 2], power[3, 3] = norm - xx + yy - zz, norm - xx - yy + zz
        power[0, 1], power[0, 2], power[0, 3] = yz - zy, zx - xz, xy - yx
        power[1, 2], power[1, 3], power[2, 3] = xy + yx, zx + xz, yz + zy
        top = _square_to_rank_one(power, square, 4 * norm)
        length = np.sqrt(power[top, top])
        w, x = power[top, 0] / length, power[top, 1] / length
        y, z = power[top, 2] / length, power[top, 3] / length
    twice = 2 / (w * w + x * x + y * y + z * z)
    rotation[0, 0], rotation[0, 1] = 1 - twice * (y * y + z * z), twice * (x * y - z * w)
    rotation[1, 0], rotation[1, 1] = twice * (x * y + z * w), 1 - twice * (x * x + z * z)
    rotation[0, 2], rotation[1, 2] = twice * (x * z + y * w), twice * (y * z - x * w)
    rotation[2, 0], rotation[2, 1] = twice * (x * z - y * w), twice * (y * z + x * w)
    rotation[2, 2] = 1 - twice * (x * x + y * y)
    return _dot(rotation.ravel(), cross.ravel())


@compiled
def _square_to_rank_one(power: np.ndarray, square: np.ndarray, trace: float) -> int:
    """Square a symmetric 4×4 matrix, given as its upper half. Returns its largest row's index."""
    for j in range(4):
        for k in range(j, 4):
            power[k, j] = power[j, k] = power[j, k] / trace
    for _ in range(40):
        for j in range(4):
            for k in range(4):
                square[j, k] = 0.0
                for h in range(4):
                    square[j, k] += power[j, h] * power[h, k]
        trace = square[0, 0] + square[1, 1] + square[2, 2] + square[3, 3]
        for j in range(4):
            for k in range(4):
                power[j, k] = square[j, k] / trace
        if trace > 1 - 1e-6:
            break
    top = 0
    for j in range(4):
        if power[j, j] > power[top, top]:
            top = j
    return top
