"""The search for the shortest description with each number of segments."""

from collections.abc import Iterable
from copy import copy
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import ward

from napari_shapemaps.progress import Progress, part
from napari_shapemaps.segments.moves import Moves
from napari_shapemaps.segments.partitions import Describer, Partition, compact

FIRST_CUT = 24
"""Clusters to start from. It doubles until well above the number of segments found."""
MAX_SEGMENTS = 200
DETOURS = ((0, 0), (0, 1), (1, -1), (0, -1), (-1, 1), (1, 1), (2, -1))
"""Ways to improve on k segments: start from the best k + a, and change their number by b."""


class Search:
    """Cuts the map into too many clusters, merges them, then splits and merges near the best."""

    def __init__(self, describer: Describer, coords: np.ndarray, progress: Progress) -> None:
        self.describer, self.moves = describer, Moves(describer, coords)
        describer.vouched[:] = False  # a cancelled search may have got that far
        self.best: dict[int, Partition] = {}
        self._tried: set[tuple[Partition, int]] = set()
        tree, most = ward(coords), np.clip(len(coords) // describer.subset_size, 1, MAX_SEGMENTS)
        start = min(FIRST_CUT, most)
        self._descend(_cut(tree, start), part(progress, 0.0, 0.6))
        while start < most and self.shortest.count > 0.6 * start:
            start = min(2 * start, most)
            self._descend(_cut(tree, start), part(progress, 0.6, 0.6))
        self._improve(None, part(progress, 0.6, 0.8))
        self._coarsen(part(progress, 0.8, 0.9))
        self._improve(None, part(progress, 0.9, 1.0))

    @property
    def shortest(self) -> Partition:
        return min(self.best.values(), key=lambda partition: partition.nats)

    def continued_to(self, count: int, progress: Progress) -> Self:
        """A copy that has also done its best for `count`, so no answer depends on earlier ones."""
        search = copy(self)
        search.best, search._tried = dict(self.best), set(self._tried)
        clusters = _cut(ward(self.moves.coords[:, :count]), count)
        search._settled(clusters)
        search._improve(count, progress)
        return search

    def _offer(self, partition: Partition) -> Partition:
        known = self.best.get(partition.count)
        shorter = known is None or partition.nats < known.nats - 1e-6
        if shorter and partition.labels[self.describer.vouched].all():
            self.best[partition.count] = partition
        return partition

    def _settled(self, labels: np.ndarray, rounds: int = 4) -> Partition:
        """Move each landmark to the segment that codes it most cheaply, and fit again."""
        describer = self.describer
        partition = self._offer(describer.partition(labels))
        for _ in range(rounds):
            labels = compact(describer.costs(partition).argmin(0), describer.smallest)
            if not labels.any() or np.array_equal(labels, partition.labels):
                break
            partition = self._offer(describer.partition(labels))
        return partition

    def _descend(self, clusters: np.ndarray, progress: Progress) -> None:
        """Merge until the description has clearly begun to grow again."""
        partition = self._settled(clusters, 3)
        while partition.count > max(self.shortest.count - 2, 1):
            progress(1 - partition.count / clusters.max(), "Merging clusters")
            labels, busy = partition.labels.copy(), set[int]()
            for saving, kept, merged in self.moves.merges(partition):
                # Merges that clearly pay need not wait for each other.
                if busy and saving < 0.3 * partition.models[kept - 1].price:
                    break
                if busy.isdisjoint((kept, merged)):
                    labels[labels == merged] = kept
                    busy.update((kept, merged))
            partition = self._settled(compact(labels), 2)

    def _coarsen(self, progress: Progress) -> None:
        """Fewer segments than the data hold mean merged parts, not parts cast out as outliers."""
        finest = self.shortest
        self.describer.vouch_for(finest)
        self.best = {count: best for count, best in self.best.items() if count >= finest.count}
        for count in range(finest.count, 1, -1):
            progress(1 - count / finest.count, "Merging segments")
            self._offer(self.describer.partition(next(self.moves.fewer(self.best[count]))))

    def _improve(self, count: int | None, progress: Progress, most_steps: int = 60) -> None:
        """Take detours around `count`, or around the shortest description, while any is untried."""
        for step in range(most_steps):
            progress(1 - 0.85**step, "Refining segments")
            centre = count or self.shortest.count
            untried = (
                (self.best[centre + offset], change)
                for offset, change in DETOURS
                if centre + offset in self.best and centre + offset + change > 0
            )
            move = next((move for move in untried if move not in self._tried), None)
            if move is None:
                return
            self._tried.add(move)
            for labels in self._proposals(*move):
                if labels.any():
                    self._settled(labels)

    def _proposals(self, partition: Partition, change: int) -> Iterable[np.ndarray]:
        if change == 0:
            return [partition.labels]
        return self.moves.more(partition) if change > 0 else self.moves.fewer(partition)


def _cut(tree: np.ndarray, count: int) -> np.ndarray:
    """Exactly `count` clusters of a linkage, labelled from 1, even where heights tie."""
    leaves = len(tree) + 1
    roots = list(range(2 * leaves - 1))
    for node, (left, right) in reversed(list(enumerate(tree[: leaves - count, :2].tolist()))):
        roots[int(left)] = roots[int(right)] = roots[leaves + node]
    return np.unique(roots[:leaves], return_inverse=True)[1] + 1
