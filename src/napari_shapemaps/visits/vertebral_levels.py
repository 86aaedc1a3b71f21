"""Which vertebra is which. They look alike, so their fine detail has to decide."""

import math
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np

from napari_shapemaps.device import Device
from napari_shapemaps.progress import Progress
from napari_shapemaps.vectors import moved
from napari_shapemaps.visits.bone_scan import BoneScan
from napari_shapemaps.visits.rigid import carrying
from napari_shapemaps.visits.spine import Spine
from napari_shapemaps.visits.spine_search import SpineOutlines
from napari_shapemaps.visits.vertebra_fits import RADIUS, BoneFit, VertebraTemplate

OTHER_BONE, SAME_BONE = 0.68, 0.92
"""The correlation of fine detail that a row of other vertebrae gives, and that no vertebra does."""
ODD_ONE = 3.0
"""How many times more of its detail than is usual a vertebra may leave unexplained."""
CLEAR_LEAD = 1.5
"""How many times more of the detail any other level must leave unexplained."""
CLOSE_LOOKS = 3
"""The levels with the likest outlines, whose detail is always compared."""
MOST_LOOKS = 7
"""The levels that are compared for one stretch, if none is the same bone."""

Fits = dict[int, BoneFit]
"""By level."""


@dataclass(frozen=True, eq=False)
class VertebraRow:
    """One scan's vertebrae beside the device, and another scan to find them in."""

    spine: Spine
    bone: BoneScan
    other_bone: BoneScan
    """The two scans near their spines, equally sharp."""
    vertebrae: dict[int, VertebraTemplate]
    """By level, which is the index of the disc below."""

    @classmethod
    def of(cls, spine: Spine, other: Spine) -> Self:
        bones = [each.bone.near(each.line, RADIUS + 8) for each in (spine, other)]
        bone, other_bone = (a.no_sharper_than(b) for a, b in (bones, bones[::-1]))
        stations = [spine.nearest(point) for point in bone.device.points[::50]]
        beside = np.searchsorted(spine.discs, stations)
        levels = range(max(min(beside) - 2, 0), min(max(beside) + 1, len(spine.discs) - 1))
        vertebrae = {at: seen for at in levels if (seen := VertebraTemplate.of(bone, spine, at))}
        return cls(spine, bone, other_bone, vertebrae)

    def search(self, other: Spine, progress: Progress) -> tuple[Fits, bool]:
        """The fits at the level where the spines are likest, and whether another is as good."""
        tried = self._tried(other, progress)
        best, *others = sorted([*tried, {}], key=_beyond_chance, reverse=True)
        fits = self._extended(best)
        if not is_same_bone(same := unchanged(fits)):
            return fits, False
        close = (each for each in others if each and _is_close(each, best))
        rivals = (self._extended(each) for each in close if not _agree(each, same))
        return fits, any(_is_close(rival, same) and is_same_bone(rival) for rival in rivals)

    def from_start(self, start: np.ndarray) -> Fits:
        """The fits that follow from a transform onto the other scan that is about right."""
        for level in sorted(self.vertebrae, key=self._from_top):
            if fits := self._fits({level: start, level - 1: start}):
                return self._extended(fits)
        return {}

    def shifted(self, fits: Fits, levels: int) -> Fits:
        """The fits with the other scan laid this many vertebrae further towards the head."""
        level = min(fits, key=self._from_top)
        step = np.diff(self.spine.line[self.spine.discs], axis=0)[level]
        return self.from_start(fits[level].transform @ carrying(np.eye(3), levels * step, 0 * step))

    def _from_top(self, level: int) -> float:
        return math.dist(self.vertebrae[level].centre, top_of(self.bone.device))

    def _tried(self, other: Spine, progress: Progress) -> list[Fits]:
        """The fits of one stretch after another at its likest levels, until some are the same."""
        own = SpineOutlines.of(self.bone, self.spine)
        others = SpineOutlines.of(self.other_bone, other)
        tried: list[Fits] = []
        for done, levels in enumerate(stretches := self._stretches()):
            starts = own.places_in(others, *self.spine.discs[[levels[0], levels[1] + 1]])
            for looks, start in enumerate(islice(starts, MOST_LOOKS)):
                if looks >= CLOSE_LOOKS and any(map(is_same_bone, tried)):
                    break
                progress((done + looks / MOST_LOOKS) / len(stretches), "Telling vertebrae apart")
                tried.append(self._pair(levels, start))
            if any(map(is_same_bone, tried)):
                break
        return tried

    def _pair(self, levels: tuple[int, int], start: np.ndarray) -> Fits:
        """Two neighbours. If only one finds its place from `start`, the other starts from there."""
        fits = self._fits(dict.fromkeys(levels, start))
        found = [level for level, fit in fits.items() if fit.correlation > OTHER_BONE]
        if len(found) == 1:
            fits |= self._fits({at: fits[found[0]].transform for at in levels if at not in found})
        return fits if len(fits) > 1 else self._extended(fits)

    def _stretches(self) -> list[tuple[int, int]]:
        """Pairs of neighbouring levels to look for: from the middle, then from either side."""
        pairs = [*pairwise(self.vertebrae)]
        places = dict.fromkeys(int(share * len(pairs)) for share in (0.5, 0.8, 0.2))
        return [pairs[place] for place in places if pairs]

    def _fits(self, starts: dict[int, np.ndarray]) -> Fits:
        return {
            level: fit
            for level, start in starts.items()
            if level in self.vertebrae
            and (fit := self.vertebrae[level].found_in(self.other_bone, start))
        }

    def _extended(self, fits: Fits) -> Fits:
        """Each further vertebra starts from its neighbour's fit, which follows a bending spine."""
        fits = dict(fits)
        for step, end in ((1, max), (-1, min)) if fits else ():
            level = end(fits)
            start = max(fits.values(), key=lambda fit: fit.correlation).transform
            while min(self.vertebrae) <= level <= max(self.vertebrae):
                if level in fits and fits[level].correlation > OTHER_BONE:
                    start = fits[level].transform
                level += step
                fits |= self._fits({level: start})
        return fits


def top_of(device: Device) -> np.ndarray:
    """The end that is nearest to the heart, where it seals."""
    return device.branches[0].centreline[0]


def _agree(some: Fits, fits: Fits) -> bool:
    """Whether two searches ended at one level, as those of two stretches can."""
    level = max(some, key=lambda at: some[at].correlation)
    own, nearest = some[level], fits[min(fits, key=lambda at: abs(at - level))]
    return math.dist(*(moved(fit.transform, own.centre) for fit in (own, nearest))) < RADIUS / 4


def likeness(fits: Fits) -> float:
    """The correlation of all their detail. One vertebra alone is not trusted."""
    if len(fits) < 2:
        return 0.0
    _, correlations, seen, _ = zip(*fits.values(), strict=True)
    return float(np.average(correlations, weights=seen))


def is_same_bone(fits: Fits) -> bool:
    return _beyond_chance(fits) >= 0


def _beyond_chance(fits: Fits) -> float:
    """The more vertebrae there are, the less can chance raise their correlation."""
    count = max(sum(fit.seen for fit in fits.values()), 1)
    return likeness(fits) - min(OTHER_BONE + (1 - OTHER_BONE) / math.sqrt(count), SAME_BONE)


def _is_close(rival: Fits, best: Fits) -> bool:
    return 1 - likeness(rival) < CLEAR_LEAD * (1 - likeness(best))


def unchanged(fits: Fits) -> Fits:
    """Without the vertebrae that have changed, as by a fracture."""
    usual = np.median([1 - fit.correlation for fit in fits.values()] or 0)
    least = min(1 - ODD_ONE * usual, SAME_BONE)
    return {level: fit for level, fit in fits.items() if fit.correlation >= least}
