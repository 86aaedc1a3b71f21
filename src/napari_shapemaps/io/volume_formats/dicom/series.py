"""A series, as far as it was reconstructed alike and acquired in one pass."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.acquisitions import (
    LONGEST_CYCLE,
    LONGEST_PAUSE,
    has_contrast,
    pauses,
    seconds,
)
from napari_shapemaps.io.volume_formats.dicom.clues import Clue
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
        if len(scan.names) == 1:
            return [self]
        if scan.inferred:
            gaps = pauses(scan.volumes)
            apart = gaps.min() > LONGEST_CYCLE and (len(gaps) == 1 or gaps.max() > LONGEST_PAUSE)
            if apart and np.ptp(np.bincount(self.levels)) == 0:
                return [Series(images) for images in scan.volumes]
        elif not scan.names[0].endswith(("%", "ms")):  # a dynamic series may take its time
            return [self]
        doubled = len(set(zip(scan.phase, self.levels, strict=True))) < len(self.images)
        return self._parted(self._marks(numbers=doubled))

    def _marks(self, numbers: bool) -> Iterator[np.ndarray]:
        """Ways to number the images by the pass that they may be from."""
        yield np.array([has_contrast(image) for image in self.images])
        times = seconds(self.images)
        ordered = np.sort(times)
        yield np.searchsorted(ordered[1:][np.diff(ordered) > LONGEST_PAUSE], times, side="right")
        if numbers:
            yield np.array([image.number("AcquisitionNumber") for image in self.images])

    def _parted(self, markings: Iterator[np.ndarray]) -> list["Series"]:
        for marks in markings:
            values = np.unique(marks)
            if 1 < len(values) < max(3, len(self.phased.names)):
                places = (np.flatnonzero(marks == value).tolist() for value in values)
                parts = [Series([self.images[index] for index in each]) for each in places]
                if all(len(part.heights) == len(self.heights) for part in parts):
                    return parts
        return [self]
