"""Gaussian models of a landmark with its neighbours, fitted in batches, that predict the landmark.

A model is aligned by its neighbours. Its covariance is the examples' own plus a prior, which stands
in where examples are few: landmarks stray each on its own, like those near in space, or like those
near in both space and the map. The likelihood of left-out examples picks the prior and its weight.
"""

from dataclasses import dataclass

import numpy as np

from napari_shapemaps.shapes import Similarity, fit_similarity, held_out_ridge, pose_directions

STUDENT_FREEDOM = 6
"""Degrees of freedom of Student's t: an example is taken as usual until more than this say else."""
TINY = 1e-100
"""Stands for 0 in a division, as where nothing moves."""


@dataclass(frozen=True, eq=False)
class LocalModels:
    """A batch of models. In each the landmark to predict comes first."""

    mean: np.ndarray
    """(model, landmark, d)"""
    precision: np.ndarray
    """(model, landmark × d, landmark × d), blind to pose."""
    error: np.ndarray
    """(model,): the mean distance by which left-out examples were missed; NaN from one example."""
    misfit: np.ndarray
    """(model,): the mean squared Mahalanobis distance of their neighbours."""

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From (model, example, landmark, d): the first landmark, its error and the surprise.

        The error is that expected with these neighbours missing. The surprise is the factor by
        which the others stray more than in training.
        """
        dims = points.shape[-1]
        poses = _poses(self.mean, points)
        offsets = poses.inverse().apply(points) - self.mean[:, None]
        filled, variance = _conditional(self.precision, offsets)
        positions = poses.apply(self.mean[:, None, :1] + filled[:, :, :1])[:, :, 0]
        least = np.linalg.trace(np.linalg.inv(self.precision[:, :dims, :dims]))
        errors = self.error[:, None] * np.sqrt(np.abs(variance / least[:, None]))
        # Where the pose is open, the landmark still lies no farther off than the neighbours spread.
        width = 2 * np.linalg.norm(self.mean, axis=-1).max(1, keepdims=True) * poses.scale
        errors = np.maximum(np.minimum(errors, width), self.error[:, None])

        vectors = filled.reshape(*filled.shape[:2], -1)
        ways = dims * (dims + 1) // 2 + 1  # to shift, turn and grow
        freedom = np.maximum(np.isfinite(offsets).sum((2, 3)) - ways, 0)
        usual = np.maximum(self.misfit, TINY) / max(vectors.shape[-1] - dims - ways, 1)
        misfit = np.vecdot(vectors @ self.precision, vectors).clip(0) * (freedom > 0)
        surprise = (STUDENT_FREEDOM + misfit / usual[:, None]) / (STUDENT_FREEDOM + freedom)
        return positions, errors, np.sqrt(surprise)


def fit_local_models(points: np.ndarray, places: np.ndarray) -> LocalModels:
    """Learn from (model, example, landmark, d), in which only neighbours may be missing.

    `places` (model, landmark, w) are where the landmarks lie in a map of unit size.
    """
    shown = np.isfinite(points[:, :, 1:, 0]).sum(-1)
    used = shown >= np.minimum(shown.max(-1, keepdims=True), points.shape[-1])
    points, counts = np.where(used[..., None, None], points, np.nan), used.sum(1)
    mean = points[np.arange(len(points)), shown.argmax(1)]
    for _ in range(2):  # Procrustes, from the fullest example
        poses = _poses(mean, points)
        aligned = poses.inverse().apply(points)
        seen = np.isfinite(aligned).sum(1)
        mean = np.nansum(aligned, 1) / np.where(seen, seen, np.nan)
    mean = np.where(seen, mean, np.nanmean(mean, 1, keepdims=True))
    offsets = np.where(used[..., None, None], aligned - mean[:, None], 0.0)
    mean -= mean.mean(1, keepdims=True)
    priors = _priors(mean, places)
    if np.isnan(offsets).any():
        offsets, _ = _conditional(_precision(mean, priors, np.nan_to_num(offsets), counts), offsets)
    shift = offsets.sum(1) / counts[:, None, None]
    offsets = (offsets - shift[:, None]) * used[..., None, None]
    precision = _precision(mean, priors, offsets, counts)
    misses, misfits = _left_out(precision, offsets, counts)
    error = np.where(counts > 1, np.vecdot(misses, poses.scale) / counts, np.nan)
    return LocalModels(mean + shift, precision, error, misfits.sum(1) / counts)


def _poses(mean: np.ndarray, points: np.ndarray) -> Similarity:
    """From the mean to each example, by the neighbours alone."""
    return fit_similarity(mean[:, None, 1:], points[:, :, 1:])


def _priors(mean: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(prior, model, landmark, landmark): candidate covariances, the same for each axis.

    Each landmark strays by 1 on its own. On top come nothing, a slight and a strong smooth bend,
    and a bend that stops where the map parts the landmarks.
    """
    squares = _squared_distances(mean)
    near = np.exp(-squares / np.maximum(squares.mean((1, 2), keepdims=True), TINY))
    near_in_both = near * np.exp(-4 * _squared_distances(places))
    return np.stack([0 * near, 20 * near, 1000 * near, 10 * near_in_both]) + np.eye(mean.shape[1])


def _squared_distances(points: np.ndarray) -> np.ndarray:
    lengths = np.vecdot(points, points)
    return lengths[:, None] + lengths[..., None] - 2 * points @ points.mT


def _precision(
    mean: np.ndarray, priors: np.ndarray, offsets: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The inverse of the likeliest covariance, up to a factor."""
    batch, count, size, dims = offsets.shape
    roots = np.linalg.cholesky(priors)
    whitening = np.linalg.inv(roots)

    def whitened(shapes: np.ndarray) -> np.ndarray:
        """(prior, model, shape, d × landmark), in which the prior is the identity."""
        rows = shapes.mT.reshape(batch, -1, size) @ whitening.mT
        return rows.reshape(*whitening.shape[:2], -1, dims * size)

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
    ridges, _, costs = held_out_ridge(scores, counts, max(dims * size - ways.shape[2], 1))
    costs += 2 * dims * np.log(roots.diagonal(axis1=2, axis2=3)).sum(-1) + np.log(lengths).sum(-1)
    best = costs.argmin(0), np.arange(batch)

    # Woodbury: what the examples and the pose explain is taken off the prior's precision.
    least = 1e-7 * (offsets**2).mean((1, 2, 3)) + 1e-20 * (mean**2).mean((1, 2))
    ridge = np.maximum(ridges[best], least)[:, None]
    modes = basis[best].mT @ data[best] if wide else (basis * squares[..., None, :] ** 0.5)[best].mT
    modes /= np.sqrt(squares[best] + ridge * np.maximum(counts - 2, 1)[:, None])[..., None]
    explained = np.concatenate([modes, ways[best]], 1).reshape(batch, -1, size) @ whitening[best]
    explained = explained.reshape(batch, -1, dims, size).mT.reshape(batch, -1, size * dims)
    # A trace is left, so that a pose that the neighbours leave open stays at the mean's.
    precision = -(1 - 1e-10) * (explained.mT @ explained)
    inverse = whitening[best].mT @ whitening[best]
    for axis in range(dims):
        precision[:, axis::dims, axis::dims] += inverse
    return precision / ridge[..., None]


def _conditional(precision: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets with each gap at its conditional mean, and the variance of the first gap."""
    dims = offsets.shape[-1]
    gaps = np.isnan(offsets).reshape(*offsets.shape[:2], -1)
    vectors = np.nan_to_num(offsets).reshape(gaps.shape)
    # Every example solves a system of one size: its gaps first, padded by the identity.
    order = np.argsort(~gaps, axis=-1, kind="stable")[..., : gaps.sum(-1).max()]
    real = np.take_along_axis(gaps, order, -1)
    model = np.arange(len(precision))[:, None, None, None]
    block = precision[model, order[..., None], order[..., None, :]]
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
