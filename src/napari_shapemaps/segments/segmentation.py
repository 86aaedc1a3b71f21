"""Segments: groups of landmarks that move together."""

from dataclasses import dataclass, replace
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from napari_shapemaps.errors import InputError
from napari_shapemaps.maps import ShapeMap, check_choice, check_whole, is_sparse
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.segments.confidence import WEAK, caution_for, is_faint, segment_support
from napari_shapemaps.segments.moves import Moves
from napari_shapemaps.segments.numbering import checked_labels, overlaps, stable_numbers
from napari_shapemaps.segments.partitions import compact
from napari_shapemaps.segments.search import MAX_SEGMENTS
from napari_shapemaps.segments.segmenter import Segmenter

Outliers = Literal["auto", "density", "none"]

_SEGMENTERS: WeakKeyDictionary[ShapeMap, Segmenter] = WeakKeyDictionary()
"""Kept for as long as their maps are, so that asking for another count is quick."""


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A segment for each landmark, and how sure that is."""

    labels: np.ndarray
    """(landmark,), from 1; 0 is an outlier."""
    confidence: np.ndarray
    """(landmark,), an estimate of the probability that the label is right."""
    counts: np.ndarray
    """The numbers of segments that were compared, ascending."""
    description_lengths: np.ndarray
    """The bits that the landmarks take with each of `counts`."""
    caution: str = ""
    """Empty, unless the motion is too weak to tell the segments apart."""

    @property
    def n_segments(self) -> int:
        return int(self.labels.max())


def segment(
    shape_map: ShapeMap,
    n_segments: int | None = None,
    groups: ArrayLike | None = None,
    *,
    outliers: Outliers = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """Divide the landmarks into `n_segments`, or as many as describe them most briefly.

    `outliers` says who gets label 0. "auto": those that no segment codes more cheaply than they
    code alone. "density": those in thin parts of the map, the paper's rule, which is also what
    "auto" means for the published preset. "none": nobody.

    Landmarks with the same number in `groups`, such as their ring, stay together; 0 is no group.
    """
    if groups is not None:
        groups = checked_labels(groups, shape_map.landmarks.n_landmarks, "groups")
        found = segment(shape_map, n_segments, outliers=outliers, progress=progress)
        shared = overlaps(groups, found.labels)[:, 1:]
        labels = np.where(groups > 0, shared.argmax(1)[groups] + 1, found.labels)
        agreement = shared.max(1) / shared.sum(1).clip(1)
        confidence = found.confidence * np.where(groups > 0, agreement[groups], 1.0)
        return replace(found, labels=compact(labels), confidence=confidence)
    check_choice("outlier rule", outliers, get_args(Outliers))
    if outliers == "auto" and shape_map.is_published:
        outliers = "density"
    with threadpool_limits(1):  # so that rounding does not depend on the number of cores
        if shape_map not in _SEGMENTERS:
            _SEGMENTERS[shape_map] = Segmenter(shape_map)
        segmenter = _SEGMENTERS[shape_map]
        if n_segments is not None:
            most = min(len(segmenter.sample), MAX_SEGMENTS)
            check_whole("With these landmarks, the number of segments", n_segments, 1, most)
        natural, best = segmenter.search(n_segments, part(progress, 0.0, 0.7))
        # A count that the user gives rules out finer partitions, but coarser ones still cast doubt.
        plausible = [best[count] for count in sorted(best) if count <= (n_segments or count)]
        faint = is_faint(segmenter.describer, natural)
        if shape_map.is_published:
            natural, best = segmenter.k_means(n_segments, part(progress, 0.7, 0.9))
        chosen, counts = best[n_segments or natural.count], sorted(best)
        chances = segmenter.chances(chosen, natural, part(progress, 0.9, 1.0))
    labels = segmenter.labels(chosen, chances, keep_outliers=outliers == "auto")
    if outliers == "density":
        labels = _thinned(labels, is_sparse(shape_map.density))
    confidence = (
        chances[labels, np.arange(len(labels))] * segment_support(chosen, plausible)[labels]
    )
    weak = faint or confidence[labels > 0].mean() < WEAK
    noise = f"{shape_map.noise:.2g} {shape_map.landmarks.units}".strip()
    positions = segmenter.describer.tracks.positions
    return Segmentation(
        labels=stable_numbers(chosen.labels, natural.labels, positions)[labels],
        confidence=confidence.clip(max=WEAK if faint else 1.0),
        counts=np.array(counts),
        description_lengths=np.array([segmenter.describer.bits(best[count]) for count in counts]),
        caution=caution_for(max(natural.count, chosen.count), noise) if weak else "",
    )


def split_segment(shape_map: ShapeMap, members: np.ndarray) -> np.ndarray:
    """Cut the landmarks `members` in two. True marks those that leave, the smaller half."""
    if np.count_nonzero((~shape_map.landmarks.missing[:, members]).sum(0) >= 2) < 2:
        raise InputError("To be split, a segment needs 2 landmarks that appear in 2 examples.")
    segmenter = Segmenter(shape_map, only=np.asarray(members))
    describer, everyone = segmenter.describer, np.arange(len(segmenter.sample))
    _, leaving = Moves(describer, segmenter.coords).split(describer.model(everyone))
    halves = describer.partition(np.isin(everyone, leaving) + 1)
    chances = segmenter.chances(halves, halves, silent)
    return segmenter.labels(halves, chances, keep_outliers=False) == 2


def _thinned(labels: np.ndarray, sparse: np.ndarray) -> np.ndarray:
    """Make the `sparse` landmarks outliers, but for those whose whole segment would go."""
    return np.where(sparse & np.isin(labels, labels[~sparse]), 0, labels)
