"""Choosing among matches that look alike, as the rings of a stent do.

Matches of neighbouring landmarks that take the same step are joined into one hypothesis.
A hypothesis that slips by a ring has no place for the last ring, so the true one explains the most.
"""

import numpy as np

from napari_shapemaps.ct.proximity import linked_groups, nearest_few
from napari_shapemaps.ct.region import Region

POOR = 0.75
"""The cost above which a match is none."""
SAME_STEP = 2.0
"""Voxel widths within which two neighbours take the same step."""
IN_VIEW = 12.0
"""Voxel widths from the edge of the scan that a whole neighbourhood needs."""
LINK_SPACING, LINKS = 5.0, 24
"""Each landmark is linked to so many others, which are about so many voxel widths apart."""


class LookAlikes:
    """Settles which of its matches each landmark takes."""

    def __init__(self, region: Region, starts: np.ndarray) -> None:
        self.region, self.starts = region, starts
        places = starts * region.step
        # Thinned out, so that links reach the next ring however dense the landmarks are.
        spaced = np.unique(places // LINK_SPACING, axis=0, return_index=True)[1]
        self.links = spaced[nearest_few(places[spaced], places, LINKS)[1]]

    def choose(
        self, shifts: np.ndarray, steps: np.ndarray, costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each landmark's step, its cost, and whether another has as good a claim.

        `steps` (landmark, candidate, 3) lead on from `shifts`. Other things equal, the first wins.
        """
        every, good = np.arange(len(steps)), costs < POOR
        if not good[:, 1:].any():
            return steps[:, 0], costs[:, 0], np.zeros(len(steps), bool)
        hypotheses = self._hypotheses(steps, good)
        chosen, doubtful = self._likeliest(shifts, steps, good, hypotheses)
        own, steps, costs = (values[every, chosen] for values in (hypotheses, steps, costs))
        sizes = np.bincount(own)[own]
        doubtful = np.bincount(own, doubtful)[own] > sizes / 3
        # What its neighbours carry out of the scan must not settle on the next ring instead.
        leaders = self.links[every, sizes[self.links].argmax(1)]
        room, led_room = (
            self.region.room(self.starts + (shifts + step) / self.region.step)
            for step in (steps, steps[leaders])
        )
        leaving = (sizes[leaders] > sizes) & (led_room < np.minimum(IN_VIEW / 2, room - SAME_STEP))
        followed = np.where(leaving, leaders, every)
        return steps[followed], costs[followed], doubtful[followed]

    def _likeliest(
        self, shifts: np.ndarray, steps: np.ndarray, good: np.ndarray, hypotheses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The candidate whose hypothesis has the most support, and whether a rival has as much."""
        every = np.arange(len(steps))
        chosen, doubtful = np.zeros(len(steps), int), np.zeros(len(steps), bool)
        reached = self.starts[:, None] + (shifts[:, None] + steps) / self.region.step
        sizes, lengths = np.bincount(hypotheses.ravel()), np.linalg.norm(steps, axis=-1)
        for rival in range(1, steps.shape[1]):
            own, other = hypotheses[every, chosen], hypotheses[:, rival]
            margin = 3 + 0.03 * sizes[own]
            contested = good[:, rival] & (own != other) & (sizes[other] > sizes[own] - margin)
            if not contested.any():
                continue
            slips = reached[:, rival] - reached[every, chosen]
            lead = np.zeros(len(steps))
            large = contested & (np.maximum(sizes[own], sizes[other]) > margin)
            for one, another in np.unique(np.c_[own, other][large], axis=0):
                these = contested & (own == one) & (other == another)
                slip = np.median(slips[these], axis=0)
                lead[these] = self._lead(hypotheses, reached, another, one, -slip)
                lead[these] -= self._lead(hypotheses, reached, one, another, slip)
            hardly_further = lengths[:, rival] < 2 * lengths[every, chosen]
            doubtful |= contested & (np.abs(lead) <= margin) & hardly_further
            won = contested & (lead > margin)
            chosen[won], doubtful[won] = rival, False
        return chosen, doubtful

    def _hypotheses(self, steps: np.ndarray, good: np.ndarray) -> np.ndarray:
        """The number of the hypothesis that each candidate (landmark, candidate) belongs to."""
        landmark, candidate = np.nonzero(good)
        links = self.links[landmark]
        apart = ((steps[links] - steps[good][:, None, None]) ** 2).sum(-1)
        node, link, partner = np.nonzero(good[links] & (apart < SAME_STEP**2))
        nodes = np.arange(good.size).reshape(good.shape)
        ends = nodes[landmark[node], candidate[node]], nodes[links[node, link], partner]
        return linked_groups(np.array(ends), good.size).reshape(good.shape)

    def _lead(
        self, hypotheses: np.ndarray, reached: np.ndarray, one: int, other: int, slip: np.ndarray
    ) -> int:
        """How many landmarks `one` explains and `other` does not, though it keeps them in view."""
        only = (hypotheses == one) & ~(hypotheses == other).any(1, keepdims=True)
        before, after = self.region.room(reached[only]), self.region.room(reached[only] + slip)
        return int((after > np.minimum(IN_VIEW, before - SAME_STEP)).sum())
