"""Procrustes alignment: take position, orientation and size out of shapes."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.shapes.rotations import best_rotations

Reference = Literal["mean", "first"]

MAX_ITERATIONS = 500
TOLERANCE = 1e-9
"""The mean has settled when it moves by less than this share of its size."""


@dataclass(frozen=True, eq=False)
class Similarity:
    """One map x -> scale * x @ rotation + translation, or a batch of them."""

    rotation: np.ndarray
    """(..., d, d), acting on row vectors."""
    scale: np.ndarray
    """(...)"""
    translation: np.ndarray
    """(..., d)"""

    @property
    def linear(self) -> np.ndarray:
        return self.scale[..., None, None] * self.rotation

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Move point sets (..., m, d), or one set (m, d) by every map."""
        return points @ self.linear + self.translation[..., None, :]

    def inverse(self) -> Self:
        rotation, scale = self.rotation.mT, 1 / self.scale
        shift = -scale[..., None] * (self.translation[..., None, :] @ rotation)[..., 0, :]
        return type(self)(rotation, scale, shift)


@dataclass(frozen=True, eq=False)
class Alignment:
    """Examples laid over one another, in data units, where the first example lies."""

    coords: np.ndarray
    """(example, landmark, d), NaN where missing."""
    mean: np.ndarray
    """(landmark, d), NaN for a landmark that no example has."""
    sizes: np.ndarray
    """Centroid size of each example as given. Gaps are allowed for; NaN if too few points show."""
    transforms: Similarity
    """From each example as given to `coords`."""
    converged: bool
    scale: bool
    reference: Reference
    reflect: bool


def fit_similarity(
    points: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    scale: bool = True,
    reflect: bool = False,
) -> Similarity:
    """Find the least-squares maps of `points` onto `target`.

    Parameters
    ----------
    points, target
        (..., m, d), broadcast together. A point that is NaN on either side counts for nothing.
    weights
        (..., m)
    scale, reflect
        Whether the maps may change size, and may mirror.

    Returns
    -------
    Similarity
        What the points leave open (they coincide, are collinear or are all missing) gets some
        valid value, never NaN.
    """
    seen = ~(np.isnan(points[..., 0]) | np.isnan(target[..., 0]))
    weight = seen * (1.0 if weights is None else weights)
    points, centre = _centred(points, weight)
    target, target_centre = _centred(target, weight)
    weighted = points * weight[..., None]
    cross = weighted.mT @ target
    rotation = best_rotations(cross, reflect=reflect)
    factor = np.ones(rotation.shape[:-2])
    if scale:
        factor = _ratio(_inner(cross, rotation), _inner(weighted, points))
    moved_centre = factor[..., None] * (centre[..., None, :] @ rotation)[..., 0, :]
    return Similarity(rotation, factor, target_centre - moved_centre)


def centroid_size(points: np.ndarray) -> np.ndarray:
    """The root of the summed squared distances of points from their centroid.

    Parameters
    ----------
    points
        (..., m, d), NaN where missing.

    Returns
    -------
    numpy.ndarray
        (...)
    """
    centred, _ = _centred(points, ~np.isnan(points[..., 0]))
    return np.sqrt(_inner(centred, centred))


def align(
    landmarks: LandmarkSequence,
    *,
    scale: bool = True,
    reference: Reference = "mean",
    reflect: bool = False,
) -> Alignment:
    """Lay the examples over one another. One with gaps is fitted by the landmarks that it has.

    Parameters
    ----------
    landmarks
        The examples.
    scale
        Give all one centroid size: their average, or the first example's.
    reference
        Fit them to their mean (generalised Procrustes), or to the first example.
    reflect
        Allow mirror images.

    Returns
    -------
    Alignment
        The aligned examples, their mean, their sizes and the map of each.
    """
    if reference not in ("mean", "first"):
        raise InputError(f"The reference must be 'mean' or 'first', not {reference!r}.")
    examples = _Examples(landmarks.coords, scale, reflect)
    usable = np.flatnonzero(examples.sizes > 0)
    if len(usable) == 0:
        raise InputError("No example has two landmarks apart, so there is no shape to align.")
    if reference == "first" and usable[0] != 0:
        raise InputError("The first example has no two landmarks apart. Align to the mean instead.")
    start = 0 if reference == "first" else usable[examples.counts[usable].argmax()]
    target, converged = examples.completed(start), True
    if reference == "mean":
        target, converged = examples.settled_mean(target)
    sizes = examples.full_sizes(target)
    if reference == "mean":
        target = target @ examples.fit(target).rotation[usable[0]].T
        if scale:
            target *= sizes[usable].mean() / np.linalg.norm(target)
    fit = examples.fit(target)
    origin = examples.centres[usable[0]] - fit.translation[usable[0]]
    moved_centres = (examples.centres[:, None] @ fit.linear)[:, 0]
    transforms = Similarity(fit.rotation, fit.scale, fit.translation + origin - moved_centres)
    return Alignment(
        coords=examples.placed(fit, origin),
        mean=np.where(examples.known[:, None], examples.mean(fit) + origin, np.nan),
        sizes=sizes,
        transforms=transforms,
        converged=converged,
        scale=scale,
        reference=reference,
        reflect=reflect,
    )


class _Examples:
    """Centred examples with zeros for gaps, so that each step is one matrix product for all."""

    def __init__(self, coords: np.ndarray, scale: bool, reflect: bool) -> None:
        self.scale, self.reflect = scale, reflect
        self.rows = coords.mT.copy()  # (example, d, landmark)
        self.missing = np.isnan(self.rows[:, 0])
        self.seen = (~self.missing).astype(float)
        self.counts, self.support = self.seen.sum(1), self.seen.sum(0)
        self.known = self.support > 0
        self._set_gaps(self.rows, 0.0)
        self.centres = self.rows.sum(2) / np.maximum(self.counts, 1)[:, None]
        self.rows -= self.centres[..., None]
        self._set_gaps(self.rows, 0.0)
        self.sizes = np.sqrt(_inner(self.rows, self.rows))
        rounding = 1e-13 * np.abs(self.centres).max(1) * self.counts
        self.sizes[self.sizes <= rounding] = 0
        self.stacked = self.rows.reshape(len(coords) * coords.shape[2], coords.shape[1])

    def _set_gaps(self, rows: np.ndarray, value: float) -> None:
        if self.missing.any():
            np.copyto(rows, value, where=self.missing[:, None])

    def _parts(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Centre and size of the part of the target that each example shows."""
        sums = self.seen @ np.column_stack([target, (target**2).sum(1)])
        centres = sums[:, :-1] / np.maximum(self.counts, 1)[:, None]
        squares = sums[:, -1] - np.einsum("nd,nd->n", centres, sums[:, :-1])
        return centres, np.sqrt(np.maximum(squares, 0))

    def fit(self, target: np.ndarray) -> Similarity:
        """From the centred examples onto the target."""
        dims = target.shape[1]
        cross = (self.stacked @ target).reshape(-1, dims, dims)
        centres, sizes = self._parts(target)
        factors = _ratio(sizes, self.sizes) if self.scale else np.ones_like(sizes)
        return Similarity(best_rotations(cross, reflect=self.reflect), factors, centres)

    def mean(self, fit: Similarity) -> np.ndarray:
        linear = fit.linear.reshape(len(self.stacked), -1)
        total = linear.T @ self.stacked + fit.translation.T @ self.seen
        return (total / np.maximum(self.support, 1)).T

    def placed(self, fit: Similarity, origin: np.ndarray) -> np.ndarray:
        rows = fit.linear.mT @ self.rows
        rows += (fit.translation + origin)[..., None]
        self._set_gaps(rows, np.nan)
        return rows.mT

    def full_sizes(self, target: np.ndarray) -> np.ndarray:
        """Centroid sizes, scaled up by the share of the target that each example lacks."""
        share = _ratio(self._parts(target)[1], centroid_size(target[self.known]))
        return np.where(self.counts > 1, self.sizes / share, np.nan)

    def completed(self, start: int) -> np.ndarray:
        """One example, with its gaps filled from the examples that overlap it most."""
        target = np.where(self.missing[start, :, None], np.nan, self.rows[start].T)
        while (lacking := np.isnan(target[:, 0]) & self.known).any():
            overlap = np.where(self.seen @ lacking > 0, self.seen @ ~lacking, -1)
            donor = overlap.argmax()
            points = np.where(self.missing[donor, :, None], np.nan, self.rows[donor].T)
            fit = fit_similarity(points, target, scale=self.scale, reflect=self.reflect)
            target[lacking] = fit.apply(points[lacking])
        return np.nan_to_num(target)

    def settled_mean(self, target: np.ndarray) -> tuple[np.ndarray, bool]:
        """Fit and average in turn (Gower 1975). Returns the centred mean and if it settled."""
        size = np.linalg.norm(target)
        for _ in range(MAX_ITERATIONS):
            previous, target = target, self.mean(self.fit(target))
            target[self.known] -= target[self.known].mean(0)
            if self.scale:
                target *= _ratio(size, np.linalg.norm(target))
            if np.linalg.norm(target - previous) <= TOLERANCE * size:
                return target, True
        return target, False


def _centred(points: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points about their weighted centroid (zeros where the weight is zero), and the centroid."""
    used = weight[..., None] > 0
    points = np.where(used, points, 0.0)
    total = weight.sum(-1)[..., None]
    centre = (weight[..., None, :] @ points)[..., 0, :] / np.where(total > 0, total, 1)
    centred = (points - centre[..., None, :]) * used
    # Coincident points differ from their centroid by rounding alone, which must not be scaled up.
    return centred * (np.abs(centred) > 1e-14 * np.abs(centre[..., None, :])), centre


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...ij->...", first, second)


def _ratio(top: np.ndarray | np.floating, bottom: np.ndarray | np.floating) -> np.ndarray:
    """A scale factor, which is 1 where either size is zero."""
    valid = (top > 0) & (bottom > 0)
    return np.where(valid, top, 1.0) / np.where(valid, bottom, 1.0)
