"""Partitions of the landmarks into segments, and the length of their descriptions."""

from dataclasses import dataclass
from math import lgamma, log

import numpy as np

from napari_shapemaps.motion import Coder, SubModel, Tracks, Whole

NEIGHBOURS = 8
NEIGHBOURS_SAY = 0.9
"""Before its own track is read, a landmark is expected this much to follow its neighbours."""
CHANCE_SAVING = 10.0
"""The most nats that a wrong match between two photographs saves by chance."""
LEAST_BLIND_SHARE = 0.2
"""Neighbours predict each other both ways, so their code alone would count its help twice."""
SHARP_CONTRAST = 5.0
"""From this ratio of motion to noise on, the map shows true borders as clean breaks."""


@dataclass(frozen=True, eq=False)
class Partition:
    labels: np.ndarray
    """From 1, with none unused; 0 is an outlier."""
    models: list[SubModel]
    nats: float

    @property
    def count(self) -> int:
        return len(self.models)


class Describer:
    """Describes partitions of the fitted landmarks. It fits each group only once.

    `links` (landmark, subset) are the map's close links.
    """

    def __init__(self, coder: Coder, whole: Whole, subset_size: int, links: np.ndarray) -> None:
        self.coder, self.whole, self.tracks = coder, whole, coder.tracks
        self.subset_size = subset_size
        self.smallest = max(coder.family.smallest_segment, 3 if subset_size < 5 else 5)
        """Fewer landmarks than this would fit some motion whatever they did."""
        self.alone = whole.code_alone(self.tracks, coder.noise)
        self.near = self.tracks.nearest(self.tracks, NEIGHBOURS + 1)[:, 1:]
        self._ties, self._links = links.sum(1), links / np.sqrt(links.sum(0) + 1e-12)
        # Strong motion shows every small error, and tempts the search to cut parts up. Weak motion
        # blurs true borders, and needs the neighbours' help to make them pay.
        sharpness = np.clip(((whole.error / coder.noise) ** 2 - 1) / SHARP_CONTRAST**2, 0, 1)
        self._nats_per_tie = sharpness * np.median(self.tracks.counts)
        self._blind_share = max(sharpness, LEAST_BLIND_SHARE)
        self.vouched = np.zeros(len(self.tracks), bool)
        """The landmarks that may not become outliers."""
        self._lengths: dict[SubModel, float] = {}
        self._models: dict[bytes, SubModel] = {}
        self._codes: dict[SubModel, np.ndarray] = {}

    def model(self, members: np.ndarray) -> SubModel:
        """`members` ascend."""
        key = members.tobytes()
        if key not in self._models:
            self._models[key] = self.coder.fit(members)
        return self._models[key]

    def code(self, model: SubModel) -> np.ndarray:
        if model not in self._codes:
            self._codes[model] = model.code(self.tracks, model.members)
        return self._codes[model]

    def partition(self, labels: np.ndarray) -> Partition:
        """The length is that of the labels, the segments' motions and all tracks."""
        sizes = np.bincount(labels).tolist()
        outliers, *groups = np.split(labels.argsort(kind="stable"), np.cumsum(sizes[:-1]))
        models = [self.model(members) for members in groups]
        guided = label_costs(labels, self.near)[labels, np.arange(len(labels))].sum()
        nats = self._blind_share * blind_label_nats(sizes) + (1 - self._blind_share) * guided
        nats += self.alone[outliers].sum() + sum(map(self._nats, models))
        return Partition(labels, models, nats)

    def bits(self, partition: Partition) -> float:
        """The length with positions quantised to the noise level, which frees it of units."""
        return (partition.nats - self.tracks.counts.sum() * log(self.coder.noise)) / log(2)

    def saving(self, first: SubModel, second: SubModel, both: SubModel) -> float:
        """The nats saved by describing two groups as one."""
        labels = self._blind_share * blind_label_nats([len(first.members), len(second.members)])
        return self._nats(first) + self._nats(second) + labels - self._nats(both)

    def costs(self, partition: Partition) -> np.ndarray:
        """(label, landmark): the nats that each fitted landmark would take with each label."""
        codes = self.codes(partition)
        codes[0, self.vouched] = np.inf
        return codes + label_costs(partition.labels, self.near)

    def vouch_for(self, partition: Partition) -> None:
        """From now on, whatever `partition` explains stays in some segment."""
        codes = self.codes(partition)
        savings = self.alone - codes[partition.labels, np.arange(len(self.alone))]
        beyond_chance = CHANCE_SAVING if self.coder.family.views else -np.inf
        self.vouched = (partition.labels > 0) & (savings > beyond_chance)

    def codes(self, partition: Partition, others: Tracks | None = None) -> np.ndarray:
        """(label, landmark): the nats of each fitted track, or of `others`, under each label."""
        if others is None:
            return np.array([self.alone, *map(self.code, partition.models)])
        alone = self.whole.code_alone(others, self.coder.noise)
        return np.array([alone, *(model.code(others) for model in partition.models)])

    def _nats(self, model: SubModel) -> float:
        """A segment also pays for the share of the Markov chain's steps that leave it.

        A real border is a break in the motion, which few links cross. Without this, a part
        would be cut up for the sake of tracking errors that neighbours happen to share.
        """
        if model not in self._lengths:
            members, nats = model.members, model.nats
            if len(members) < self.smallest:
                nats = max(nats, self.alone[members].sum()) + model.price
            leaving = self._ties[members].sum() - (self._links[members].sum(0) ** 2).sum()
            self._lengths[model] = nats + self._nats_per_tie * leaving
        return self._lengths[model]


def blind_label_nats(sizes: list[int]) -> float:
    """To say which landmark has which label, without help from its neighbours."""
    arrangements = lgamma(sum(sizes) + len(sizes)) - lgamma(len(sizes))
    return arrangements - sum(lgamma(size + 1) for size in sizes)


def label_costs(labels: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(label, landmark): the surprise at each label, given those of the landmarks `near` it."""
    shares = (np.bincount(labels) + 0.5) / len(labels)
    slots = labels[near] * len(near) + np.arange(len(near))[:, None]
    votes = np.bincount(slots.ravel(), minlength=len(shares) * len(near)).reshape(len(shares), -1)
    return -np.log((1 - NEIGHBOURS_SAY) * shares[:, None] + NEIGHBOURS_SAY / near.shape[1] * votes)


def compact(labels: np.ndarray, smallest: int = 1) -> np.ndarray:
    """Close the gaps in the numbering. Segments below `smallest` become outliers."""
    kept = np.bincount(labels) >= smallest
    kept[0] = False
    return (kept.cumsum() * kept)[labels]
