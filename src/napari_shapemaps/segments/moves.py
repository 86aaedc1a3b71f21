"""Changes to a partition that may shorten its description. Each proposes labels."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from napari_shapemaps.motion import GroupMotion
from napari_shapemaps.segments.cuts import best_cut
from napari_shapemaps.segments.partitions import Partition, PartitionCoder, compact

TRIES = 2
"""How many of the most promising merges or splits are followed up."""
DOUBT = 0.1
"""A border is drawn anew if this many landmarks are expected to lie on its wrong side."""


class Moves:
    """`coords` are the fitted landmarks' places in the shape map."""

    def __init__(self, coder: PartitionCoder, coords: np.ndarray) -> None:
        self.coder, self.coords = coder, coords
        self._cuts: dict[bytes, tuple[GroupMotion, GroupMotion]] = {}

    def merges(self, partition: Partition) -> list[tuple[float, int, int]]:
        """(nats saved, label, label) for segments that code each other well, best first."""
        coder, motions = self.coder, partition.motions
        partners = coder.likest(partition)[:, :TRIES].tolist()
        found = []
        for a, b in {(min(a, b), max(a, b)) for a, row in enumerate(partners) for b in row}:
            both = coder.motion(np.union1d(motions[a].members, motions[b].members))
            found.append((coder.saving(motions[a], motions[b], both), a + 1, b + 1))
        return sorted(found, reverse=True)

    def fewer(self, partition: Partition) -> Iterator[np.ndarray]:
        """Merge two segments, or share one out among the others and the outliers."""
        labels = partition.labels
        for _, kept, merged in self.merges(partition)[:TRIES]:
            yield compact(np.where(labels == merged, kept, labels))
        costs, own = self.coder.costs(partition), (labels, self.coder.everyone)
        before = costs[own]
        costs[own] = np.inf
        losses = np.bincount(labels, costs.min(0) - before)[1:]
        weakest = (losses - [motion.price / 2 for motion in partition.motions]).argmin() + 1
        yield compact(np.where(labels == weakest, costs.argmin(0), labels))

    def more(self, partition: Partition) -> Iterator[np.ndarray]:
        """Split a segment, or found one from the subset whose landmarks are served worst."""
        coder = self.coder
        large = [m for m in partition.motions if len(m.members) >= 2 * coder.smallest]
        large = large or [m for m in partition.motions if len(m.members) >= 2]
        large.sort(key=lambda motion: coder.saving(*self.cut(motion.members), motion))
        founders = [self.cut(motion.members)[1].members for motion in large[:TRIES]]
        for members in [*founders, *self._neglected(partition)]:
            labels = partition.labels.copy()
            labels[members] = partition.count + 1
            yield compact(labels)

    def recut(self, partition: Partition) -> Iterator[np.ndarray]:
        """Draw the borders anew that some landmarks could lie on either side of."""
        coder, motions = self.coder, partition.motions
        chances = softmax(-coder.costs(partition)[1:], 0) * (partition.labels > 0)
        found = []
        for a, b in np.argwhere(np.triu(chances @ chances.T, 1) > DOUBT).tolist():
            halves = self.cut(np.union1d(motions[a].members, motions[b].members))
            gain = coder.nats_apart(motions[a], motions[b]) - coder.nats_apart(*halves)
            found.append((gain, a, b, halves))
        labels, busy = partition.labels.copy(), set[int]()
        for gain, a, b, halves in sorted(found, key=lambda item: -item[0]):
            if gain > 0 and busy.isdisjoint((a, b)):
                labels[halves[0].members], labels[halves[1].members] = a + 1, b + 1
                busy.update((a, b))
        yield labels

    def cut(self, members: np.ndarray) -> tuple[GroupMotion, GroupMotion]:
        """The best two halves, the smaller last."""
        key = members.tobytes()
        if key not in self._cuts:
            first, second = best_cut(self.coder, members, self.coords[members])
            smaller = len(first.members) < len(second.members)
            self._cuts[key] = (second, first) if smaller else (first, second)
        return self._cuts[key]

    def _neglected(self, partition: Partition) -> list[np.ndarray]:
        """The landmarks of that subset of the map which would gain most as a segment, if any."""
        coder = self.coder
        if len(coder.everyone) < 2 * coder.smallest:
            return []
        current = coder.codes(partition)[partition.labels, coder.everyone]
        misfits = coder.tracks.misfits(current, coder.fitter.noise)
        needs = misfits @ coder.links / (coder.links.sum(0) + 0.1)
        tried = []
        for links in coder.links.T[(-needs).argsort(kind="stable")[: 3 * TRIES]]:
            size = max((links > links.max() / 3).sum(), coder.smallest)
            tried.append(coder.motion(np.sort((-links).argsort(kind="stable")[:size])))
        best = min(tried, key=lambda motion: motion.nats - current[motion.members].sum())
        return [best.members] if best.nats - best.price < current[best.members].sum() else []
