"""Changes to a partition that may shorten its description."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from napari_shapemaps.motion import principal_scores, sliced
from napari_shapemaps.segments.groups import Groups
from napari_shapemaps.segments.partitions import (
    Part,
    Partition,
    PartitionCoder,
    compact,
    likest,
    size_nats,
)

DOUBT = 0.1
"""A border is drawn anew if this many landmarks are expected to lie on its wrong side."""
BUNDLES = 6
"""How many bundles of ill-served landmarks are tried as a new segment."""

Segments = tuple[Part, ...]
Recut = tuple[Sequence[int], int]
"""Segments to join, by index from 0, and into how many to cut them."""


@dataclass(frozen=True)
class Move:
    """The `old` segments give way to the `new`."""

    old: Segments
    new: Segments
    nats: float
    """About how much longer the description gets."""

    @property
    def step(self) -> int:
        """The change in the number of segments."""
        return len(self.new) - len(self.old)


class Moves:
    """`coords` are the fitted landmarks' places in the shape map. No move parts `groups`."""

    def __init__(self, coder: PartitionCoder, coords: np.ndarray, groups: Groups) -> None:
        self.coder, self.coords, self.groups = coder, coords, groups
        self._recuts: dict[tuple[frozenset[Part], int], list[Move]] = {}

    def merges(self, partition: Partition) -> list[Move]:
        """Of each segment with the two that code it best, the most promising first."""
        return self._merges(partition, likest(partition, self.coder.costs(partition)))

    def every(self, partition: Partition) -> list[Move]:
        """All moves that are worth a look, the most promising first."""
        costs = self.coder.costs(partition)
        partners = likest(partition, costs)
        moves = [
            *self._merges(partition, partners),
            *self._recut(partition, self._splits(partition, costs)),
            *self._recut(partition, self._reunions(partition, partners)),
            *self._shifted(partition, costs),
            *self._bundled(partition, costs),
            *self._cast_out(partition),
        ]
        return sorted(_resized(partition, moves), key=lambda move: move.nats)

    def _merges(self, partition: Partition, partners: np.ndarray) -> list[Move]:
        pairs = (((a, b), 1) for a, row in enumerate(partners) for b in row[:2])
        return sorted(self._recut(partition, pairs), key=lambda move: move.nats)

    def _splits(self, partition: Partition, costs: np.ndarray) -> Iterator[Recut]:
        """Halve each segment, and draw each doubtful border anew or put a segment in its place."""
        chances = softmax(-costs[1:], 0) * (partition.labels > 0)
        doubts = chances @ chances.T * (1 - np.eye(partition.count))
        yield from (([segment], 2) for segment in range(partition.count))
        for segment, row in enumerate(doubts):
            others = [other for other in (-row).argsort(kind="stable")[:2] if row[other] > DOUBT]
            yield from (([segment, other], count) for other in others for count in (2, 3))

    def _reunions(self, partition: Partition, partners: np.ndarray) -> Iterator[Recut]:
        """Join several small segments. Only all the pieces of an oval ring show its bend."""
        sizes = np.bincount(partition.labels)[1:]
        for pieces in np.c_[np.arange(partition.count), partners]:
            fitting = (sizes[pieces].cumsum() < 1.5 * sizes.max()).sum()
            yield from ((pieces[:count], 1) for count in range(3, min(fitting, 6) + 1))

    def _recut(self, partition: Partition, recuts: Iterable[Recut]) -> list[Move]:
        moves = []
        for rows, count in recuts:
            old = tuple(partition.motions[row] for row in sorted(rows))
            if (key := (frozenset(old), count)) not in self._recuts:
                members = np.sort(np.concatenate([motion.members for motion in old]))
                before = self.coder.nats(*old)
                found = [
                    Move(old, new, self.coder.nats(*new) - before)
                    for new in self._parts(members, count)
                    if set(new) != set(old)
                ]
                self._recuts[key] = sorted(found, key=lambda move: move.nats)[:1]
            moves += self._recuts[key]
        return list(dict.fromkeys(moves))

    def _parts(self, members: np.ndarray, count: int) -> Iterator[Segments]:
        coder, groups = self.coder, Groups(self.groups.numbers[members])
        if count == 1:
            yield (coder.motion(members),)
        elif min(len(members) // coder.smallest, groups.pieces) >= count:
            for cut in _likely_cuts(coder, members, self.coords, count):
                if (cut := groups.whole(cut + 1)).max() == count:
                    yield tuple(coder.motion(members[cut == part + 1]) for part in range(count))

    def _cast_out(self, partition: Partition) -> Iterator[Move]:
        """A segment whose landmarks code more cheaply alone becomes outliers. The largest stays."""
        for motion in sorted(partition.motions, key=lambda motion: len(motion.members))[:-1]:
            if (loss := self.coder.alone[motion.members].sum() - self.coder.nats(motion)) < 0:
                yield Move((motion,), (), loss)

    def _shifted(self, partition: Partition, costs: np.ndarray) -> Iterator[Move]:
        """A landmark joins its second-best segment, where both are so small that it changes them.

        A small segment's fit bends towards any newcomer, so the landmark must also suit it better
        than its old segment when both are fitted without it.
        """
        coder, labels = self.coder, partition.labels
        costs, sizes = costs.copy(), np.bincount(labels)
        costs[0] = costs[labels, coder.everyone] = np.inf
        others = costs.argmin(0)
        spare = (labels > 0) & (others > 0) & (sizes[labels] > coder.smallest)
        small = np.maximum(sizes[labels] - 1, sizes[others]) < 2 * coder.smallest
        for landmark in np.flatnonzero(spare & small & ~self.groups.grouped):
            old = partition.motions[labels[landmark] - 1], partition.motions[others[landmark] - 1]
            left, joined = (coder.motion(np.setxor1d(motion.members, landmark)) for motion in old)
            if coder.code(joined)[landmark] < coder.code(left)[landmark]:
                yield Move(old, (left, joined), coder.nats(left, joined) - coder.nats(*old))

    def _bundled(self, partition: Partition, costs: np.ndarray) -> Iterator[Move]:
        """A bundle of ill-served landmarks founds a segment. One of outliers may also join one."""
        coder = self.coder
        if len(coder.everyone) < 2 * coder.smallest:
            return
        current = coder.codes(partition)[partition.labels, coder.everyone]
        outliers = list(_outlier_bundles(coder, np.flatnonzero(partition.labels == 0)))
        for bundle in (*_subset_bundles(coder, current), *outliers):
            motion = coder.motion(np.sort(bundle))
            if (loss := motion.nats - current[bundle].sum()) < motion.price:
                yield Move((), (motion,), loss)
        for bundle in outliers:  # such as another face of a body, which its motion did not foresee
            old = partition.motions[costs[1:][:, bundle].sum(1).argmin()]
            new = coder.motion(np.union1d(old.members, bundle))
            growth = coder.nats(new) - coder.nats(old)
            yield Move((old,), (new,), growth - current[bundle].sum())


def labels_after(partition: Partition, moves: Sequence[Move]) -> np.ndarray:
    """No two of the `moves` may change the same segment."""
    labels = partition.labels.copy()
    for motion in (motion for move in moves for motion in move.old):
        labels[motion.members] = 0
    for label, motion in enumerate((m for move in moves for m in move.new), partition.count + 1):
        labels[motion.members] = label
    return compact(labels)


def halves(coder: PartitionCoder, members: np.ndarray, coords: np.ndarray) -> Segments:
    """The two parts that describe `members` most briefly, the smaller last."""
    cuts = _likely_cuts(coder, members, coords, 2)
    found = [[coder.motion(members[cut == half]) for half in (0, 1)] for cut in cuts]
    best = min(found, key=lambda pair: coder.nats(*pair))
    return tuple(sorted(best, key=lambda motion: -len(motion.members)))


def _likely_cuts(
    coder: PartitionCoder, members: np.ndarray, coords: np.ndarray, count: int
) -> Iterator[np.ndarray]:
    """Labels from 0 that cut `members` into `count` parts: by their motion, and across the map."""
    across = principal_scores(coords[members])[0]
    if (cut := coder.fitter.cut(members, count, coder.smallest, across)) is not None:
        yield cut
    if count == 2:
        yield sliced(across, count)


def _subset_bundles(coder: PartitionCoder, current: np.ndarray) -> Iterator[np.ndarray]:
    """The landmarks of those subsets of the map whose `current` nats exceed noise the most."""
    misfits = coder.tracks.misfits(current, coder.fitter.noise)
    needs = misfits @ coder.links / (coder.links.sum(0) + 0.1)
    for links in coder.links.T[(-needs).argsort(kind="stable")[:BUNDLES]]:
        strong = (links > links.max() / 3).sum()
        yield (-links).argsort(kind="stable")[: max(strong, coder.smallest)]


def _outlier_bundles(coder: PartitionCoder, outliers: np.ndarray) -> Iterator[np.ndarray]:
    """The neighbours among `outliers` that move most alike."""
    if len(outliers) >= coder.smallest:
        loose = coder.tracks.take(outliers)
        near = loose.nearest(loose, coder.smallest)
        points = loose.points[..., near]
        unlike = (points - points.mean(0)).var(-1).sum((0, 1))
        yield from outliers[near[unlike.argsort(kind="stable")[:BUNDLES]]]


def _resized(partition: Partition, moves: list[Move]) -> Iterator[Move]:
    """With what each move does to the cost of stating all sizes."""
    before = size_nats(partition.motions)
    for move in moves:
        after = [motion for motion in partition.motions if motion not in move.old]
        yield Move(move.old, move.new, move.nats + size_nats([*after, *move.new]) - before)
