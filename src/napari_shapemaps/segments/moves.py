"""Changes to a partition that may shorten its description. Each proposes labels."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from napari_shapemaps.motion import GroupMotion
from napari_shapemaps.segments.cuts import best_halves, likely_cuts
from napari_shapemaps.segments.partitions import Partition, PartitionCoder, compact

TRIES = 2
"""How many of the most promising changes of each kind are followed up."""
DOUBT = 0.1
"""A border is drawn anew if this many landmarks are expected to lie on its wrong side."""

Halves = tuple[GroupMotion, GroupMotion]


class Moves:
    """`coords` are the fitted landmarks' places in the shape map."""

    def __init__(self, coder: PartitionCoder, coords: np.ndarray) -> None:
        self.coder, self.coords = coder, coords
        self._halves: dict[bytes, Halves] = {}

    def merges(self, partition: Partition) -> list[tuple[float, int, int]]:
        """(nats saved, label, label) for segments that code each other well, best first."""
        coder, motions = self.coder, partition.motions
        partners = coder.likest(partition)[:, :TRIES].tolist()
        found = []
        for a, b in {(min(a, b), max(a, b)) for a, row in enumerate(partners) for b in row}:
            both = coder.motion(np.union1d(motions[a].members, motions[b].members))
            found.append((coder.saving(motions[a], motions[b], both), a + 1, b + 1))
        return sorted(found, reverse=True)

    def halves(self, members: np.ndarray) -> Halves:
        """The best two halves, the smaller last."""
        key = members.tobytes()
        if key not in self._halves:
            first, second = best_halves(self.coder, members, self.coords[members])
            smaller = len(first.members) < len(second.members)
            self._halves[key] = (second, first) if smaller else (first, second)
        return self._halves[key]

    def fewer(self, partition: Partition) -> Iterator[np.ndarray]:
        """Merge two segments, share one out, or cut the smallest and its neighbours afresh."""
        labels, motions = partition.labels, partition.motions
        for _, kept, merged in self.merges(partition)[:TRIES]:
            yield compact(np.where(labels == merged, kept, labels))
        costs, own = self.coder.costs(partition), (labels, self.coder.everyone)
        before = costs[own]
        costs[own] = np.inf
        losses = np.bincount(labels, costs.min(0) - before)[1:]
        weakest = (losses - [motion.price / 2 for motion in motions]).argmin() + 1
        yield compact(np.where(labels == weakest, costs.argmin(0), labels))
        sizes = np.bincount(labels)[1:]
        if partition.count > 2 and sizes.min() < np.median(sizes) * 2 / 3:
            around = np.r_[sizes.argmin(), self.coder.likest(partition)[sizes.argmin(), :3]]
            count = np.clip(round(sizes[around].sum() / np.median(sizes)), 1, len(around) - 1)
            yield from self._afresh(partition, around, count)

    def more(self, partition: Partition) -> Iterator[np.ndarray]:
        """Halve a segment, found a new one, slice the largest, or add one to a tangle."""
        coder = self.coder
        large = [m for m in partition.motions if len(m.members) >= 2 * coder.smallest]
        large = large or [m for m in partition.motions if len(m.members) >= 2]
        large.sort(key=lambda motion: coder.saving(*self.halves(motion.members), motion))
        for motion in large[:TRIES]:
            yield _founded(partition, self.halves(motion.members)[1].members)
        yield from self._newcomers(partition)
        # A chain of like parts can pass for one that bends, which halving would not put right.
        sizes = np.bincount(partition.labels)[1:]
        if (links := round(sizes.max() / np.median(sizes))) > 2:
            yield from self._afresh(partition, np.r_[sizes.argmax()], min(links, 8))
        yield from self._untangled(partition, 1)

    def recut(self, partition: Partition) -> Iterator[np.ndarray]:
        """Draw doubtful borders anew."""
        coder, motions = self.coder, partition.motions
        changes = [*self._shifts(partition)]
        for a, b in np.argwhere(np.triu(self._doubts(partition)) > DOUBT).tolist():
            changes.append((a, b, self.halves(np.union1d(motions[a].members, motions[b].members))))
        losses = [
            coder.nats_apart(*halves) - coder.nats_apart(motions[a], motions[b])
            for a, b, halves in changes
        ]
        labels, busy = partition.labels.copy(), set[int]()
        for index in np.argsort(losses, kind="stable"):
            a, b, halves = changes[index]
            if losses[index] < 0 and busy.isdisjoint((a, b)):
                labels[halves[0].members], labels[halves[1].members] = a + 1, b + 1
                busy.update((a, b))
        yield labels
        yield from self._untangled(partition, 0)

    def is_tangled(self, partition: Partition) -> bool:
        """Whether several landmarks are expected to be in the wrong segment."""
        return bool(self._doubts(partition).sum() >= self.coder.smallest)

    def _shifts(self, partition: Partition) -> Iterator[tuple[int, int, Halves]]:
        """Each landmark in its second-best segment, if that is so small that it would change.

        A small segment's fit bends towards any newcomer, so the landmark must also suit it better
        than its old segment when both are fitted without it.
        """
        coder, labels = self.coder, partition.labels
        costs, sizes = coder.costs(partition), np.bincount(labels)
        costs[0] = costs[labels, coder.everyone] = np.inf
        others = costs.argmin(0)
        spare = (labels > 0) & (others > 0) & (sizes[labels] > coder.smallest)
        for landmark in np.flatnonzero(spare & (sizes[others] < 2 * coder.smallest)):
            a, b = labels[landmark] - 1, others[landmark] - 1
            left, joined = (np.setxor1d(partition.motions[i].members, landmark) for i in (a, b))
            if len(left) < 2 * coder.smallest:
                old, new = coder.motion(left), coder.motion(joined)
                if coder.code(new)[landmark] < coder.code(old)[landmark]:
                    yield a, b, (old, new)

    def _doubts(self, partition: Partition) -> np.ndarray:
        """(segment, segment): how many landmarks are expected on the wrong side of each border."""
        chances = softmax(-self.coder.costs(partition)[1:], 0) * (partition.labels > 0)
        return chances @ chances.T * (1 - np.eye(partition.count))

    def _untangled(self, partition: Partition, extra: int) -> Iterator[np.ndarray]:
        """Where three parts overlap, no change to one border at a time untangles them."""
        doubts = self._doubts(partition)
        worst = doubts.sum(1).argmax()
        if doubts[worst].sum() >= 1:
            neighbours = (-doubts[worst]).argsort(kind="stable")[:2]
            tangle = np.r_[worst, neighbours[doubts[worst, neighbours] > DOUBT]]
            yield from self._afresh(partition, tangle, len(tangle) + extra)

    def _afresh(self, partition: Partition, segments: np.ndarray, count: int) -> list[np.ndarray]:
        """With `segments`, by index from 0, joined and cut into `count` new ones."""
        members = np.flatnonzero(np.isin(partition.labels, segments + 1))
        if count == 1:
            return [_founded(partition, members)]
        cuts = likely_cuts(self.coder, members, self.coords[members], count)
        return [_founded(partition, members, cut) for cut in cuts[:TRIES]]

    def _newcomers(self, partition: Partition) -> Iterator[np.ndarray]:
        """New segments from the map's worst-served subsets, or from outliers that move alike."""
        coder, tries = self.coder, 3 * TRIES
        if len(coder.everyone) < 2 * coder.smallest:
            return
        current = coder.codes(partition)[partition.labels, coder.everyone]
        misfits = coder.tracks.misfits(current, coder.fitter.noise)
        needs = misfits @ coder.links / (coder.links.sum(0) + 0.1)
        bundles = [
            (-links).argsort(kind="stable")[: max((links > links.max() / 3).sum(), coder.smallest)]
            for links in coder.links.T[(-needs).argsort(kind="stable")[:tries]]
        ]
        outliers = np.flatnonzero(partition.labels == 0)
        if len(outliers) >= coder.smallest:
            loose = coder.tracks.take(outliers)
            near = loose.nearest(loose, coder.smallest)
            points = loose.points[..., near]
            unlike = (points - points.mean(0)).var(-1).sum((0, 1))
            bundles += list(outliers[near[unlike.argsort(kind="stable")[:tries]]])
        motions = (coder.motion(np.sort(bundle)) for bundle in bundles)
        losses = {motion: motion.nats - current[motion.members].sum() for motion in motions}
        for motion in sorted(losses, key=losses.__getitem__)[:TRIES]:
            if losses[motion] < motion.price:
                yield _founded(partition, motion.members)


def _founded(partition: Partition, members: np.ndarray, parts: np.ndarray | int = 0) -> np.ndarray:
    """The labels with `members` in a new segment, or in one for each of `parts`."""
    labels = partition.labels.copy()
    labels[members] = partition.count + 1 + parts
    return compact(labels)
