"""Sort images into scans. A scan is one series, a series for each phase, or one for each slice."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

import numpy as np

from napari_shapemaps.io.natural_order import natural_key
from napari_shapemaps.io.volume_formats.dicom.acquisitions import (
    IDENTITY,
    by_acquisition,
    examinations,
)
from napari_shapemaps.io.volume_formats.dicom.descriptions import energies_in
from napari_shapemaps.io.volume_formats.dicom.images import Image, numbers
from napari_shapemaps.io.volume_formats.dicom.levels import (
    NEARLY_SAME_PLACE,
    axes_of,
    levels_of,
)
from napari_shapemaps.io.volume_formats.dicom.phase_series import (
    Item,
    grouped,
    joined_on_request,
    scans_among,
)
from napari_shapemaps.io.volume_formats.dicom.phases import PhasedImages, split_into_phases
from napari_shapemaps.io.volume_formats.dicom.series import Series

_RECONSTRUCTION = (
    "Modality",
    "KVP",
    "MonoenergeticEnergyEquivalent",
    "RescaleType",
    "DiffusionBValue",
    "Rows",
    "Columns",
    "ConvolutionKernel",
    "EchoNumbers",
    "EffectiveEchoTime",
)
_IN_PLANE = ("ImageOrientationPatient", "PixelSpacing")
_SAME_PLANE = 2e-4
"""By so much those fields differ where they are rounded to four decimals."""


def group_into_scans(images: Sequence[Image]) -> tuple[list[PhasedImages], list[PhasedImages]]:
    """The scans; and guesses that join some of them as phases, to be opened only on request."""
    scans: list[PhasedImages] = []
    guesses = []
    for alike in _series_reconstructed_alike(images):
        cines = [each for each in alike if len(each.phased.names) > 1]
        visits = dict(zip(cines, examinations([each.images for each in cines]), strict=True))
        for of_one_visit in grouped(cines, visits.get):
            scans += _joined_slices(of_one_visit)
        for volumes in _clusters([each for each in alike if each not in cines], Series.lies_on):
            found = [
                scan
                for indices in by_acquisition([each.images for each in volumes])
                for scan in scans_among([volumes[index] for index in indices])
            ]
            scans += found
            alone = {scan.images[0] for scan in found if len(scan.names) == 1}
            if len(alone) > 1:
                guesses.append(joined_on_request([each for each in volumes if each.first in alone]))
    return scans, guesses


def _series_reconstructed_alike(images: Sequence[Image]) -> Iterator[list[Series]]:
    def kind(image: Image) -> Hashable:
        get = image.fields.get
        image_type = get("FrameType") or get("ImageType", "")
        energies = energies_in(get("ImageComments", ""))
        return *map(get, _RECONSTRUCTION), energies, *image_type.split("\\")[2:]

    def series_of(image: Image) -> Hashable:
        return tuple(map(image.fields.get, ("SeriesInstanceUID", "SeriesNumber", *IDENTITY)))

    def same_plane(one: list[Image], other: list[Image]) -> bool:
        ours, theirs = (
            [n for k in _IN_PLANE for n in numbers(each[0].fields[k])] for each in (one, other)
        )
        return max(abs(a - b) for a, b in zip(ours, theirs, strict=True)) < _SAME_PLANE

    for group in grouped(images, kind):
        planes = grouped(group, lambda image: tuple(map(image.fields.get, _IN_PLANE)))
        for cluster in _clusters(planes, same_plane):
            members = (image for plane in cluster for image in plane)
            series = (
                part for each in grouped(members, series_of) for part in Series(each).passes()
            )
            yield sorted(
                series, key=lambda s: (s.first.number("SeriesNumber"), natural_key(s.description))
            )


def _joined_slices(cines: list[Series]) -> Iterator[PhasedImages]:
    """Cine MR often has a series for each slice. Join those that stack up evenly."""
    for group in grouped(cines, lambda s: (s.wording, len(s.images)) if len(s.heights) == 1 else s):
        images = [image for series in group for image in series.images]
        _, heights = levels_of(images)
        corners = np.array([series.first.position for series in group]) @ axes_of(images[0])[:2].T
        stacked = (
            len(heights) == len(group) > 1 and np.ptp(corners, axis=0).max() < NEARLY_SAME_PLACE
        )
        yield from [split_into_phases(images)] if stacked else (each.phased for each in group)


def _clusters(items: Iterable[Item], same: Callable[[Item, Item], bool]) -> list[list[Item]]:
    clusters: list[list[Item]] = []
    for item in items:
        cluster = next((each for each in clusters if same(each[0], item)), None)
        if cluster is None:
            clusters.append(cluster := [])
        cluster.append(item)
    return clusters
