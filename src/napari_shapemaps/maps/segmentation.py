"""Segments: groups of landmarks that move together."""

from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from napari_shapemaps.errors import InputError
from napari_shapemaps.maps import published
from napari_shapemaps.maps.affinities import close_links, subset_size
from napari_shapemaps.maps.confidence import WEAK, caution_for, is_faint, segment_support, tempered
from napari_shapemaps.maps.moves import Moves
from napari_shapemaps.maps.numbering import numbers_by_position, numbers_like
from napari_shapemaps.maps.partitions import Describer, Partition, label_costs
from napari_shapemaps.maps.search import MAX_SEGMENTS, Search
from napari_shapemaps.maps.settings import check_choice, check_whole
from napari_shapemaps.maps.shape_map import ShapeMap
from napari_shapemaps.maps.submodels import Coder, Whole
from napari_shapemaps.maps.tracks import Tracks
from napari_shapemaps.progress import Progress, part, silent

Outliers = Literal["auto", "density", "none"]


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
    *,
    outliers: Outliers = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """Divide the landmarks into `n_segments`, or as many as describe them most briefly.

    `outliers` says who gets label 0. "auto": those that no segment codes more cheaply than they
    code alone. "density": those in thin parts of the map, the paper's rule, which is also what
    "auto" means for the published preset. "none": nobody.
    """
    check_choice("outlier rule", outliers, get_args(Outliers))
    with threadpool_limits(1):  # so that rounding does not depend on the number of cores
        if shape_map not in _SEGMENTERS:
            _SEGMENTERS[shape_map] = _Segmenter(shape_map)
        segmenter = _SEGMENTERS[shape_map]
        if n_segments is not None:
            most = min(len(segmenter.sample), MAX_SEGMENTS)
            check_whole("With these landmarks, the number of segments", n_segments, 1, most)
        if shape_map.is_published:
            outliers = "density" if outliers == "auto" else outliers
            natural, best = segmenter.k_means(n_segments, progress)
        else:
            natural, best = segmenter.search(n_segments, progress)
        chosen = best[n_segments] if n_segments else natural
        sparse = published.is_sparse(shape_map.density) if outliers == "density" else None
        labels, confidence = segmenter.label_all(chosen, outliers == "auto", sparse)
    rivals = [best[count] for count in sorted(best)]
    # A count that the user gives rules out finer partitions, but coarser ones still cast doubt.
    plausible = [rival for rival in rivals if rival.count <= (n_segments or MAX_SEGMENTS)]
    confidence *= segment_support(chosen, plausible)[labels]
    faint = is_faint(segmenter.describer, natural)
    confidence = confidence.clip(max=WEAK if faint else 1.0)
    noise = f"{shape_map.noise:.2g} {shape_map.landmarks.units}".strip()
    weak = faint or confidence[labels > 0].mean() < WEAK
    caution = caution_for(max(natural.count, chosen.count), noise) if weak else ""
    progress(1.0, "Refining segments")
    return Segmentation(
        segmenter.numbers(chosen, natural)[labels],
        confidence,
        np.array([rival.count for rival in rivals]),
        np.array([segmenter.bits(rival) for rival in rivals]),
        caution,
    )


def split_segment(shape_map: ShapeMap, members: np.ndarray) -> np.ndarray:
    """Cut the landmarks `members` in two. True marks those that leave, the smaller half."""
    if np.count_nonzero((~shape_map.landmarks.missing[:, members]).sum(0) >= 2) < 2:
        raise InputError("To be split, a segment needs 2 landmarks that appear in 2 examples.")
    segmenter = _Segmenter(shape_map, np.asarray(members))
    describer, coords = segmenter.describer, segmenter.coords
    everyone = np.arange(len(coords))
    leaving = np.isin(everyone, Moves(describer, coords).split(describer.model(everyone))[1])
    return segmenter.label_all(describer.partition(leaving + 1), False, None)[0] == 2


class _Segmenter:
    """What is worked out once for a map, so that asking for another count is quick."""

    def __init__(self, shape_map: ShapeMap, only: np.ndarray | None = None) -> None:
        self.settings, family = shape_map.settings, shape_map.settings.family
        self.tracks = Tracks.of(shape_map.landmarks, family)
        fitted = self.tracks.take(self.tracks.sample(self.settings.seed))
        whole, size = Whole.of(fitted, family), subset_size(self.settings, len(fitted))
        chosen = np.arange(len(self.tracks)) if only is None else only
        self.tracks = self.tracks.take(chosen)
        self.sample = self.tracks.sample(self.settings.seed)
        self.coords = shape_map.coords[chosen[self.sample]]
        links = np.zeros((len(self.sample), 0))
        if not shape_map.is_published:
            links = close_links(shape_map.kernel)[chosen[self.sample]].toarray()
        noise = max(shape_map.noise / self.tracks.unit, 1e-6)
        coder = Coder(self.tracks.take(self.sample), family, noise, whole.error)
        self.describer = Describer(coder, whole, size, links)
        self._search: Search | None = None

    def search(
        self, count: int | None, progress: Progress
    ) -> tuple[Partition, dict[int, Partition]]:
        """The partition that the data choose, and the best one for each count."""
        if self._search is None:
            self._search = Search(self.describer, self.coords, part(progress, 0.0, 0.8))
        natural = self._search.shortest
        if count in (None, natural.count):
            return natural, self._search.best
        return natural, self._search.continued_to(count, part(progress, 0.8, 1.0)).best

    def k_means(
        self, count: int | None, progress: Progress
    ) -> tuple[Partition, dict[int, Partition]]:
        """The same by the paper's section 4, where density peaks give the count."""
        peaks = published.count_density_peaks(self.coords)
        counts = {*range(1, min(12, len(self.coords)) + 1), peaks, count or peaks}
        best: dict[int, Partition] = {}
        for clusters in sorted(counts):
            progress(len(best) / len(counts), "Clustering")
            labels = published.k_means(self.coords, clusters, self.settings.seed)
            best[clusters] = self.describer.partition(labels)
        return best[peaks], best

    def label_all(
        self, partition: Partition, keep_outliers: bool, sparse: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The label of every landmark, fitted or not, and its probability given the motions."""
        codes = self.describer.codes_of(partition, self.tracks, self.sample)
        priors = label_costs(partition.labels, self._near)
        chances = softmax(-tempered(codes, self.tracks.counts) - priors, axis=0)
        unseen = ~self.tracks.seen.any(0)
        labels = np.where(unseen, 0, (codes + priors).argmin(0))
        labels[self.sample] = partition.labels
        if not keep_outliers:
            labels = np.where(labels > 0, labels, (codes + priors)[1:].argmin(0) + 1)
        if sparse is not None:
            # The rule thins segments out, but may not remove one that was asked for.
            survivors = np.bincount(labels[~sparse], minlength=partition.count + 1)
            labels[sparse & (survivors[labels] > 0)] = 0
        return labels, np.where(unseen, 0.0, chances[labels, np.arange(len(labels))])

    def numbers(self, chosen: Partition, natural: Partition) -> np.ndarray:
        """The number that users see for each label of `chosen`."""
        positions = self.describer.tracks.points.mean(0).T
        reference = numbers_by_position(natural.labels, positions)[natural.labels]
        return numbers_like(chosen.labels, reference)

    def bits(self, partition: Partition) -> float:
        """With positions quantised to the noise level, which makes the length free of units."""
        quantised = self.describer.tracks.counts.sum() * log(self.describer.coder.noise)
        return (partition.nats - quantised) / log(2)

    @cached_property
    def _near(self) -> np.ndarray:
        """Each landmark's fitted neighbours."""
        near = np.zeros((len(self.tracks), self.describer.near.shape[1]), int)
        near[self.sample] = self.describer.near
        others = np.setdiff1d(np.arange(len(near)), self.sample)
        if len(others):
            near[others] = self.tracks.take(others).nearest(self.describer.tracks, near.shape[1])
        return near


_SEGMENTERS: WeakKeyDictionary[ShapeMap, _Segmenter] = WeakKeyDictionary()
