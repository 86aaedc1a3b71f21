"""Which vertebra is which. They look alike, so every way of pairing the two spines is tried."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps.progress import Progress
from napari_shapemaps.vectors import moved, unit
from napari_shapemaps.visits.bone_scan import BoneScan
from napari_shapemaps.visits.change import Examination, NotComparable
from napari_shapemaps.visits.rigid import carrying
from napari_shapemaps.visits.spine import Spine, find_spine
from napari_shapemaps.visits.vertebra_fits import (
    RADIUS,
    BoneFit,
    BoneSample,
    VertebraTemplate,
    correlation,
    fit_sample,
)

OTHER_BONE, SAME_BONE = 0.65, 0.92
"""The correlation of fine detail that a row of other vertebrae gives, and that no vertebra does."""
ODD_ONE = 3.0
"""How many times more of its detail than is usual a vertebra may leave unexplained."""
CLEAR_LEAD = 1.5
"""How many times more of the detail any other level must leave unexplained."""
CLOSE_LOOKS = 3
"""The levels with the likest outlines, whose detail is always compared."""
ROLLS = np.radians(np.arange(-60, 61, 10))
"""Turns about the spine, from the one that puts the device on the same side of it."""
BESIDE = 30.0
"""Millimetres from the device's ends within which a vertebra counts as beside it."""
ADVICE = "Name reference landmarks instead, such as the renal arteries."

Fits = dict[int, BoneFit]
"""By level."""


class OtherSpine(NotComparable):
    """Both scans show enough vertebrae, but not the same ones."""


class Pairing(NamedTuple):
    """One way to lay the spines together, judged at one disc."""

    disc: int
    rough: BoneFit


@dataclass(frozen=True, eq=False)
class Spines:
    """The first scan's vertebrae beside the device, and the later scan to find them in."""

    first: BoneScan
    later: BoneScan
    spine: Spine
    later_spine: Spine
    vertebrae: dict[int, VertebraTemplate]
    """By level."""

    @classmethod
    def of(cls, first: Examination, later: Examination, progress: Progress) -> Self:
        bones, spines = [], []
        for done, (visit, name) in enumerate(((first, "first"), (later, "later"))):
            progress(done / 3, "Finding the spine")
            bone = BoneScan.around_device(visit)
            if (spine := find_spine(bone)) is None:
                raise NotComparable(
                    f"The {name} scan shows no vertebrae beside the device, so there is too "
                    f"little bone to register on. {ADVICE}"
                )
            bones.append(bone.near(spine.discs, RADIUS + 8))
            spines.append(spine)
        progress(2 / 3, "Finding the spine")
        spine, bones = spines[0], [a.no_sharper_than(b) for a, b in (bones, bones[::-1])]
        nearest = [_nearest(spine.centres, point) for point in first.device.points[::50]]
        levels = range(max(min(nearest) - 1, 0), min(max(nearest) + 2, len(spine)))
        vertebrae = {
            at: seen for at in levels if (seen := VertebraTemplate.of(bones[0], spine, at))
        }
        return cls(bones[0], bones[1], spine, spines[1], vertebrae)

    @property
    def top(self) -> np.ndarray:
        """The end of the device that is nearest to the heart, where it seals."""
        return self.first.device.branches[0].centreline[0]

    def search(self, progress: Progress) -> Fits:
        """The fit of each vertebra, at the level where the two spines are the same bone."""
        offsets = range(-len(self.spine), len(self.later_spine))
        pairings = [pairing for offset in offsets if (pairing := self._pairing(offset))]
        pairings.sort(key=lambda pairing: -pairing.rough.correlation)
        tried: list[Fits] = []
        for done, (disc, rough) in enumerate(pairings):
            if done >= CLOSE_LOOKS and any(map(is_same_bone, tried)):
                break
            progress(done / len(pairings), "Telling vertebrae apart")
            fits = self._fits({disc - 1: rough.transform, disc: rough.transform})
            tried.append(fits if len(fits) > 1 else self._extended(fits))
        best, *others = sorted([*tried, {}], key=likeness, reverse=True)
        fits = self.checked(self._extended(best))
        rivals = [each for each in others if each and not self._agree(each, fits)]
        if rivals and 1 - likeness(rivals[0]) < CLEAR_LEAD * (1 - likeness(best)):
            raise NotComparable(
                "The vertebrae are too alike to tell which is which. Lay the scans roughly over "
                f"each other to start from. {ADVICE}"
            )
        return fits

    def from_start(self, start: np.ndarray) -> Fits:
        """The fits that follow from a transform, first to later, that is about right."""
        by_nearness = sorted(
            self.vertebrae, key=lambda at: np.linalg.norm(self.vertebrae[at].centre - self.top)
        )
        for level in by_nearness:
            if fits := self._fits({level: start, level - 1: start}):
                return self._extended(fits)
        return {}

    def shifted(self, fits: Fits, levels: int) -> Fits:
        """The fits with the later scan laid this many vertebrae further towards the head."""
        level = min(fits, key=lambda at: np.linalg.norm(self.vertebrae[at].centre - self.top))
        step = self.spine.discs[level + 1] - self.spine.discs[level]
        return self.from_start(fits[level].transform @ carrying(np.eye(3), levels * step, 0 * step))

    def checked(self, fits: Fits) -> Fits:
        """The fits without any of a vertebra that has changed, if they show the same bone."""
        check_enough(fits)
        usual = np.median([1 - fit.correlation for fit in fits.values()])
        least = min(1 - ODD_ONE * usual, SAME_BONE)
        same = {level: fit for level, fit in fits.items() if fit.correlation >= least}
        if not is_same_bone(same):
            raise OtherSpine(
                "The vertebrae in the two scans are not the same ones: their detail correlates by "
                f"only {likeness(fits):.2f}. The scans show different patients, or different parts "
                "of the spine."
            )
        return same

    def _pairing(self, offset: int) -> Pairing | None:
        """The outlines fitted with each disc laid on the later one whose index is `offset` more."""
        discs = [
            disc
            for disc in self.vertebrae
            if disc - 1 in self.vertebrae and 0 < disc + offset < len(self.later_spine)
        ]
        if not discs:
            return None
        disc = discs[len(discs) // 2]
        sample = BoneSample.joined([self.vertebrae[level].outline for level in (disc - 1, disc)])
        place, later_place = self.spine.discs[disc], self.later_spine.discs[disc + offset]
        frame = _frame(self.first, self.spine, disc)
        later_frame = _frame(self.later, self.later_spine, disc + offset)
        turns = later_frame.T @ Rotation.from_rotvec(np.outer(ROLLS, [0, 0, 1])).as_matrix() @ frame
        values = self.later.sample(
            self.later.outline, (sample.points - place) @ turns.mT + later_place
        )
        start = carrying(turns[correlation(values, sample.values).argmax()], place, later_place)
        rough = fit_sample(sample, self.later, self.later.outline, start)
        return rough and Pairing(disc, rough)

    def _fits(self, starts: dict[int, np.ndarray]) -> Fits:
        return {
            level: fit
            for level, start in starts.items()
            if level in self.vertebrae
            and (fit := self.vertebrae[level].found_in(self.later, start))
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

    def _agree(self, some: Fits, fits: Fits) -> bool:
        """Whether two searches ended at one level, as they can where a disc was misplaced."""
        level = max(some, key=lambda at: some[at].correlation)
        nearest = min(fits, key=lambda at: abs(at - level))
        places = [
            moved(fit.transform, self.spine.centres[level]) for fit in (some[level], fits[nearest])
        ]
        return bool(np.linalg.norm(places[0] - places[1]) < RADIUS / 4)


def likeness(fits: Fits) -> float:
    """The correlation of all their detail. One vertebra alone is not trusted."""
    if len(fits) < 2:
        return 0.0
    _, correlations, seen = zip(*fits.values(), strict=True)
    return float(np.average(correlations, weights=seen))


def is_same_bone(fits: Fits) -> bool:
    """The more vertebrae there are, the less can chance raise their correlation."""
    count = max(sum(fit.seen for fit in fits.values()), 1)
    return likeness(fits) >= min(OTHER_BONE + (1 - OTHER_BONE) / np.sqrt(count), SAME_BONE)


def check_enough(fits: Fits) -> None:
    if len(fits) < 2:
        raise NotComparable(
            "The scans have too little bone in common: registering needs two vertebrae beside the "
            f"device that both show. {ADVICE}"
        )


def _nearest(points: np.ndarray, point: np.ndarray) -> int:
    return int(np.linalg.norm(points - point, axis=1).argmin())


def _frame(bone: BoneScan, spine: Spine, disc: int) -> np.ndarray:
    """Rows that point from a disc to the device, to the side, and along the spine."""
    axis, offsets = spine.axes[disc], bone.device.points[::10] - spine.discs[disc]
    heights = offsets @ axis
    across = np.average(offsets, 0, 1 / (1 + (heights / BESIDE) ** 2) ** 2)
    across = unit(across - axis * (across @ axis))
    return np.array([across, np.cross(axis, across), axis])
