"""Landmarks that are known to belong together, such as those of one ring."""

from typing import Self

import numpy as np

from napari_shapemaps.segments.moves import Moves
from napari_shapemaps.segments.numbering import overlaps
from napari_shapemaps.segments.partitions import compact

LEAST_SHARE = 0.25
"""Less of a group than this that moves by itself is more likely mistracked than a part."""


class Groups:
    """`numbers` gives each landmark's group: from 1, with none unused, and 0 for none."""

    def __init__(self, numbers: np.ndarray) -> None:
        self.numbers, self.grouped = numbers, numbers > 0

    @classmethod
    def of(cls, numbers: np.ndarray, moves: Moves) -> Self:
        """With each group halved that two motions describe more briefly than one."""
        numbers, coder = compact(numbers), moves.coder
        for group in range(1, numbers.max() + 1):
            members = np.flatnonzero(numbers == group)
            if len(members) >= 2 * coder.smallest:
                larger, smaller = moves.halves(members)
                sizeable = len(smaller.members) >= LEAST_SHARE * len(members)
                if sizeable and coder.saving(larger, smaller, coder.motion(members)) < 0:
                    numbers[smaller.members] = numbers.max() + 1
        return cls(numbers)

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
