"""Landmarks that are known to belong together, such as those of one ring."""

import numpy as np

from napari_shapemaps.segments.numbering import overlaps
from napari_shapemaps.segments.partitions import compact


class Groups:
    """`numbers` gives each landmark's group, from 1, and 0 for none."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers, self.grouped = compact(numbers), numbers > 0

    @property
    def pieces(self) -> int:
        """The most parts that the landmarks can make."""
        return int(self.numbers.max() + (~self.grouped).sum())

    def whole(self, labels: np.ndarray) -> np.ndarray:
        """Each group with the label of most of its landmarks. Outliers stay outliers."""
        if not self.grouped.any():
            return labels
        votes = overlaps(self.numbers, labels)[:, 1:].argmax(1) + 1
        return compact(np.where(self.grouped & (labels > 0), votes[self.numbers], labels))

    def cheapest(self, costs: np.ndarray) -> np.ndarray:
        """The labels of least `costs` (label, landmark) that keep each group whole."""
        if not self.grouped.any():
            return costs.argmin(0)
        # An outlier costs the same wherever its group goes.
        sums = np.array([np.bincount(self.numbers, row) for row in np.minimum(costs[1:], costs[0])])
        labels = np.where(self.grouped, sums.argmin(0)[self.numbers] + 1, costs.argmin(0))
        return labels * (costs[labels, np.arange(len(labels))] <= costs[0])
