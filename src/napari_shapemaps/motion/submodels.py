"""Sub-models: the motion of one group of landmarks, and the code lengths that it gives."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.motion.codes import (
    INDEPENDENT_ERRORS,
    TAIL,
    error_nats,
    held_out_nats,
    reweigh,
)
from napari_shapemaps.motion.families import Family, Freedom
from napari_shapemaps.motion.least_squares import fit_projections, fit_rotations, place, standardise
from napari_shapemaps.motion.tracks import Tracks

LARGEST_MODE = 0.25
"""A mode above this share of the motion between parts is a sign of two parts taken for one."""
LEAST_LEVELS = 20.0
"""Keeps a parameter from coming cheap to a handful of landmarks."""
WILD = 10.0
"""Landmarks that stray this many times farther than most may not shake the whole."""
ALONE_TAIL = 1.0
"""The tail of an outlier's errors, which is heavier than any segment's."""


@dataclass(frozen=True, eq=False, slots=True)
class SubModel:
    """One motion, fitted to `members`."""

    members: np.ndarray
    motion: np.ndarray
    """(example, d + 1, coordinates + 1); see `least_squares`."""
    perspective: bool
    variance: float
    weights: np.ndarray
    """Each member's say in the fit: below 1 where it is noisier than the others."""
    leverages: np.ndarray
    """How the fit's uncertainty grows with the square of each coordinate."""
    parameters: int
    nats: float
    """The description length of the motion, and of the members' tracks given the motion."""

    @property
    def price(self) -> float:
        return price(self.parameters, len(self.members))

    def place(self, tracks: Tracks) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return place(tracks.points, tracks.seen, self.motion, self.variance, self.perspective)

    def code(self, tracks: Tracks, members: np.ndarray | None = None) -> np.ndarray:
        """The nats that each track takes, had the motion been fitted without it.

        `members` says where this model's members are among `tracks`, if they are.
        """
        weights = np.zeros(len(tracks))
        if members is not None:
            weights[members] = self.weights
        inner, _, squares, nats = self.place(tracks)
        return nats + held_out_nats(
            inner, squares, tracks.counts, self.leverages, weights, tracks.dims, self.variance
        )


@dataclass(frozen=True, eq=False)
class Whole:
    """All landmarks taken for one body: the yardstick of motion, and the code for outliers."""

    model: SubModel
    error: float
    """The typical error per coordinate that this leaves: the motion between parts, and noise."""

    @classmethod
    def of(cls, tracks: Tracks, family: Family) -> "Whole":
        # So much noise that no landmark stands out makes this a plain least-squares fit.
        coder = Coder(tracks, replace(family, ladder=(family.free,), subset_rungs=1), noise=1e6)
        tame = np.arange(len(tracks))
        for _ in range(4):
            model = coder.fit(tame)
            errors = np.sqrt(model.place(tracks)[2] / tracks.counts)
            tame = np.flatnonzero(errors <= WILD * np.median(errors))
        # Most landmarks may stand still. Unlike a wild one, a part that moves has like neighbours.
        near = KDTree(tracks.positions).query(tracks.positions, min(9, len(tracks)))[1]
        liveliest = np.quantile(np.median(errors[near.reshape(len(tracks), -1)], 1), 0.95)
        return cls(model, float(max(np.median(errors), liveliest / 2)))

    def code_alone(self, tracks: Tracks, noise: float) -> np.ndarray:
        """The nats that each track takes without the help of a segment."""
        variance = max(self.error, 3 * noise) ** 2
        return error_nats(self.model.place(tracks)[2], tracks.counts, variance, ALONE_TAIL)


@dataclass(frozen=True, eq=False)
class Coder:
    """Fits a family's motions to groups of `tracks`."""

    tracks: Tracks
    family: Family
    noise: float
    whole_error: float = 0.0

    def fit(self, members: np.ndarray, rungs: int | None = None) -> SubModel:
        """The motion with the shortest description, among the first `rungs` of the ladder."""
        first, *others = self.family.ladder[:rungs]
        climb = _Climb(self, members)
        best = climb.refine(first, passes=2)
        for freedom in others:
            if not climb.reach(freedom):
                break
            model = climb.refine(freedom, passes=2 if climb.perspective else 1)
            if model.nats < best.nats:
                best = model
            elif freedom >= Freedom.DEPTH:
                break
        return best

    @cached_property
    def loosest(self) -> float:
        """A group whose errors well exceed those of the whole is a heap of outliers."""
        return min(self.family.loosest * self.noise, max(1.5 * self.whole_error, 2 * self.noise))


class _Climb:
    """One group on its way up a ladder. Each rung's fit starts from the one below."""

    def __init__(self, coder: Coder, members: np.ndarray) -> None:
        self.coder, self.members = coder, members
        self.points = coder.tracks.points.take(members, 2)
        self.seen = coder.tracks.seen.take(members, 1)
        self.counts = coder.tracks.counts[members]
        self.examples, self.dims, self.count = self.points.shape
        clearest = self.seen.sum(1).argmax()
        self.inner = np.ones((self.dims + 1, self.count))
        self.inner[:-1] = self.points[clearest]
        self.weights = self.seen[clearest] + 1e-6
        self.variance, self.perspective, self.surcharge = coder.noise**2, False, 0.0

    @property
    def rank(self) -> int:
        return len(self.inner) - 1

    def reach(self, freedom: Freedom) -> bool:
        """Take on more freedom, unless the group is too small to put it to a real test."""
        if freedom >= Freedom.DEPTH:
            testable = (
                self.count >= 3 * (self.rank + 2) and self.rank + 1 < self.examples * self.dims
            )
            return testable and self._add_coordinate(freedom)
        self.perspective = freedom == Freedom.HOMOGRAPHY
        stretch = self.dims + 3 if self.coder.family.free == Freedom.AFFINE else self.dims**2 + 2
        fewest = {Freedom.SIMILARITY: self.dims + 1, Freedom.AFFINE: stretch}
        return self.count >= fewest.get(freedom, 8)

    def refine(self, freedom: Freedom, passes: int) -> SubModel:
        """Fit the motion to the coordinates and the coordinates to the motion, in turn."""
        coder, points, seen, weights = self.coder, self.points, self.seen, self.weights
        linear, modes = freedom >= Freedom.AFFINE, self.rank - self.dims
        parameters = self._parameters(freedom)
        for _ in range(passes):
            leverages = standardise(self.inner, weights, linear, self.variance)
            if linear:
                motion = fit_projections(points, seen, weights, self.inner, self.perspective)
            else:
                motion = fit_rotations(points, seen, weights, self.inner, freedom != Freedom.RIGID)
            self.inner, self.residuals, squares, nats = place(
                points, seen, motion, self.variance, self.perspective
            )
            self.variance = reweigh(
                squares, self.counts, modes, parameters, coder.noise, coder.loosest, weights
            )
        if modes:
            squares += self.variance * (self.inner[self.dims : -1] ** 2).sum(0)
        nats += error_nats(squares, self.counts, self.variance, TAIL)
        total = nats.sum() + price(parameters, self.count) + self.surcharge
        return SubModel(
            self.members,
            motion,
            self.perspective,
            self.variance,
            weights.copy(),
            leverages,
            parameters,
            total,
        )

    def _parameters(self, freedom: Freedom) -> int:
        changes, dims, rank = self.examples - 1, self.dims, self.rank
        if freedom < Freedom.AFFINE:
            return (dims * (dims + 1) // 2 + (freedom == Freedom.SIMILARITY)) * changes
        return (self.examples * dims - rank) * (rank + 1) + self.perspective * rank * changes

    def _add_coordinate(self, freedom: Freedom) -> bool:
        """Start a depth or a mode from the first principal component of the residuals."""
        residuals = self.residuals.reshape(-1, self.count)
        values = principal_scores(residuals, self.weights)
        if freedom == Freedom.MODE:
            coder, numbers = self.coder, (self.examples - 1) * self.dims
            energy = self.weights @ values**2
            mean = energy / self.weights.sum()
            futile = energy / self.variance / 2 < price(numbers, self.count)
            size = mean / numbers / ((LARGEST_MODE * coder.whole_error) ** 2 + 1e-30)
            if futile or size > 1:
                return False
            # The larger a mode, the likelier that it joins two parts, and the more it is charged.
            stated = self.count * log(1 + mean / self.variance) / 2
            doubt = size * max(numbers / INDEPENDENT_ERRORS, 1)
            self.surcharge += (coder.family.mode_surcharge + doubt) * stated
        self.inner = np.concatenate([self.inner[:-1], values[None], self.inner[-1:]])
        return True


def price(parameters: int, members: int) -> float:
    """Nats to state a motion: Rissanen's (log n) / 2 for each parameter, and more for small n."""
    return parameters / 2 * log(members + LEAST_LEVELS)


def principal_scores(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's score on their first principal axis, roughly, by power iteration."""
    direction = columns[:, (weights * np.einsum("ij,ij->j", columns, columns)).argmax()]
    for _ in range(4):
        direction = columns @ (weights * (direction @ columns))
        direction /= np.sqrt(direction @ direction) + 1e-150
    return direction @ columns
