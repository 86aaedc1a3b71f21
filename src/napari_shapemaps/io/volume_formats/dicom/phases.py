"""Split the images of one scan into phases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_shapemaps.io.volume_formats.dicom.clues import CLUES, Clue
from napari_shapemaps.io.volume_formats.dicom.images import Image
from napari_shapemaps.io.volume_formats.dicom.levels import levels_of

_BY_INSTANCE_NUMBER = "inferred from the instance numbers, as no field states the phase"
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


def split_into_phases(images: Sequence[Image]) -> PhasedImages:
    """Find the phases among images that may share positions."""
    levels, _ = levels_of(images)
    counts = np.bincount(levels)
    if counts.max() == 1:
        return PhasedImages(images, np.zeros(len(images), int), ["1"], "")
    flawed = []
    for clue in CLUES:
        if clue.value(images[0]) is None:
            continue
        values = np.array([clue.value(image) for image in images], float)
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
    return flawed[0] if flawed else _ranked_by_instance(images, levels)


def _ranked_by_time(
    images: Sequence[Image], levels: np.ndarray, times: np.ndarray, clue: Clue
) -> PhasedImages:
    """The heart rate drifts between slices, and the times with it."""
    phase = _ranks(levels, times[:, None])
    names = [clue.name(np.median(times[phase == each])) for each in range(phase.max() + 1)]
    return PhasedImages(images, phase, names, f"{clue.source}, ranked at each slice", ranked=True)


def _ranked_by_instance(images: Sequence[Image], levels: np.ndarray) -> PhasedImages:
    keys = np.array(
        [
            (each.number("InstanceNumber"), each.number("AcquisitionNumber"), each.frame)
            for each in images
        ]
    )
    n_phases = int(np.sort(np.bincount(levels))[(levels.max() + 1) // 2])
    return PhasedImages(
        images,
        _ranks(levels, keys).clip(max=n_phases - 1),
        [str(number + 1) for number in range(n_phases)],
        _BY_INSTANCE_NUMBER if n_phases > 1 else "",
        ranked=True,
        ambiguous=len(np.unique(np.column_stack([levels, keys]), axis=0)) < len(images),
    )


def _ranks(levels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each image's rank by its row of keys, among the images of its level."""
    order = np.lexsort((*keys.T[::-1], levels))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(levels[order], levels[order])
    return ranks
