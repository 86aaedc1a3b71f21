"""Sort images into scans. A scan is one series, a series for each phase, or one for each slice."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.volume_formats.dicom.clues import CLUES, Clue
from napari_shapemaps.io.volume_formats.dicom.images import Image, numbers
from napari_shapemaps.io.volume_formats.dicom.levels import (
    SAME_PLACE,
    axes_of,
    levels_of,
    usual_step,
)
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages, split_into_phases

Item = TypeVar("Item")

_RECONSTRUCTION = (
    "Modality",
    "Rows",
    "Columns",
    "ConvolutionKernel",
    "EchoNumbers",
    "EffectiveEchoTime",
)
_IN_PLANE = ("ImageOrientationPatient", "PixelSpacing")
_BY_SERIES_NUMBER = "inferred from the series numbers, as no field states the phase"


class _Series:
    """Images of one series that were reconstructed alike."""

    def __init__(self, images: list[Image]) -> None:
        self.images, self.first = images, images[0]
        self.levels, self.heights = levels_of(images)
        self.description = self.first.fields.get("SeriesDescription", "")
        self.wording = re.sub(r"[\d.,\s]+", "#", self.description)

    @cached_property
    def phased(self) -> PhasedImages:
        return split_into_phases(self.images)

    def value(self, clue: Clue) -> float | None:
        """What the clue says of the series as a whole."""
        if clue.value(self.first) is None:
            return None
        values = np.array([clue.value(image) for image in self.images], float)
        steady = clue.unit == " ms" or values.min() == values.max()
        return float(np.median(values)) if steady and not np.isnan(values).any() else None


def group_into_scans(images: Sequence[Image]) -> tuple[list[PhasedImages], list[PhasedImages]]:
    """The scans; and guesses that join some of them as phases, to be opened only on request."""
    scans: list[PhasedImages] = []
    guesses = []
    for alike in _series_reconstructed_alike(images):
        cines = [each for each in alike if len(each.phased.names) > 1]
        scans += _joined_slices(cines)
        for volumes in _clusters([each for each in alike if each not in cines], _same_place):
            for clue in CLUES:
                for family in list(_families(volumes, clue)):
                    values = sorted(family)
                    members = [family[value] for value in values]
                    scans.append(_as_phases(members, [*map(clue.name, values)], clue.source))
                    volumes = [each for each in volumes if each not in members]
            for members in _groups(volumes, lambda each: each.wording):
                if len(members) > 2:  # two are as likely to be before and after contrast
                    scans.append(_by_series_number(members))
                    volumes = [each for each in volumes if each not in members]
            scans += [each.phased for each in volumes]
            if len(volumes) > 1:
                guesses.append(_by_series_number(volumes))
    return scans, guesses


def _series_reconstructed_alike(images: Sequence[Image]) -> Iterator[list[_Series]]:
    def kind(image: Image) -> Hashable:
        get = image.fields.get
        image_type = get("FrameType") or get("ImageType", "")
        space = get("FrameOfReferenceUID") or get("StudyInstanceUID")
        return space, *map(get, _RECONSTRUCTION), *image_type.split("\\")[2:3]

    def series_of(image: Image) -> Hashable:
        return image.fields.get("SeriesInstanceUID") or image.fields.get("SeriesNumber")

    def same_plane(one: list[Image], other: list[Image]) -> bool:
        ours, theirs = (
            [n for k in _IN_PLANE for n in numbers(each[0].fields[k])] for each in (one, other)
        )
        return max(abs(a - b) for a, b in zip(ours, theirs, strict=True)) < 2e-4

    for group in _groups(images, kind):
        planes = _groups(group, lambda image: tuple(map(image.fields.get, _IN_PLANE)))
        for cluster in _clusters(planes, same_plane):
            members = (image for plane in cluster for image in plane)
            series = map(_Series, _groups(members, series_of))
            ordered = sorted(
                series, key=lambda s: (s.first.number("SeriesNumber"), natural_key(s.description))
            )
            yield from _groups(ordered, lambda s: s.first.fields.get("StudyInstanceUID"))


def _same_place(one: _Series, other: _Series) -> bool:
    """Whether two volumes share most of their slices, so that any others are missing ones."""
    if abs(usual_step(one.heights) - usual_step(other.heights)) > 5 * SAME_PLACE:
        return False
    if one.first.number("SliceThickness") != other.first.number("SliceThickness"):
        return False
    above = np.searchsorted(other.heights, one.heights - SAME_PLACE).clip(
        max=len(other.heights) - 1
    )
    shared = np.flatnonzero(np.abs(other.heights[above] - one.heights) <= SAME_PLACE)
    if 2 * len(shared) <= min(len(one.heights), len(other.heights)):
        return False
    ours = one.images[np.argmax(one.levels == shared[0])]
    theirs = other.images[np.argmax(other.levels == above[shared[0]])]
    return np.allclose(ours.position, theirs.position, rtol=0, atol=5 * SAME_PLACE)


def _families(volumes: list[_Series], clue: Clue) -> Iterator[dict[float, _Series]]:
    """Sets of volumes to which the clue gives different values."""
    values = {each: value for each in volumes if (value := each.value(clue)) is not None}
    worded = _groups(values, lambda each: each.wording)
    # A "best diastole" beside a full set of phases is a scan of its own.
    for group in worded if any(len(group) > 2 for group in worded) else [list(values)]:
        families: list[dict[float, _Series]] = []
        for series in group:
            family = next((each for each in families if values[series] not in each), None)
            if family is None:
                families.append(family := {})
            family[values[series]] = series
        yield from (family for family in families if len(family) > 1)


def _joined_slices(cines: list[_Series]) -> Iterator[PhasedImages]:
    """Cine MR often has a series for each slice. Join those that stack up evenly."""
    for group in _groups(cines, lambda s: (s.wording, len(s.images)) if len(s.heights) == 1 else s):
        images = [image for series in group for image in series.images]
        _, heights = levels_of(images)
        corners = np.array([series.first.position for series in group]) @ axes_of(images[0])[:2].T
        stacked = len(heights) == len(group) > 1 and np.ptp(corners, axis=0).max() < 0.1
        yield from [split_into_phases(images)] if stacked else (each.phased for each in group)


def _by_series_number(volumes: list[_Series]) -> PhasedImages:
    return _as_phases(volumes, [str(n + 1) for n in range(len(volumes))], _BY_SERIES_NUMBER)


def _as_phases(volumes: list[_Series], names: list[str], source: str) -> PhasedImages:
    phase = np.repeat(np.arange(len(volumes)), [len(each.images) for each in volumes])
    return PhasedImages([image for each in volumes for image in each.images], phase, names, source)


def _groups(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _clusters(items: Iterable[Item], same: Callable[[Item, Item], bool]) -> list[list[Item]]:
    clusters: list[list[Item]] = []
    for item in items:
        cluster = next((each for each in clusters if same(each[0], item)), None)
        if cluster is None:
            clusters.append(cluster := [])
        cluster.append(item)
    return clusters
