"""The search for the shortest description with each number of segments."""

from copy import copy
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.special import softmax

from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.segments.contacts import cut_at_gaps
from napari_shapemaps.segments.groups import Groups
from napari_shapemaps.segments.moves import Moves
from napari_shapemaps.segments.partitions import Partition, compact
from napari_shapemaps.segments.trees import clusters_of

MAX_SEGMENTS = 200
FIRST_CUT = 24
"""Clusters to start from. It doubles until it is well above the number of segments found."""
DETOURS = ((0, 0), (0, 1), (1, -1), (0, -1), (-1, 1), (1, 1), (2, -1))
"""Ways to improve on k segments: start from the best k + a, and change their number by b."""
MOST_DETOURS = 60
RESOLVED = 0.75
"""If the data choose less than this share of the segments asked for, their motion is weak."""
ROUNDS = 4
"""Of moving landmarks and fitting again, after each change."""


class PartitionSearch:
    """Cuts the map into too many clusters, merges them, then splits and merges near the best."""

    def __init__(self, moves: Moves, groups: Groups, progress: Progress) -> None:
        self.coder, self.moves, self.groups = moves.coder, moves, groups
        self.best: dict[int, Partition] = {}
        """The best partition that was found with each number of segments."""
        self.settled: list[Partition] = []
        """Every partition at which the search came to rest."""
        self._kept = np.zeros(len(moves.coords), bool)
        """The landmarks that may no longer become outliers."""
        self._tried: set[tuple[Partition, int]] = set()
        start, most = FIRST_CUT, min(len(moves.coords) // self.coder.smallest, MAX_SEGMENTS)
        self._descend(self._clusters(min(start, most)), part(progress, 0.0, 0.6))
        while start < most and self.shortest.count > 0.6 * start:
            start *= 2
            self._descend(self._clusters(min(start, most)), part(progress, 0.6, 0.6))
        if not groups.grouped.any() and moves.is_tangled(self.shortest):
            start = min(self.shortest.count * 3 // 2, most)
            self._descend(self._cut_at_gaps(self.shortest, start, False), part(progress, 0.6, 0.6))
        self._improve(None, part(progress, 0.6, 0.8))
        self._coarsen(part(progress, 0.8, 0.9))
        self._improve(None, part(progress, 0.9, 1.0))

    @property
    def shortest(self) -> Partition:
        return min(self.best.values(), key=lambda partition: partition.nats)

    def continued_to(self, count: int, progress: Progress) -> Self:
        """A copy that has also done its best for `count`, so no answer depends on earlier ones."""
        search, natural = copy(self), self.shortest
        search.best, search.settled = dict(self.best), list(self.settled)
        search._tried = set(self._tried)
        if count < natural.count:
            search.groups = Groups(natural.labels)
            search._coarsen(silent)
        elif self.groups.grouped.any():
            search._keep_loose_parts(natural)
        search._settle(search._offer(search._with_count(count)).labels)
        by_shape = search._by_shape(natural, count)
        if by_shape:
            search._settle(by_shape.labels)
        search._improve(count, progress)
        if by_shape and natural.count < RESOLVED * count:
            search._prefer(by_shape, natural)
        return search

    def _clusters(self, count: int) -> np.ndarray:
        """Labels from 1: each group, and the other landmarks' share of `count` in the map."""
        labels, loose = self.groups.numbers.copy(), ~self.groups.grouped
        share = round(count * loose.mean())
        labels[loose] = labels.max() + 1
        if share > 1:
            labels[loose] += clusters_of(ward(self.moves.coords[loose]), share) - 1
        return labels

    def _with_count(self, count: int) -> Partition:
        """Some partition with exactly `count` segments. It halves groups only if it has to."""
        labels = self.groups.numbers
        if self.groups.grouped.sum() < count:
            labels = clusters_of(ward(self.moves.coords[:, :count]), count)
        partition = self.coder.partition(labels)
        while partition.count != count:
            move = self.moves.fewer if partition.count > count else self.moves.more
            partition = self.coder.partition(next(move(partition)))
        return partition

    def _keep_loose_parts(self, natural: Partition) -> None:
        """Extra segments part the groups before they cut up anything else, such as still bone."""
        numbers = self.groups.numbers
        loose = np.where(natural.labels > 0, natural.labels + numbers.max(), 0)
        self.groups = Groups(compact(np.where(numbers > 0, numbers, loose)))
        self.best = {count: best for count, best in self.best.items() if count <= natural.count}
        self.settled, self._tried = [], set()

    def _by_shape(self, natural: Partition, count: int) -> Partition | None:
        """More segments than the `natural` ones, with the new borders where landmarks part."""
        roomy = (natural.labels > 0).sum() >= (count + 1) * self.coder.smallest
        if count <= natural.count or self.groups.grouped.any() or not roomy:
            return None
        return self.coder.partition(self._cut_at_gaps(natural, count, True))

    def _cut_at_gaps(self, partition: Partition, count: int, keep_borders: bool) -> np.ndarray:
        """`count` segments by shape, and the outliers of `partition`."""
        inliers, labels = partition.labels > 0, partition.labels.copy()
        costs = self.coder.costs(partition)[1:, inliers]
        positions, count = self.coder.tracks.positions[inliers], min(count, inliers.sum())
        labels[inliers] = cut_at_gaps(positions, softmax(-costs * keep_borders, 0), count)
        return labels

    def _prefer(self, by_shape: Partition, natural: Partition) -> None:
        """Let shape decide, unless the motion pays for the extra segments elsewhere.

        Free to put a border anywhere, the search wins back much of its price from noise alone.
        """
        undersized, nats = self._rank(self.best[by_shape.count])
        price = np.median([motion.price for motion in by_shape.motions])
        if self._rank(by_shape) < (undersized, nats + price * (by_shape.count - natural.count)):
            self.best[by_shape.count] = by_shape
            self.settled = [rival for rival in self.settled if rival.count != by_shape.count]

    def _rank(self, partition: Partition) -> tuple[bool, float]:
        """A segment that is too small to test is a last resort."""
        smallest = min(len(motion.members) for motion in partition.motions)
        return smallest < self.coder.smallest, partition.nats

    def _offer(self, partition: Partition) -> Partition:
        known = self.best.get(partition.count)
        better = known is None or self._rank(partition) < self._rank(known)
        if better and partition.labels[self._kept].all():
            self.best[partition.count] = partition
        return partition

    def _settle(self, labels: np.ndarray, rounds: int = ROUNDS) -> Partition:
        """Move each landmark to the segment that codes it most cheaply, and fit again."""
        coder = self.coder
        partition = self._offer(coder.partition(self.groups.whole(labels)))
        for _ in range(rounds):
            costs = coder.costs(partition)
            costs[0, self._kept] = np.inf
            labels = compact(self.groups.cheapest(costs), coder.smallest)
            if not labels.any() or np.array_equal(labels, partition.labels):
                break
            partition = self._offer(coder.partition(labels))
        self.settled.append(partition)
        return partition

    def _descend(self, clusters: np.ndarray, progress: Progress) -> None:
        """Merge until the description has clearly begun to grow again."""
        partition = self._settle(clusters)
        while partition.count > max(self.shortest.count - 2, 1):
            progress(1 - partition.count / clusters.max(), "Merging clusters")
            labels, busy = partition.labels.copy(), set[int]()
            for saving, kept, merged in self.moves.merges(partition):
                # Merges that clearly pay need not wait for each other.
                if busy and saving < partition.motions[kept - 1].price / 3:
                    break
                if busy.isdisjoint((kept, merged)):
                    labels[labels == merged] = kept
                    busy.update((kept, merged))
            partition = self._settle(compact(labels), ROUNDS // 2)

    def _coarsen(self, progress: Progress) -> None:
        """Fewer segments than the data hold mean merged parts, not parts cast out as outliers."""
        finest = self.shortest
        self._kept = self.coder.explained(finest)
        self.best = {count: best for count, best in self.best.items() if count >= finest.count}
        for count in range(finest.count, 1, -1):
            progress(1 - count / finest.count, "Merging segments")
            self._offer(self.coder.partition(next(self.moves.fewer(self.best[count]))))

    def _improve(self, count: int | None, progress: Progress) -> None:
        """Take detours around `count`, or around the shortest description, while any is untried."""
        proposals = {-1: self.moves.fewer, 0: self.moves.recut, 1: self.moves.more}
        for step in range(MOST_DETOURS):
            progress(1 - 0.85**step, "Refining segments")
            centre = count or self.shortest.count
            untried = (
                (self.best[centre + offset], change)
                for offset, change in DETOURS
                if centre + offset in self.best and centre + offset + change > 0
            )
            detour = next((detour for detour in untried if detour not in self._tried), None)
            if detour is None:
                return
            self._tried.add(detour)
            for labels in proposals[detour[1]](detour[0]):
                if labels.any():
                    self._settle(labels)
