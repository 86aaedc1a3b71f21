"""The spines of two visits: how their vertebrae lie on each other, or why they do not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_shapemaps.progress import Progress
from napari_shapemaps.visits.bone_scan import BoneScan
from napari_shapemaps.visits.change import Examination, NotComparable
from napari_shapemaps.visits.spine import Spine
from napari_shapemaps.visits.spine_finding import find_spine
from napari_shapemaps.visits.vertebral_levels import (
    Fits,
    VertebraRow,
    is_same_bone,
    likeness,
    unchanged,
)

WHOLE = 0.75
"""Of `Spine.wholeness`. With less, the field of view cuts through the vertebrae."""
ADVICE = "Name reference landmarks instead, such as the renal arteries."


class OtherBone(NotComparable):
    """Both scans show enough bone, but not the same."""


@dataclass(frozen=True, eq=False)
class Spines:
    """All transforms that it takes and gives run from the first scan to the later one."""

    first: Spine
    later: Spine
    row: VertebraRow
    """Of the first scan, unless the later one shows only a part of what that would look for."""

    @classmethod
    def of(cls, first: Examination, later: Examination, progress: Progress) -> Self:
        spines = []
        for done, (visit, name) in enumerate(((first, "first"), (later, "later"))):
            progress(done / 3, "Finding the spine")
            if (spine := find_spine(BoneScan.around_device(visit))) is None:
                raise NotComparable(
                    f"The {name} scan shows no vertebrae beside the device, so there is too "
                    f"little bone to register on. {ADVICE}"
                )
            spines.append(spine)
        if not any(spine.is_likely for spine in spines):
            raise NotComparable(
                "Neither scan shows a row of vertebrae beside the device, so there is too little "
                f"bone to register on. {ADVICE}"
            )
        progress(2 / 3, "Finding the spine")
        before, after = spines
        reverse = after.wholeness < min(WHOLE, before.wholeness)
        return cls(before, after, VertebraRow.of(*spines[:: -1 if reverse else 1]))

    def search(self, progress: Progress) -> Fits:
        """The fit of each vertebra, at the level where the two spines are the same bone."""
        fits, has_rival = self.row.search(self.first if self._reversed else self.later, progress)
        check_enough(fits)
        if not is_same_bone(same := unchanged(fits)):
            raise self._refusal(fits)
        if has_rival:
            raise NotComparable(
                "The vertebrae are too alike to tell which is which. Lay the scans roughly over "
                f"each other to start from. {ADVICE}"
            )
        return self._other_way(same)

    def from_start(self, start: np.ndarray) -> Fits:
        """The fits that follow from a transform that is about right."""
        return self._other_way(
            self.row.from_start(np.linalg.inv(start) if self._reversed else start)
        )

    def shifted(self, fits: Fits, levels: int) -> Fits:
        """The fits with the later scan laid this many vertebrae further towards the head."""
        levels = -levels if self._reversed else levels
        return self._other_way(self.row.shifted(self._other_way(fits), levels))

    @property
    def _reversed(self) -> bool:
        return self.row.spine is self.later

    def _other_way(self, fits: Fits) -> Fits:
        """From the row's direction to that of the visits, or back."""
        return {level: fit.inverted() for level, fit in fits.items()} if self._reversed else fits

    def _refusal(self, fits: Fits) -> OtherBone:
        """Why the best fits will not do. Only two sure and whole spines can be said to differ."""
        figure = f"their detail correlates by only {likeness(fits):.2f}"
        spines = {"first": self.first, "later": self.later}
        unsure = [name for name, own in spines.items() if not own.is_sure or own.wholeness < WHOLE]
        if unsure:
            where = "either scan" if len(unsure) > 1 else f"the {unsure[0]} scan"
            return OtherBone(
                f"The bones do not match: {figure}. The spine was not surely found in {where}, "
                f"which may show too little bone. Use scans that show whole vertebrae. {ADVICE}"
            )
        return OtherBone(
            f"The vertebrae in the two scans are not the same ones: {figure}. The scans show "
            "different patients, or different parts of the spine."
        )


def check_enough(fits: Fits) -> None:
    if len(fits) < 2:
        raise NotComparable(
            "The scans have too little bone in common: registering needs two vertebrae beside the "
            f"device that both show. {ADVICE}"
        )
