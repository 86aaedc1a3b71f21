"""Landmarks made ready for coding: aligned, free of units, and laid out for the inner loops."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.motion.families import Family, Freedom
from napari_shapemaps.shapes import align

MOST_FITTED = 2000
"""Motions are fitted to at most this many landmarks; the others are then coded by them."""
MOST_DRAWN = 1700
LEAST_NOISE = 1e-6
"""As a share of the size. Below it, rounding in the fits would pass for motion."""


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
        coords = landmarks.coords[_varied_examples(landmarks, family.most_examples)]
        coords = aligned_coords(coords, family)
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

    @cached_property
    def positions(self) -> np.ndarray:
        """(landmark, d), on average."""
        return self.points.mean(0).T

    def take(self, landmarks: np.ndarray) -> Self:
        return type(self)(self.points.take(landmarks, 2), self.seen.take(landmarks, 1), self.unit)

    def sample(self, seed: int) -> np.ndarray:
        """The landmarks to fit motions to, ascending: those that show motion, up to a limit.

        Most are drawn at random. The rest are the farthest from those, to catch small parts.
        """
        usable = np.flatnonzero(self.counts)
        if len(usable) <= MOST_FITTED:
            return usable
        drawn, rest = np.split(np.random.default_rng(seed).permutation(usable), [MOST_DRAWN])
        distances = KDTree(self.positions[drawn]).query(self.positions[rest])[0]
        return np.union1d(drawn, rest[distances.argsort()[MOST_DRAWN - MOST_FITTED :]])

    def chunks_without(self, sample: np.ndarray) -> list[np.ndarray]:
        """The other landmarks, in batches that fit a processor's cache."""
        others = np.setdiff1d(np.arange(len(self)), sample)
        return [others[start : start + 1024] for start in range(0, len(others), 1024)]

    def nearest(self, others: Self, count: int) -> np.ndarray:
        """For each landmark, the `count` of `others` that stay nearest to it, nearest first."""
        return smallest(self._mean_squared_distances(others), count)

    def _mean_squared_distances(self, others: Self) -> np.ndarray:
        """Over the examples that show both; a gap's guess counts only when there are none."""
        mine, theirs = self.seen + 1e-3, others.seen + 1e-3
        left, right = self.points * mine[:, None], others.points * theirs[:, None]
        left = np.vstack([*(-2 * left), (left * self.points).sum(1), mine])
        right = np.vstack([*right, theirs, (right * others.points).sum(1)])
        return (left.T @ right) / (mine.T @ theirs)


def smallest(table: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` smallest entries, smallest first."""
    some = np.argpartition(table, min(count, table.shape[1]) - 1)[:, :count]
    return np.take_along_axis(some, np.take_along_axis(table, some, 1).argsort(kind="stable"), 1)


def stated_noise(landmarks: LandmarkSequence) -> float:
    """The least noise that the data admit to, by their rounding or their tracker's estimate.

    A tracker's error persists over phases and is shared by neighbours, so it does not average
    out: its whole length is allowed for each coordinate.
    """
    steps = []
    for values in landmarks.coords[:100, :MOST_FITTED].reshape(-1, landmarks.n_dims).T:
        gaps = np.diff(np.unique(values[~np.isnan(values)]))
        steps.append(gaps.min() if len(gaps) >= 20 else 0.0)
    return max(float(np.sqrt(np.mean(np.square(steps)) / 12)), landmarks.noise_floor or 0.0)


def aligned_coords(coords: np.ndarray, family: Family) -> np.ndarray:
    """Overall size and shear are taken out only if that steadies the distances of neighbours.

    A walking body changes its overall size while its limbs keep theirs.
    """
    if family.views:
        return coords
    landmarks, free = LandmarkSequence(coords), family.free
    rigid = align(landmarks, scale=False)
    options = [rigid.coords]
    if free >= Freedom.SIMILARITY:
        options.append(align(landmarks).coords)
    if free >= Freedom.AFFINE:
        options.append(np.array([_sheared_onto(example, rigid.mean) for example in rigid.coords]))
    known = np.flatnonzero(~np.isnan(rigid.mean[:, 0]))
    partners = known[KDTree(rigid.mean[known]).query(rigid.mean[known], [2])[1][:, 0]]

    def unsteadiness(coords: np.ndarray) -> float:
        lengths = np.linalg.norm(coords[:, known] - coords[:, partners], axis=2)
        changes = np.abs(np.diff(lengths, axis=0)) / (lengths[1:] + lengths[:-1] + 1e-300)
        return np.nansum(np.sqrt(changes))

    return options[np.argmin([unsteadiness(coords) * 1.1**i for i, coords in enumerate(options)])]


def _sheared_onto(example: np.ndarray, mean: np.ndarray) -> np.ndarray:
    homogeneous, seen = np.c_[example, np.ones(len(example))], ~np.isnan(example[:, 0])
    return homogeneous @ np.linalg.lstsq(homogeneous[seen], mean[seen])[0]


def _varied_examples(landmarks: LandmarkSequence, most: int) -> np.ndarray:
    """All examples that show something or, of many, a spread that includes the unusual ones."""
    seen = ~landmarks.missing
    usable = np.flatnonzero(seen.any(1))
    if len(usable) <= most:
        return usable
    from sklearn.cluster import kmeans_plusplus

    # Distances between landmarks describe a shape without aligning it.
    partners = np.random.default_rng(0).permutation(landmarks.n_landmarks)
    lengths = np.linalg.norm(landmarks.coords - landmarks.coords[:, partners], axis=2)[usable]
    known = ~np.isnan(lengths)
    shapes = np.where(known, lengths - np.nansum(lengths, 0) / known.sum(0).clip(1), 0.0)
    picks = kmeans_plusplus(shapes, most, random_state=0, n_local_trials=1)[1]
    chosen = np.isin(np.arange(len(seen)), usable[picks])
    wanted = seen.sum(0).clip(max=4)
    while (lacking := seen[chosen].sum(0) < wanted).any():
        chosen[(seen[:, lacking].sum(1) * ~chosen).argmax()] = True
    return np.flatnonzero(chosen)
