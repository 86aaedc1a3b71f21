"""Split the images of one scan into phases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.clues import Clue, clues_for
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.dicom.levels import levels_of
from napari_shapemaps.io.volume_formats.dicom.ranking import best_order, ranks
from napari_shapemaps.volumes import INFERRED

_MOSTLY = 0.6
"""A clue that fills this share of its phases' slices is right, and the rest are missing."""


@dataclass(frozen=True)
class PhasedImages:
    """The images of one scan. They may leave slices out, or hold some twice."""

    images: Sequence[Image]
    phase: np.ndarray
    """Of each image, from 0."""
    names: Sequence[str]
    source: str
    ranked: bool = False
    """Whether phases were counted off at each position, so that a gap cannot be placed."""
    ambiguous: bool = False
    """Whether some were counted off in an order that nothing supports."""

    @property
    def inferred(self) -> bool:
        return self.source.startswith(INFERRED)

    @cached_property
    def heights(self) -> np.ndarray:
        """Of its slices along their normal, in mm."""
        return levels_of(self.images)[1]

    @property
    def volumes(self) -> list[list[Image]]:
        """The images of each phase."""
        order = np.argsort(self.phase, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(self.phase[order])) + 1)
        return [[self.images[index] for index in part.tolist()] for part in parts]


def inferred_from(what: str) -> str:
    return f"{INFERRED} from the {what}, as no field states the phase"


def split_into_phases(images: Sequence[Image]) -> PhasedImages:
    """Find the phases among images that may share positions."""
    levels, _ = levels_of(images)
    counts = np.bincount(levels)
    if counts.max() == 1:
        return PhasedImages(images, np.zeros(len(images), int), ["1"], "")
    flawed = []
    for clue in clues_for(images):
        if clue.value(images[0]) is None:
            continue
        values = clue.values(images)
        distinct, phase = np.unique(values, return_inverse=True)
        if np.isnan(values).any() or len(distinct) == 1:
            continue
        by_value = PhasedImages(images, phase, [clue.name(each) for each in distinct], clue.source)
        filled = len(np.unique(phase * len(counts) + levels))
        if filled == len(images) == len(distinct) * len(counts):
            return by_value
        if clue.unit == " ms" and filled == len(images) and counts.min() == counts.max():
            return _ranked_by_time(images, levels, values, clue)
        if filled > _MOSTLY * len(distinct) * len(counts):
            flawed.append(by_value)
    return flawed[0] if flawed else _counted_off(images, levels)


def _ranked_by_time(
    images: Sequence[Image], levels: np.ndarray, times: np.ndarray, clue: Clue
) -> PhasedImages:
    """The heart rate drifts between slices, and the times with it."""
    phase = ranks(levels, times)
    names = [clue.name(np.median(times[phase == each])) for each in range(phase.max() + 1)]
    return PhasedImages(images, phase, names, f"{clue.source}, ranked at each slice", ranked=True)


def _counted_off(images: Sequence[Image], levels: np.ndarray) -> PhasedImages:
    keys, what = best_order(images, levels)
    n_phases = median_high(np.bincount(levels).tolist())
    return PhasedImages(
        images,
        ranks(levels, keys).clip(max=n_phases - 1),
        [str(number + 1) for number in range(n_phases)],
        inferred_from(what or "files") if n_phases > 1 else "",
        ranked=True,
        ambiguous=what is None,
    )
