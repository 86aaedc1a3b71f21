"""Landmarks made ready for coding: aligned, free of units, and laid out for the inner loops."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps.families import Family, Freedom
from napari_shapemaps.shapes.procrustes import align

MOST_EXAMPLES = 100
"""A segment pays for its pose in each example, so more of them would change few decisions."""
MOST_FITTED = 2000
"""Motions are fitted to at most this many landmarks; the others are then coded by them."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Each landmark's positions, in units of the whole configuration's size."""

    points: np.ndarray
    """(example, d, landmark). A gap holds the landmark's mean position."""
    seen: np.ndarray
    """(example, landmark), 1.0 or 0.0."""
    unit: float
    """The length in the landmarks' own units that is 1 here."""

    @classmethod
    def of(cls, landmarks: LandmarkSequence, family: Family) -> Self:
        coords = landmarks.coords[_varied_examples(landmarks)]
        if not family.views:
            coords = _aligned(LandmarkSequence(coords), may_scale=Freedom.AFFINE in family.ladder)
        seen = ~np.isnan(coords[..., :1])
        coords = np.where(seen, coords - coords[seen[..., 0]].mean(0), 0.0)
        unit = float(np.sqrt((coords**2).sum() / seen.sum() / landmarks.n_dims)) or 1.0
        filled = np.where(seen, coords, coords.sum(0) / seen.sum(0).clip(1))
        return cls(np.ascontiguousarray(filled.mT / unit), seen[..., 0].astype(float), unit)

    def __len__(self) -> int:
        return self.points.shape[2]

    @property
    def dims(self) -> int:
        return self.points.shape[1]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many numbers each track holds beyond the landmark's position."""
        return (self.seen.sum(0) - 1).clip(0) * self.dims

    def take(self, landmarks: np.ndarray) -> Self:
        return type(self)(self.points.take(landmarks, 2), self.seen.take(landmarks, 1), self.unit)

    def sample(self, seed: int) -> np.ndarray:
        """The landmarks to fit motions to, ascending: those that show motion, up to a limit."""
        usable = np.flatnonzero(self.counts)
        return np.sort(np.random.default_rng(seed).permutation(usable)[:MOST_FITTED])

    def nearest(self, others: Self, count: int) -> np.ndarray:
        """For each landmark, the `count` of `others` that stay nearest to it, nearest first."""
        count, found = min(count, len(others)), []
        for start in range(0, len(self), 1024):
            chunk = self.take(np.arange(start, min(start + 1024, len(self))))
            distances = chunk._mean_squared_distances(others)
            some = np.argpartition(distances, count - 1)[:, :count]
            order = np.take_along_axis(distances, some, 1).argsort(kind="stable")
            found.append(np.take_along_axis(some, order, 1))
        return np.concatenate(found)

    def _mean_squared_distances(self, others: Self) -> np.ndarray:
        """Over the examples that show both; a gap's guess counts only when there are none."""
        mine, theirs = self.seen + 1e-3, others.seen + 1e-3
        left, right = self.points * mine[:, None], others.points * theirs[:, None]
        left = np.vstack([*(-2 * left), (left * self.points).sum(1), mine])
        right = np.vstack([*right, theirs, (right * others.points).sum(1)])
        return (left.T @ right) / (mine.T @ theirs)


def stated_noise(landmarks: LandmarkSequence) -> float:
    """The least noise that the data admit to, by their rounding or their tracker's estimate.

    A tracker's error persists over phases and is shared by neighbours, so it does not average
    out: its whole length is allowed for each coordinate.
    """
    steps = []
    for values in landmarks.coords[:MOST_EXAMPLES, :MOST_FITTED].reshape(-1, landmarks.n_dims).T:
        gaps = np.diff(np.unique(values[~np.isnan(values)]))
        steps.append(gaps.min() if len(gaps) >= 20 else 0.0)
    return max(float(np.sqrt(np.mean(np.square(steps)) / 12)), landmarks.noise_floor or 0.0)


def _aligned(landmarks: LandmarkSequence, may_scale: bool) -> np.ndarray:
    """Size is taken out only if that steadies the distances between neighbours.

    A walking body changes its overall size while its limbs keep theirs.
    """
    alignment = align(landmarks, scale=may_scale)
    known = np.flatnonzero(~np.isnan(alignment.mean[:, 0]))
    partners = known[KDTree(alignment.mean[known]).query(alignment.mean[known], [2])[1][:, 0]]
    lengths = np.linalg.norm(alignment.coords[:, known] - alignment.coords[:, partners], axis=2)
    as_given = lengths / alignment.transforms.scale[:, None]
    steps = [np.abs(np.diff(each, axis=0)) for each in (lengths, as_given)]
    scaled, unscaled = (np.sqrt(np.nan_to_num(step)).sum() for step in steps)
    return align(landmarks, scale=False).coords if unscaled < 0.99 * scaled else alignment.coords


def _varied_examples(landmarks: LandmarkSequence) -> np.ndarray:
    """All examples that show something or, of many, a spread that includes the unusual ones."""
    seen = ~landmarks.missing
    usable = np.flatnonzero(seen.any(1))
    if len(usable) <= MOST_EXAMPLES:
        return usable
    from sklearn.cluster import kmeans_plusplus

    # Distances between landmarks describe a shape without aligning it.
    partners = np.random.default_rng(0).permutation(landmarks.n_landmarks)
    lengths = np.linalg.norm(landmarks.coords - landmarks.coords[:, partners], axis=2)[usable]
    known = ~np.isnan(lengths)
    shapes = np.where(known, lengths - np.nansum(lengths, 0) / known.sum(0).clip(1), 0.0)
    picks = kmeans_plusplus(shapes, MOST_EXAMPLES, random_state=0, n_local_trials=1)[1]
    chosen = np.isin(np.arange(len(seen)), usable[picks])
    wanted = seen.sum(0).clip(max=4)
    while (lacking := seen[chosen].sum(0) < wanted).any():
        chosen[(seen[:, lacking].sum(1) * ~chosen).argmax()] = True
    return np.flatnonzero(chosen)
