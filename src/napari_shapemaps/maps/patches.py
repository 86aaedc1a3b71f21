"""Gaussian models of a landmark with its neighbours, fitted in batches, that predict the landmark.

A patch is aligned by its neighbours. Its covariance is the examples' own plus a prior, which says
how landmarks tend to move where a few examples cannot: each on its own, like those near in space,
or like those near in the map. The likelihood of left-out examples picks the prior and its weight.
"""

from dataclasses import dataclass

import numpy as np

from napari_shapemaps.shapes.completion import pose_directions
from napari_shapemaps.shapes.pca import held_out_ridge
from napari_shapemaps.shapes.procrustes import Similarity, fit_similarity

SPACE = (10, 300)
MAP = (30,)
EM = 1
NU = 6


@dataclass(frozen=True, eq=False)
class Patches:
    """A batch of models. In each patch the landmark to predict comes first."""

    mean: np.ndarray
    """(patch, landmark, d)"""
    precision: np.ndarray
    """(patch, landmark × d, landmark × d), blind to pose."""
    error: np.ndarray
    """(patch,): the mean distance by which left-out examples were missed."""
    misfit: np.ndarray
    """(patch,): their neighbours' mean squared Mahalanobis distance."""

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (patch, example, landmark, d): the first landmark, and its expected error.

        The error grows where neighbours are missing or lie unlike they did in training.
        """
        dims = points.shape[-1]
        poses = _poses(self.mean, points)
        offsets = poses.inverse().apply(points) - self.mean[:, None]
        filled, variance = _conditional(self.precision, offsets)
        vectors = filled.reshape(*filled.shape[:2], -1)
        misfit = np.vecdot(vectors @ self.precision, vectors)
        least = np.linalg.trace(np.linalg.inv(self.precision[:, :dims, :dims]))
        ways = dims * (dims + 1) // 2 + 1
        freedom = np.maximum(np.isfinite(offsets).sum((2, 3)) - ways, 0)
        usual = self.misfit / max(vectors.shape[-1] - dims - ways, 1)
        surprise = (NU + misfit / np.maximum(usual, 1e-300)[:, None]) / (NU + freedom)
        surprise = np.where(freedom > 0, surprise, 1)
        errors = self.error[:, None] * np.sqrt(np.abs(variance / least[:, None] * surprise))
        return poses.apply(self.mean[:, None, :1] + filled[:, :, :1])[:, :, 0], errors


def fit_patches(points: np.ndarray, places: np.ndarray | None) -> Patches:
    """Learn from (patch, example, landmark, d) with gaps, and places (patch, landmark, w) in a map."""
    shown = np.isfinite(points[..., 0])
    most = shown[..., 1:].sum(-1).max(-1, where=shown[..., 0], initial=0, keepdims=True)
    used = shown[..., 0] & (shown[..., 1:].sum(-1) >= np.minimum(most, points.shape[-1]))
    points = np.where(used[..., None, None], points, np.nan)
    mean = points[np.arange(len(points)), (shown.sum(-1) * used).argmax(1)]
    for _ in range(2):
        poses = _poses(mean, points)
        aligned = poses.inverse().apply(points)
        mean = np.nansum(aligned, 1) / np.maximum(np.isfinite(aligned).sum(1), 1)
        mean = np.where(np.isfinite(aligned).any(1), mean, np.nan)
    mean = np.where(np.isnan(mean), np.nanmean(mean, 1, keepdims=True), mean)
    offsets = np.where(used[..., None, None], aligned - mean[:, None], 0.0)
    mean = mean - mean.mean(1, keepdims=True)
    priors = _priors(mean, places)
    filled = np.nan_to_num(offsets)
    for _ in range(EM if np.isnan(offsets).any() else 0):
        precision = _precision(mean, filled, used, priors)[0]
        filled, _ = _conditional(precision, offsets)
    centre = filled.sum(1) / np.maximum(used.sum(1), 1)[:, None, None]
    filled = (filled - centre[:, None]) * used[..., None, None]
    precision = _precision(mean, filled, used, priors)[0]
    misses, misfits = _left_out(precision, filled, used.sum(1))
    weights = used / np.maximum(used.sum(1, keepdims=True), 1)
    error = np.where(used.sum(1) > 1, np.vecdot(weights, misses * poses.scale), np.nan)
    return Patches(mean + centre, precision, error, np.vecdot(weights, misfits))


def _poses(mean: np.ndarray, points: np.ndarray) -> Similarity:
    """From the mean to each example, by the neighbours alone."""
    return fit_similarity(mean[:, None, 1:], points[:, :, 1:])


def _squared_distances(points: np.ndarray) -> np.ndarray:
    """Between the points of each patch, as shares of their mean."""
    points = points - points.mean(1, keepdims=True)
    lengths = np.vecdot(points, points)
    squares = np.maximum(lengths[:, None] + lengths[..., None] - 2 * points @ points.mT, 0)
    return squares / np.maximum(squares.mean((1, 2), keepdims=True), 1e-300)


def _priors(mean: np.ndarray, places: np.ndarray | None) -> np.ndarray:
    """(prior, patch, landmark, landmark): candidate covariances, the same for each axis."""
    smooth = np.exp(-_squared_distances(mean))
    shared = [0 * smooth] + [s * smooth for s in SPACE]
    if places is not None:
        shared += [s * np.exp(-4 * _squared_distances(places)) * smooth**0.25 for s in MAP]
    return np.stack(shared) + np.eye(mean.shape[1])


def _precision(
    mean: np.ndarray, offsets: np.ndarray, used: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    batch, count, size, dims = offsets.shape
    roots = np.linalg.cholesky(priors)
    whiten = np.linalg.inv(roots)

    def whitened(shapes: np.ndarray) -> np.ndarray:
        rows = shapes.mT.reshape(batch, -1, size) @ whiten.mT
        return rows.reshape(*whiten.shape[:2], -1, dims * size)

    ways = whitened(pose_directions(mean))
    lengths, turn = np.linalg.eigh(ways @ ways.mT)
    lengths = np.maximum(lengths, 1e-12 * lengths[..., -1:])
    ways = turn.mT @ ways / np.sqrt(lengths)[..., None]
    data = whitened(offsets)
    data -= data @ ways.mT @ ways
    wide = count <= dims * size
    squares, basis = np.linalg.eigh(data @ data.mT if wide else data.mT @ data)
    squares = np.maximum(squares, 0)
    scores = basis * np.sqrt(squares)[..., None, :] if wide else data @ basis
    counts = used.sum(1)
    ridges, costs = held_out_ridge(scores, counts, max(dims * size - ways.shape[2], 1))
    costs += 2 * dims * np.log(roots.diagonal(axis1=2, axis2=3)).sum(-1) + np.log(lengths).sum(-1)
    best = costs.argmin(0), np.arange(batch)
    ridge = np.maximum(ridges[best], 1e-20 * (mean**2).mean((1, 2)) + 1e-100)[:, None]
    # Woodbury: what the examples and the pose explain is taken off the prior's precision.
    modes = scores[best].mT @ data[best] / np.sqrt(np.maximum(squares[best], 1e-300))[..., None]
    if not wide:
        modes = basis[best].mT * np.sqrt(squares[best])[..., None]
    else:
        modes = basis[best].mT @ data[best]
    modes /= np.sqrt(squares[best] + ridge * np.maximum(counts - 2, 1)[:, None])[..., None]
    explained = np.concatenate([modes, ways[best]], 1).reshape(batch, -1, size) @ whiten[best]
    explained = explained.reshape(batch, -1, dims, size).mT.reshape(batch, -1, size * dims)
    precision = -(1 - 1e-11) * (explained.mT @ explained)
    inverse = whiten[best].mT @ whiten[best]
    for axis in range(dims):
        precision[:, axis::dims, axis::dims] += inverse
    return precision / ridge[..., None], best[0]


def _conditional(precision: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets with each gap at its conditional mean, and the variance of the first gap."""
    dims = offsets.shape[-1]
    gaps = np.isnan(offsets).reshape(*offsets.shape[:2], -1)
    vectors = np.nan_to_num(offsets).reshape(gaps.shape)
    # Every example solves a system of one size: its gaps first, padded by the identity.
    order = np.argsort(~gaps, axis=-1, kind="stable")[..., : gaps.sum(-1).max()]
    real = np.take_along_axis(gaps, order, -1)
    patch = np.arange(len(precision))[:, None, None, None]
    block = precision[patch, order[..., None], order[..., None, :]]
    block = np.where(real[..., None] & real[..., None, :], block, np.eye(order.shape[-1]))
    pull = np.take_along_axis(vectors @ precision, order, -1) * real
    first = np.broadcast_to(np.eye(order.shape[-1], dims), (*order.shape, dims))
    solved = np.linalg.solve(block, np.concatenate([first, -pull[..., None]], -1))
    np.put_along_axis(vectors, order, np.take_along_axis(vectors, order, -1) + solved[..., -1], -1)
    return vectors.reshape(offsets.shape), np.linalg.trace(solved[..., :dims, :dims])


def _left_out(
    precision: np.ndarray, offsets: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each example, had it been left out: the first landmark's miss, and the others' misfit."""
    dims = offsets.shape[-1]
    count = np.maximum(counts, 2)[:, None]
    vectors = offsets.reshape(*offsets.shape[:2], -1)
    pulls = vectors @ precision
    reach = np.vecdot(pulls, vectors)
    share, stretch = count / (count - 1) / np.maximum(count - 2, 1), count / (count - 1)
    kept = np.maximum(1 - share * reach, 1e-12)
    # Sherman and Morrison, once for the whole precision and once for the landmark's block.
    own = pulls[..., :dims]
    step = own @ np.linalg.inv(precision[:, :dims, :dims])
    own_reach = np.vecdot(own, step)
    gain = stretch / (kept + share * own_reach)
    misfit = stretch * gain * np.maximum(reach - own_reach, 0)
    return gain * np.linalg.norm(step, axis=-1), misfit
