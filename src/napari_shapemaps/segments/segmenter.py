"""From a shape map to partitions of the fitted landmarks, and from those to every landmark."""

import numpy as np
from scipy.special import softmax

from napari_shapemaps.maps import (
    MOST_DIMENSIONS,
    ShapeMap,
    close_links,
    published,
    subset_size,
    telling_dimensions,
)
from napari_shapemaps.motion import LEAST_NOISE, Coder, Tracks, Whole, tempered
from napari_shapemaps.progress import Progress, map_in_threads, part
from napari_shapemaps.segments.numbering import overlaps
from napari_shapemaps.segments.partitions import Describer, Partition, label_costs
from napari_shapemaps.segments.search import Search

Ladder = dict[int, Partition]
"""The best partition that was found for each number of segments."""


class Segmenter:
    """What is worked out once for a map, or for `only` some of its landmarks."""

    def __init__(self, shape_map: ShapeMap, only: np.ndarray | None = None) -> None:
        self.settings = settings = shape_map.settings
        self.tracks = Tracks.of(shape_map.landmarks, settings.family)
        self.sample = rows = self.tracks.sample(settings.seed)
        whole = Whole.of(self.tracks.take(rows), settings.family)
        size = subset_size(settings, len(rows))
        if only is not None:
            self.tracks = self.tracks.take(only)
            self.sample = self.tracks.sample(settings.seed)
            rows = only[self.sample]
        self.coords = shape_map.coords[rows]
        self._telling = telling_dimensions(np.r_[shape_map.eigenvalues, 0][:MOST_DIMENSIONS])
        links = np.zeros((len(rows), 0))
        if not shape_map.is_published:
            links = close_links(shape_map.kernel[rows]).toarray()
        noise = max(shape_map.noise / self.tracks.unit, LEAST_NOISE)
        coder = Coder(self.tracks.take(self.sample), settings.family, noise, whole.error)
        self.describer = Describer(coder, whole, size, links)
        self._search: Search | None = None
        self._clusterings: Ladder = {}
        self._near: dict[int, np.ndarray] = {}

    def search(self, count: int | None, progress: Progress) -> tuple[Partition, Ladder]:
        """The partition that the data choose, and a ladder that includes `count`."""
        if self._search is None:
            self._search = Search(self.describer, self.coords, part(progress, 0.0, 0.8))
        natural = self._search.shortest
        if count is None or count == natural.count:
            return natural, self._search.best
        return natural, self._search.continued_to(count, part(progress, 0.8, 1.0)).best

    def k_means(self, count: int | None, progress: Progress) -> tuple[Partition, Ladder]:
        """The same as `search` by the paper's section 4, where density peaks give the count."""
        peaks = published.count_density_peaks(self.coords[:, : self._telling])
        counts = sorted({*range(1, min(12, len(self.coords)) + 1), peaks, count or peaks})
        for done, clusters in enumerate(counts):
            progress(done / len(counts), "Clustering")
            if clusters not in self._clusterings:
                labels = published.k_means(self.coords, clusters, self.settings.seed)
                self._clusterings[clusters] = self.describer.partition(labels)
        return self._clusterings[peaks], {key: self._clusterings[key] for key in counts}

    def chances(self, chosen: Partition, natural: Partition, progress: Progress) -> np.ndarray:
        """(label, landmark): the probability of each label, given the segments' motions."""
        describer, chunks = self.describer, self.tracks.chunks_without(self.sample)
        homes = overlaps(natural.labels, chosen.labels).argmax(1)

        def weigh(chunk: np.ndarray | None) -> np.ndarray:
            others = None if chunk is None else self.tracks.take(chunk)
            codes = describer.codes(chosen, others)
            if chosen.count < natural.count:  # a merged segment holds what its parts explain
                np.minimum.at(codes, homes[1:], describer.codes(natural, others)[1:])
            counts = (describer.tracks if others is None else others).counts
            priors = label_costs(chosen.labels, self._neighbours(chunk))
            return softmax(-tempered(codes, counts) - priors, axis=0)

        parts = map_in_threads(weigh, [None, *chunks], progress, "Labelling landmarks")
        chances = np.hstack(parts)[:, np.concatenate([self.sample, *chunks]).argsort()]
        return chances * self.tracks.seen.any(0)

    def labels(self, chosen: Partition, chances: np.ndarray, keep_outliers: bool) -> np.ndarray:
        """The label of every landmark. One that no example shows is an outlier."""
        labels = chances.argmax(0)
        labels[self.sample] = chosen.labels
        return labels if keep_outliers else np.where(labels, labels, chances[1:].argmax(0) + 1)

    def _neighbours(self, chunk: np.ndarray | None) -> np.ndarray:
        describer = self.describer
        if chunk is None:
            return describer.near
        if chunk[0] not in self._near:
            count = describer.near.shape[1]
            self._near[chunk[0]] = self.tracks.take(chunk).nearest(describer.tracks, count)
        return self._near[chunk[0]]
