"""A quick affine fit around each landmark, which tells its patches where to look next."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_shapemaps.ct.tracking.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.tracking.patches import Matches

POSE_PATCHES = 24
SLACKS = (0.6, 0.15)
"""Voxel widths of disagreement allowed in each round, narrowing until the majority stands alone."""
SLIGHT = 0.07
"""The strain, or turn in radians, below which patches are matched nearly as they were cut."""
PRIOR = np.diag(np.repeat([3.0, 0.1, 0.1, 0.1], 3) ** -2.0)
"""Precision of the change of shift and of the linear part, for what no patch can tell."""


@dataclass(frozen=True, eq=False)
class Poses:
    """An affine map around each landmark, in voxel widths."""

    shifts: np.ndarray
    jacobians: np.ndarray
    """(landmark, 3, 3): the linear part, rotation included."""

    @classmethod
    def at_rest(cls, count: int) -> Self:
        return cls(np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1)))

    def shifts_at(self, offsets: np.ndarray) -> np.ndarray:
        """The displacements at `offsets` (landmark, n, 3) from the landmarks."""
        return self.shifts[:, None] + offsets @ (self.jacobians - np.eye(3)).mT

    def of_patches(self, near: Neighbourhoods) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's shift and strain, as its nearest landmark expects them."""
        owners, offsets = near.owners
        own = Poses(self.shifts[owners], self.jacobians[owners])
        # A slight turn hardly changes a patch, and along a hoop it would only confirm itself.
        change = own.jacobians - np.eye(3)
        size = (change**2).sum((1, 2), keepdims=True)
        return own.shifts_at(offsets[:, None])[:, 0], own.jacobians - change / (
            1 + size / SLIGHT**2
        )

    def of_peers(self, peers: np.ndarray, places: np.ndarray) -> Self:
        """For each landmark, the median of what the landmarks `peers` expect at its place."""
        away = (places[:, None] - places[peers])[..., None]
        expected = self.shifts[peers] + ((self.jacobians[peers] - np.eye(3)) @ away)[..., 0]
        return type(self)(np.median(expected, axis=1), np.median(self.jacobians[peers], axis=1))

    def relaxed(self) -> Self:
        """Part of the way back to rigid, so that strain that no patch can see does not pile up."""
        left, _, right = np.linalg.svd(self.jacobians)
        return type(self)(self.shifts, 0.75 * self.jacobians + 0.25 * left @ right)

    def where(self, kept: np.ndarray, others: Self) -> Self:
        return type(self)(
            np.where(kept[:, None], self.shifts, others.shifts),
            np.where(kept[:, None, None], self.jacobians, others.jacobians),
        )


def refit_poses(
    poses: Poses, near: Neighbourhoods, directions: np.ndarray, matches: Matches
) -> Poses:
    """Refit `poses` to the patches, ignoring those that slipped or belong to something else."""
    near = near.nearest(POSE_PATCHES)
    count, axes = len(near.members), directions[near.members]
    moved = matches.shifts[near.members] - poses.shifts_at(near.offsets)
    # Starting from the majority brings back a landmark whose own search went astray.
    votes = (matches.likeness[near.members] ** 8 + 1e-9) * near.closeness(20)
    common = _weighted_median(moved, votes[..., None])
    seen = left = np.einsum("mkij,mkj->mki", axes, moved - common)

    terms = np.insert(near.offsets, 0, 1, axis=-1)
    design = (terms[:, :, None, :, None] * axes[:, :, :, None]).reshape(count, -1, 12)
    variances = _variances(near, matches)
    for slack in SLACKS:
        precision = 1 / (variances + slack**2)
        trust = (1 + (left**2 * precision).sum(-1, keepdims=True) / 6) ** -2
        weighted = design.mT * (trust * precision).reshape(count, 1, -1)
        change = np.linalg.solve(weighted @ design + PRIOR, weighted @ seen.reshape(count, -1, 1))
        left = seen - (design @ change).reshape(seen.shape)
    change = change.reshape(count, 4, 3)
    return Poses(poses.shifts + common[:, 0] + change[:, 0], poses.jacobians + change[:, 1:].mT)


def support(
    poses: Poses, near: Neighbourhoods, directions: np.ndarray, matches: Matches
) -> np.ndarray:
    """From 0 to 1, how well the image bears each pose out. 0 where the landmark itself is gone."""
    near = near.nearest(POSE_PATCHES)
    moved = matches.shifts[near.members] - poses.shifts_at(near.offsets)
    left = np.einsum("mkij,mkj->mki", directions[near.members], moved)
    agrees = (left**2 / (9 * _variances(near, matches) + 0.7**2)).sum(-1) < 1
    likeness, clear = matches.likeness[near.members] * agrees, matches.clear[near.members]
    # A faint patch that is not found is no evidence against the pose.
    weights = near.closeness(12) * (clear | (likeness > 0))
    share = (weights * likeness).sum(1) / (weights.sum(1) + 1e-12)
    beside = np.isfinite(near.distances) & (np.linalg.norm(near.offsets, axis=-1) < 10)
    there = matches.present[near.members[:, 0]] & agrees[:, 0]
    most_found = (near.closeness(12) * np.where(likeness > 0, 1, -2)).sum(1) > 0
    is_seen = np.where(clear[:, 0], there, ((likeness * beside).max(1) > 0.8) | there & most_found)
    return share * is_seen


def _variances(near: Neighbourhoods, matches: Matches) -> np.ndarray:
    """Of the patches about an affine map, which holds less well further out."""
    return matches.variances[near.members] + (0.2 * (near.distances[..., None] / 15) ** 2) ** 2


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # np.quantile takes weights too, but loops over the rows in Python.
    order = np.argsort(values, axis=1)
    below = np.take_along_axis(weights, order, 1).cumsum(1)
    middle = (below < below[:, -1:] / 2).sum(1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1)
