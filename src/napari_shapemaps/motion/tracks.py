"""Landmarks made ready for coding: aligned, free of units, and laid out for the inner loops."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtri

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.motion.families import Family
from napari_shapemaps.motion.preparation import aligned_coords, telling_examples
from napari_shapemaps.progress import Progress, map_in_threads

LEAST_NOISE = 1e-6
"""As a share of the size. Below it, rounding in the fits would pass for motion."""
CHUNK = 1024
"""Landmarks in a batch that fits a processor's cache."""


@dataclass(frozen=True, eq=False)
class AlignedTracks:
    """Each landmark's positions, in units of the whole configuration's size."""

    points: np.ndarray
    """(example, d, landmark). A gap holds the landmark's mean position."""
    seen: np.ndarray
    """(example, landmark), 1.0 or 0.0."""
    counts: np.ndarray
    """(landmark,): how many numbers each track holds beyond the landmark's position."""
    changes: int
    """In how many independent ways the examples differ."""
    unit: float
    """The length in the landmarks' own units that is 1 here."""
    white_noise: float = 0.0
    """Its level, if `denoised` found any."""

    @classmethod
    def of(cls, landmarks: LandmarkSequence, family: Family) -> Self:
        coords = landmarks.coords[telling_examples(landmarks.coords, family)]
        coords, dims = aligned_coords(coords, family), landmarks.n_dims
        seen = ~np.isnan(coords[..., :1])
        coords = np.where(seen, coords - coords[seen[..., 0]].mean(0), 0.0)
        unit = float(np.sqrt((coords**2).sum() / seen.sum() / dims)) or 1.0
        points = np.where(seen, coords, coords.sum(0) / seen.sum(0).clip(1)).mT / unit
        shown = seen[..., 0].astype(float)
        counts = (shown.sum(0) - 1).clip(0) * dims
        return cls(np.ascontiguousarray(points), shown, counts, len(points) - 1, unit)

    def __len__(self) -> int:
        return self.points.shape[2]

    @property
    def dims(self) -> int:
        return self.points.shape[1]

    @cached_property
    def positions(self) -> np.ndarray:
        """(landmark, d), on average."""
        return self.points.mean(0).T

    def take(self, landmarks: np.ndarray) -> Self:
        points, seen = self.points.take(landmarks, 2), self.seen.take(landmarks, 1)
        return replace(self, points=points, seen=seen, counts=self.counts[landmarks])

    def for_each(
        self,
        rows: Callable[[np.ndarray], np.ndarray],
        sample: np.ndarray,
        progress: Progress,
        step: str,
    ) -> np.ndarray:
        """A row for each landmark. `rows` gets `sample` itself, and then the others in batches."""
        chunks = [sample, *self._chunks_without(sample)]
        found = np.concatenate(map_in_threads(rows, chunks, progress, step))
        return found[np.concatenate(chunks).argsort()]

    def misfits(self, nats: np.ndarray, noise: float) -> np.ndarray:
        """By how much each track's `nats` exceed those of pure noise."""
        return nats - self.counts * (np.log(2 * np.pi * noise**2) + 1) / 2

    def denoised(self, noise: float) -> Self:
        """Without the time courses that hold nothing but white noise of about `noise`.

        Ten phases of a heartbeat mix three or four time courses, so a motion needs a third of the
        parameters and is fitted to a third of the noise. A track that would lose more than noise
        stays as it is.
        """
        basis, variance = self._time_courses(noise)
        rank = basis.shape[1] - 1
        if rank == self.changes:
            return self
        smooth = np.tensordot(basis @ basis.T, self.points, 1)
        for chunk in self._chunks_without(np.flatnonzero(self.seen.all(0))):
            shown = self.seen[:, chunk].T[..., None] * basis
            grams = shown.mT @ basis + 1e-12 * np.eye(rank + 1)
            known = self.points[..., chunk].transpose(2, 0, 1)
            fitted = basis @ np.linalg.solve(grams, shown.mT @ known)
            smooth[..., chunk] = fitted.transpose(1, 2, 0)
        losses = (((self.points - smooth) ** 2).sum(1) * self.seen).sum(0)
        dropped = (self.counts - rank * self.dims).clip(0)
        quiet = losses <= variance * chdtri(dropped.clip(1), 1e-6)
        points = np.where(quiet & (self.seen[:, None] > 0), smooth, self.points)
        counts = self.counts - quiet * dropped
        return replace(self, points=points, counts=counts, changes=rank, white_noise=variance**0.5)

    def nearest(self, others: Self, count: int) -> np.ndarray:
        """For each landmark, the `count` of `others` that stay nearest to it, nearest first."""
        # The mean is over the examples that show both; a gap's guess counts only without any.
        mine, theirs = self.seen + 1e-3, others.seen + 1e-3
        left, right = self.points * mine[:, None], others.points * theirs[:, None]
        left = np.vstack([*(-2 * left), (left * self.points).sum(1), mine])
        right = np.vstack([*right, theirs, (right * others.points).sum(1)])
        return smallest_in_rows((left.T @ right) / (mine.T @ theirs), count)

    def _chunks_without(self, sample: np.ndarray) -> list[np.ndarray]:
        others = np.setdiff1d(np.arange(len(self)), sample)
        return [others[start : start + CHUNK] for start in range(0, len(others), CHUNK)]

    def _time_courses(self, noise: float) -> tuple[np.ndarray, float]:
        """An orthonormal basis of standing still and of those above noise; the noise's variance.

        White noise spreads its variance over the time courses between known edges (Marchenko and
        Pastur). The weakest marks the lower edge, and what passes the upper edge is motion.
        """
        examples = len(self.points)
        basis = np.linalg.qr(np.c_[np.ones(examples), np.eye(examples)[:, 1:]])[0]
        whole = np.tensordot(basis[:, 1:].T, self.points[..., self.seen.all(0)], 1)
        if whole[0].size < 8 * examples:
            return basis, 0.0
        for _ in range(2):  # the second time without mistracked landmarks, which are far noisier
            columns = whole.reshape(examples - 1, -1)
            variances, courses = np.linalg.eigh(columns @ columns.T / columns.shape[1])
            weak = (np.tensordot(courses[:, : examples // 2].T, whole, 1) ** 2).sum((0, 1))
            whole = whole[..., weak <= 5 * np.median(weak)]
        spread = np.sqrt(examples / columns.shape[1])
        variance = max(variances[0] / (1 - spread) ** 2, LEAST_NOISE**2)
        if variance > (2 * noise) ** 2:
            return basis, 0.0
        rank = max((variances > variance * (1 + spread) ** 2).sum(), 1)
        white = variances[:-rank].mean() if rank < len(variances) else 0.0
        basis = np.c_[basis[:, 0], basis[:, 1:] @ courses[:, -rank:]]
        return basis, max(white, LEAST_NOISE**2)


def smallest_in_rows(table: np.ndarray, count: int) -> np.ndarray:
    """Find each row's smallest entries, without sorting the others.

    Parameters
    ----------
    table
        (row, column)
    count
        How many to find, at most.

    Returns
    -------
    numpy.ndarray
        (row, count): their columns, smallest first.
    """
    some = np.argpartition(table, min(count, table.shape[1]) - 1)[:, :count]
    return np.take_along_axis(some, np.take_along_axis(table, some, 1).argsort(kind="stable"), 1)
