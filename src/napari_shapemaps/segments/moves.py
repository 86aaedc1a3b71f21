"""Changes to a partition that may shorten its description. Each proposes labels."""

from collections.abc import Iterator

import numpy as np

from napari_shapemaps.motion import SubModel, principal_scores
from napari_shapemaps.segments.partitions import Describer, Partition, compact

TRIES = 2
"""How many of the most promising merges or splits are followed up."""
BUNDLES = 6
"""How many bundles of neighbours are tried as the start of a new segment."""


class Moves:
    """`coords` are the fitted landmarks' places in the shape map."""

    def __init__(self, describer: Describer, coords: np.ndarray) -> None:
        self.describer, self.coords = describer, coords
        self._splits: dict[SubModel, tuple[float, np.ndarray]] = {}

    def merges(self, partition: Partition) -> list[tuple[float, int, int]]:
        """(nats saved, label, label) for segments that code each other well, best first."""
        describer, models = self.describer, partition.models
        codes = describer.codes(partition)[1:]
        swaps = np.array([codes[:, model.members].sum(1) for model in models])
        np.fill_diagonal(swaps, np.inf)
        partners = swaps.argsort(1)[:, : min(TRIES, len(models) - 1)].tolist()
        found = []
        for a, b in {(min(a, b), max(a, b)) for a, row in enumerate(partners) for b in row}:
            both = describer.model(np.sort(np.concatenate([models[a].members, models[b].members])))
            found.append((describer.saving(models[a], models[b], both), a + 1, b + 1))
        return sorted(found, reverse=True)

    def fewer(self, partition: Partition) -> Iterator[np.ndarray]:
        """Merge two segments, or share one out among the others and the outliers."""
        labels = partition.labels
        for _, kept, merged in self.merges(partition)[:TRIES]:
            yield compact(np.where(labels == merged, kept, labels))
        costs, own = self.describer.costs(partition), (labels, np.arange(len(labels)))
        before = costs[own]
        costs[own] = np.inf
        losses = np.bincount(labels, costs.min(0) - before)[1:]
        weakest = (losses - [m.price / 2 for m in partition.models]).argmin() + 1
        yield compact(np.where(labels == weakest, costs.argmin(0), labels))

    def more(self, partition: Partition) -> Iterator[np.ndarray]:
        """Split a segment, or found one among the outliers."""
        smallest = self.describer.smallest
        splits = [self.split(m) for m in partition.models if len(m.members) >= 2 * smallest]
        founders = [leaving for _, leaving in sorted(splits, key=lambda split: split[0])[:TRIES]]
        outliers = np.flatnonzero(partition.labels == 0)
        if len(outliers) >= smallest:
            founders.append(self._best_bundle(outliers, self.describer.alone, loose=True))
        for members in founders:
            labels = partition.labels.copy()
            labels[members] = partition.count + 1
            yield labels

    def split(self, model: SubModel) -> tuple[float, np.ndarray]:
        """The nats that the best cut in two adds, and the smaller half.

        Cuts are tried in the map, by how the members depart from their plainest motion, and
        around the members that the segment serves worst.
        """
        if model not in self._splits:
            coder, members = self.describer.coder, model.members
            plain = coder.fit(members, coder.family.subset_rungs)
            residuals = plain.place(coder.tracks.take(members))[1].reshape(-1, len(members))
            views = (self.coords[members].T, residuals * np.sqrt(plain.weights))
            sides = [_halves(view) for view in views]
            if len(members) >= 2 * self.describer.smallest:
                bundle = self._best_bundle(members, self.describer.code(model), loose=False)
                sides.append(np.isin(members, bundle))
            cuts = [self._refined_cut(model, side) for side in sides]
            self._splits[model] = min(cuts, key=lambda cut: cut[0])
        return self._splits[model]

    def _refined_cut(self, model: SubModel, side: np.ndarray) -> tuple[float, np.ndarray]:
        describer, members = self.describer, model.members
        for _ in range(3):
            halves = describer.model(members[side]), describer.model(members[~side])
            side = (describer.code(halves[0]) < describer.code(halves[1]))[members]
            if min(side.sum(), (~side).sum()) < describer.smallest:
                break
        return describer.saving(*halves, model), min((half.members for half in halves), key=len)

    def _best_bundle(self, among: np.ndarray, current: np.ndarray, loose: bool) -> np.ndarray:
        """The few neighbours that a motion of their own would save most on.

        Among `loose` landmarks it tries the tightest bundles, in a segment the worst served.
        """
        describer = self.describer
        group = describer.tracks.take(among)
        size = max(min(describer.subset_size, len(among) // 2), describer.smallest)
        bundles = group.nearest(group, size)
        unpromising = group.points[..., bundles].var(-1).sum((0, 1)) if loose else -current[among]
        tried = bundles[unpromising.argsort(kind="stable")[:BUNDLES]]
        models = [describer.model(np.sort(among[bundle])) for bundle in tried]
        return min(models, key=lambda model: model.nats - current[model.members].sum()).members


def _halves(columns: np.ndarray) -> np.ndarray:
    """Cut across the first principal axis, where that leaves the least variance (Otsu's rule)."""
    count = columns.shape[1]
    scores = principal_scores(columns - columns.mean(1, keepdims=True), np.ones(count))
    order, below = scores.argsort(kind="stable"), np.arange(1, count)
    between = scores[order].cumsum()[:-1] ** 2 / below / below[::-1]
    return order.argsort() > between.argmax()
