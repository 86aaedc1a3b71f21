"""From a shape map to partitions of the fitted landmarks, and from those to every landmark."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from napari_shapemaps.maps import ShapeMap, drawn_landmarks, smallest_part
from napari_shapemaps.motion import LEAST_NOISE, AlignedTracks, OneBody, tempered
from napari_shapemaps.progress import Progress, map_in_threads, part
from napari_shapemaps.segments.groups import Groups
from napari_shapemaps.segments.moves import Moves
from napari_shapemaps.segments.numbering import overlaps
from napari_shapemaps.segments.partitions import Partition, PartitionCoder
from napari_shapemaps.segments.search import PartitionSearch

CLUSTERINGS = 12
"""A preset that clusters its map shows the lengths of up to this many clusters."""


@dataclass(frozen=True)
class Findings:
    """The partition to report, and those that it is judged beside."""

    chosen: Partition
    natural: Partition
    """What would be reported without a count."""
    shortest: Partition
    """The natural one, unless the preset has its own way to cluster."""
    best: dict[int, Partition]
    rivals: list[Partition]


class Segmenter:
    """What is worked out once for a map, or for `only` some of its landmarks."""

    def __init__(self, shape_map: ShapeMap, only: np.ndarray | None = None) -> None:
        settings, family = shape_map.settings, shape_map.settings.family
        tracks, rows = AlignedTracks.of(shape_map.landmarks, family), shape_map.sample
        if rows is None:
            rows = drawn_landmarks(tracks, settings.seed)
        one_body = OneBody.of(tracks.take(rows), family)
        smallest = smallest_part(settings, len(rows))
        noise = max(shape_map.noise / tracks.unit, LEAST_NOISE)
        self.tracks, self.sample = tracks if family.views else tracks.denoised(noise), rows
        if only is not None:
            self.tracks = self.tracks.take(only)
            self.sample = drawn_landmarks(self.tracks, settings.seed)
            rows = only[self.sample]
        fitter = one_body.fitter(self.tracks.take(self.sample), family, noise)
        links = shape_map.steps.close_links(shape_map.kernel)[rows].toarray()
        self.coder = PartitionCoder(fitter, one_body, links, smallest)
        self.moves = Moves(self.coder, shape_map.coords[rows])
        # Not the map itself, which must stay free to be collected.
        self._cluster, self._eigenvalues = shape_map.steps.cluster, shape_map.eigenvalues
        self._seed = settings.seed
        self._searches: dict[bytes, PartitionSearch] = {}

    def partitions(self, count: int | None, groups: np.ndarray, progress: Progress) -> Findings:
        """With `count` segments, or as many as the data choose."""
        key = groups[self.sample].tobytes()
        if key not in self._searches:
            whole = Groups.of(groups[self.sample], self.moves)
            self._searches = {key: PartitionSearch(self.moves, whole, part(progress, 0.0, 0.7))}
        search = self._searches[key]
        natural = search.shortest
        if count not in (None, natural.count):
            search = search.continued_to(count, part(progress, 0.7, 0.9))
        # A count that the user gives is taken on trust.
        rivals = [p for p in (*search.settled, *search.best.values()) if count in (None, p.count)]
        found = Findings(search.best[count or natural.count], natural, natural, search.best, rivals)
        if self._cluster is None or groups.any():
            return found

        def clustered(count: int | None) -> Partition:
            assert self._cluster is not None
            progress(0.9, "Clustering")
            labels = self._cluster(self.moves.coords, self._eigenvalues, count, self._seed)
            return self.coder.partition(labels)

        peaks = clustered(None)
        counts = {*range(1, min(CLUSTERINGS, len(self.sample)) + 1), count or peaks.count}
        best = {count: clustered(count) for count in counts} | {peaks.count: peaks}
        return replace(found, chosen=best[count or peaks.count], natural=peaks, best=best)

    def halves(self) -> Findings:
        """The best cut of all landmarks in two, with the smaller half as segment 2."""
        everyone = self.coder.everyone
        halves = self.coder.partition(np.isin(everyone, self.moves.halves(everyone)[1].members) + 1)
        return Findings(halves, halves, halves, {2: halves}, [])

    def chances(self, found: Findings, groups: np.ndarray, progress: Progress) -> np.ndarray:
        """(label, landmark): the probability of each label, given the segments' motions."""
        coder, chunks = self.coder, self.tracks.chunks_without(self.sample)
        chosen, natural = found.chosen, found.natural
        homes = overlaps(natural.labels, chosen.labels).argmax(1)
        # A grouped landmark can only be where its group's fitted landmarks are, or an outlier.
        barred = np.zeros((groups.max() + 1, chosen.count + 1))
        np.add.at(barred, (groups[self.sample], chosen.labels), 1)
        barred = np.where((barred == 0) & barred[:, 1:].any(1, keepdims=True), np.inf, 0.0)
        barred[0], barred[:, 0] = 0.0, 0.0

        def weigh(chunk: np.ndarray) -> np.ndarray:
            others = None if chunk is self.sample else self.tracks.take(chunk)
            codes = coder.codes(chosen, others)
            if chosen.count < natural.count:  # a merged segment holds what its parts explain
                np.minimum.at(codes, homes[1:], coder.codes(natural, others)[1:])
            nats = tempered(codes, self.tracks.counts[chunk]) + coder.label_costs(chosen, others)
            return softmax(-nats - barred[groups[chunk]].T, axis=0) + 1e-300

        parts = map_in_threads(weigh, [self.sample, *chunks], progress, "Labelling landmarks")
        chances = np.hstack(parts)[:, np.concatenate([self.sample, *chunks]).argsort()]
        return chances * self.tracks.seen.any(0)

    def labels(self, chosen: Partition, chances: np.ndarray, keep_outliers: bool) -> np.ndarray:
        """The label of every landmark. One that no example shows is an outlier."""
        labels = chances.argmax(0)
        labels[self.sample] = chosen.labels
        return labels if keep_outliers else np.where(labels, labels, chances[1:].argmax(0) + 1)
