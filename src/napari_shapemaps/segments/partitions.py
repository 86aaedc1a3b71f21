"""Partitions of the landmarks into segments, and the length of their descriptions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from napari_shapemaps.motion import (
    AlignedTracks,
    GroupMotion,
    Module,
    ModuleFitter,
    MotionFitter,
    Sites,
)

Part = GroupMotion | Module
"""A segment's description: by one motion, or by its covariance."""


@dataclass(frozen=True, eq=False)
class Partition:
    """A label for each fitted landmark, with each segment's motion and region."""

    labels: np.ndarray
    """From 1, with none unused; 0 is an outlier."""
    motions: list[Part]
    regions: np.ndarray
    """(label, feature); see `Sites.regions`."""
    nats: float

    @property
    def count(self) -> int:
        return len(self.motions)

    @property
    def price(self) -> float:
        """The nats that state a typical segment's motion."""
        return float(np.median([motion.price for motion in self.motions]))


@dataclass(frozen=True)
class Findings:
    """The partition to report, and those that it is judged beside."""

    chosen: Partition
    natural: Partition
    """What would be reported without a count."""
    shortest: Partition
    """The natural one, unless the preset has its own way to cluster."""
    best: dict[int, Partition]
    rivals: list[Partition]


class PartitionCoder:
    """Gives partitions of the fitted landmarks their lengths. It fits each group only once.

    `links` (landmark, subset) are the map's close links. A segment needs `smallest` landmarks.
    `code_alone` gives the nats of tracks that are outliers.
    """

    def __init__(
        self,
        fitter: MotionFitter | ModuleFitter,
        code_alone: Callable[[AlignedTracks], np.ndarray],
        links: np.ndarray,
        smallest: int,
    ) -> None:
        self.fitter, self._code_alone, self.tracks = fitter, code_alone, fitter.tracks
        self.links, self.smallest = links, smallest
        self.everyone = np.arange(len(self.tracks))
        self.alone = code_alone(self.tracks)
        self._sites = Sites(self.tracks.positions)
        self._surcharge = fitter.family.surcharge
        self._border_nats = fitter.persistence * self._surcharge * np.median(self.tracks.counts)
        self._ties, self._steps = links.sum(1), links / np.sqrt(links.sum(0) + 1e-12)
        self._lengths: dict[Part, float] = {}
        self._motions: dict[bytes, Part] = {}
        self._codes: dict[Part, np.ndarray] = {}

    def motion(self, members: np.ndarray) -> Part:
        """`members` ascend."""
        key = members.tobytes()
        if key not in self._motions:
            self._motions[key] = self.fitter.fit(members)
        return self._motions[key]

    def partition(self, labels: np.ndarray) -> Partition:
        """The length is that of the labels, the segments' motions and all tracks."""
        memberships = labels == np.arange(labels.max() + 1)[:, None]
        motions = [self.motion(np.flatnonzero(row)) for row in memberships[1:]]
        weights = memberships.astype(float)
        weights[0] = (weights[0].sum() + 1) / len(labels)  # an outlier can lie anywhere
        regions = self._sites.regions(weights)
        priors = self._label_nats(regions, self._sites.features)
        nats = priors[labels, self.everyone].sum() + size_nats(motions)
        nats += self.alone[memberships[0]].sum() + sum(map(self._nats, motions))
        nats -= _leeway(priors + np.array([self.alone, *map(self.code, motions)]))
        return Partition(labels, motions, regions, nats)

    def bits(self, partition: Partition) -> float:
        """The length with positions quantised to the noise level, which frees it of units."""
        return (partition.nats - self.tracks.counts.sum() * log(self.fitter.noise)) / log(2)

    def nats(self, *motions: Part) -> float:
        """The length of some segments by themselves, without what tells them from the others."""
        nats = sum(map(self._nats, motions))
        if len(motions) == 1:
            return nats
        members = np.concatenate([motion.members for motion in motions])
        inside = np.eye(len(motions)).repeat([len(motion.members) for motion in motions], 1)
        regions = self._sites.regions(inside, members)
        priors = self._label_nats(regions, self._sites.features[members])
        codes = np.array([self.code(motion)[members] for motion in motions])
        return nats + float(np.vdot(priors, inside)) - _leeway(priors + codes)

    def codes(self, partition: Partition, others: AlignedTracks | None = None) -> np.ndarray:
        """(label, landmark): the nats of each fitted track, or of `others`, under each label."""
        if others is None:
            return np.array([self.alone, *map(self.code, partition.motions)])
        alone = self._code_alone(others)
        return np.array([alone, *(motion.code(others) for motion in partition.motions)])

    def label_costs(self, partition: Partition, others: AlignedTracks | None = None) -> np.ndarray:
        """(label, landmark): the nats of each label, given where the landmark lies."""
        sites = self._sites if others is None else Sites(others.positions)
        return self._label_nats(partition.regions, sites.features)

    def costs(self, partition: Partition) -> np.ndarray:
        """(label, landmark): the nats that each fitted landmark would take with each label."""
        costs = self.codes(partition) + self.label_costs(partition)
        if self._border_nats:  # what `_nats` would gain in steps that leave, were the landmark in
            inside = partition.labels == np.arange(1, partition.count + 1)[:, None]
            returning = np.vecdot(self._steps, self._steps)
            staying = inside @ self._steps @ self._steps.T + (0.5 - inside) * returning
            costs[1:] += self._border_nats * (self._ties - 2 * staying)
        return costs

    def explained(self, partition: Partition) -> np.ndarray:
        """The landmarks that are no outliers by chance, as the luckiest of N² tries would be.

        A segment's first few members fix its motion, so it must save as much for each of those.
        """
        labels, luck = partition.labels, 2 * log(len(self.tracks))
        savings = self.alone - self.codes(partition)[labels, self.everyone]
        convincing = np.bincount(labels, savings) > luck * self.smallest
        return (savings > luck) | ((savings > 0) & convincing[labels])

    def code(self, motion: Part) -> np.ndarray:
        """(landmark,): the nats of each fitted track, had `motion` been fitted without it."""
        if motion not in self._codes:
            self._codes[motion] = motion.code(self.tracks, self.everyone)
        return self._codes[motion]

    def _label_nats(self, regions: np.ndarray, features: np.ndarray) -> np.ndarray:
        return self._surcharge * self._sites.label_nats(regions, features)

    def _nats(self, motion: Part) -> float:
        """A segment also pays for the steps of the map's Markov chain that leave it.

        A real border is a break in the motion, which few steps cross. Without this, a part would
        be cut up for the sake of errors that neighbours share.
        """
        if motion not in self._lengths:
            members, nats = motion.members, motion.nats
            # However cheap its motion, a segment was picked from some N^2d ways to bound a region.
            nats += max(
                self._surcharge * 2 * self.tracks.dims * log(len(self.tracks)) - motion.price, 0.0
            )
            if len(members) < self.smallest:
                nats = max(nats, self.alone[members].sum()) + motion.price
            if self._border_nats:
                leaving = self._ties[members].sum() - (self._steps[members].sum(0) ** 2).sum()
                nats += self._border_nats * leaving
            self._lengths[motion] = nats
        return self._lengths[motion]


def likest(partition: Partition, costs: np.ndarray) -> np.ndarray:
    """For each segment, the others in order of how well they code it, by index from 0."""
    swaps = np.array([costs[1:][:, motion.members].sum(1) for motion in partition.motions])
    np.fill_diagonal(swaps, np.inf)
    return swaps.argsort(1, kind="stable")[:, :-1]


def size_nats(parts: Sequence[Part]) -> float:
    """To state the parts' sizes. Like sizes, as of rings, take less, down to a tenth apart."""
    logs = [log(len(part.members)) for part in parts] or [0.0]
    variance = sum(each * each for each in logs) / len(logs) - (sum(logs) / len(logs)) ** 2
    return (len(logs) - 1) * log(min(variance, 1.0) + 0.1**2) / 2


def _leeway(costs: np.ndarray) -> float:
    """A landmark that would fit several segments need not say which, which saves these nats."""
    return float(np.log(np.exp(costs.min(0) - costs).sum(0)).sum())


def compact(labels: np.ndarray, smallest: int = 1) -> np.ndarray:
    """Close the gaps in the numbering. Segments below `smallest` become outliers."""
    kept = np.bincount(labels) >= smallest
    kept[0] = False
    return (kept.cumsum() * kept)[labels]
