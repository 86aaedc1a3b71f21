"""A series, as far as it was reconstructed alike and acquired in one pass."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.acquisitions import (
    LONGEST_CYCLE,
    LONGEST_PAUSE,
    MANY,
    are_one_beat,
    claim_one_moment,
    has_contrast,
    pauses,
    seconds,
)
from napari_shapemaps.io.volume_formats.dicom.clues import Clue
from napari_shapemaps.io.volume_formats.dicom.descriptions import is_gated, stated_percent
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.dicom.levels import (
    NEARLY_SAME_PLACE,
    SAME_PLACE,
    levels_of,
    usual_step,
)
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages, split_into_phases
from napari_shapemaps.io.volume_formats.phase_names import common_wording, settings_in


class Series:
    """Its images, where they lie, and how they are described."""

    def __init__(self, images: Sequence[Image]) -> None:
        self.images, self.first = images, images[0]
        self.levels, self.heights = levels_of(images)
        self.description = self.first.fields.get("SeriesDescription", "")
        self.wording = common_wording(self.description)
        self.settings = settings_in(self.description)

    @cached_property
    def phased(self) -> PhasedImages:
        return split_into_phases(self.images)

    @property
    def middle(self) -> Image:
        return self.images[int(np.argmax(self.levels == len(self.heights) // 2))]

    def value(self, clue: Clue) -> float | None:
        """What the clue says of the series as a whole."""
        if clue.value(self.first) is None:
            return None
        values = clue.values(self.images)
        steady = clue.unit == " ms" or values.min() == values.max()
        return float(np.median(values)) if steady and not np.isnan(values).any() else None

    def lies_on(self, other: "Series") -> bool:
        """Whether two volumes share most of their slices, so that any others are missing ones."""
        if abs(usual_step(self.heights) - usual_step(other.heights)) > NEARLY_SAME_PLACE:
            return False
        if self.first.number("SliceThickness") != other.first.number("SliceThickness"):
            return False
        above = np.searchsorted(other.heights, self.heights - SAME_PLACE)
        above = above.clip(max=len(other.heights) - 1)
        shared = np.flatnonzero(np.abs(other.heights[above] - self.heights) <= SAME_PLACE)
        if 2 * len(shared) <= min(len(self.heights), len(other.heights)):
            return False
        ours = self.images[int(np.argmax(self.levels == shared[0]))]
        theirs = other.images[int(np.argmax(other.levels == above[shared[0]]))]
        return np.allclose(ours.position, theirs.position, rtol=0, atol=NEARLY_SAME_PLACE)

    def passes(self) -> list["Series"]:
        """Itself, or its parts if it holds several passes over the same place."""
        scan = self.phased
        if len(self.heights) in (1, len(self.images)):
            return [self]
        is_whole = np.ptp(np.bincount(self.levels)) == 0
        if scan.inferred or len(scan.names) == 1:
            if is_whole and _are_passes(scan.volumes):
                return [Series(images) for images in scan.volumes]
            if parts := self._plain_passes():
                return parts
        elif not scan.names[0].endswith(("%", "ms")):  # a dynamic series may take its time
            return [self]
        else:
            values = [float(name.rstrip("% ms")) for name in scan.names]
            unit = "%" if scan.names[0].endswith("%") else " ms"
            if is_whole and not are_one_beat(scan.volumes, values, unit):
                return [Series(images) for images in scan.volumes]
        doubled = len(set(zip(scan.phase, self.levels, strict=True))) < len(self.images)
        return self._parted(self._marks(numbers=doubled))

    def _plain_passes(self) -> list["Series"]:
        """A few passes with one image of each place, which need not cover the same stretch."""
        markings = [_stretches(times := seconds(self.images), LONGEST_CYCLE)]
        states_gating = is_gated(self.first) or stated_percent(self.first) is not None
        if not (states_gating or np.ptp(times) > 0):
            markings.append(np.array([image.number("AcquisitionNumber") for image in self.images]))
        for marks in markings:
            if 1 < len(np.unique(marks)) < MANY:
                parts = self._by_mark(marks)
                if all(len(part.images) == len(part.heights) > 1 for part in parts):
                    return parts
        return []

    def _by_mark(self, marks: np.ndarray) -> list["Series"]:
        places = (np.flatnonzero(marks == value).tolist() for value in np.unique(marks))
        return [Series([self.images[index] for index in each]) for each in places]

    def _marks(self, numbers: bool) -> Iterator[np.ndarray]:
        """Ways to number the images by the pass that they may be from."""
        yield np.array([has_contrast(image) for image in self.images])
        yield _stretches(seconds(self.images), LONGEST_PAUSE)
        if numbers:
            yield np.array([image.number("AcquisitionNumber") for image in self.images])

    def _parted(self, markings: Iterator[np.ndarray]) -> list["Series"]:
        for marks in markings:
            if 1 < len(np.unique(marks)) < max(3, len(self.phased.names)):
                parts = self._by_mark(marks)
                if all(len(part.heights) == len(self.heights) for part in parts):
                    return parts
        return [self]


def _are_passes(volumes: Sequence[Sequence[Image]]) -> bool:
    """Whether volumes that state no phases of their own are a scan each."""
    gaps = pauses(volumes)
    if len(volumes) < MANY:
        return bool((gaps > LONGEST_CYCLE).any()) or claim_one_moment(volumes)
    return gaps.min() > LONGEST_CYCLE and gaps.max() > LONGEST_PAUSE


def _stretches(times: np.ndarray, pause: float) -> np.ndarray:
    """For each time, how many longer pauses come before it."""
    ordered = np.sort(times)
    return np.searchsorted(ordered[1:][np.diff(ordered) > pause], times, side="right")
