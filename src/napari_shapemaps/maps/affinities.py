"""The default kernel: grow cheap subsets among neighbours, and code every landmark with each."""

from dataclasses import replace
from math import inf, log

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from napari_shapemaps.maps.settings import MapSettings
from napari_shapemaps.motion import LEAST_NOISE, Coder, SubModel, Tracks, Whole, smallest, tempered
from napari_shapemaps.progress import Progress, map_in_threads, part

LINKS = 16
"""Each landmark is linked to this many subsets, which keeps the kernel sparse."""
WIDE_LINKS = 32
"""It is also linked to each of this many, by a wide kernel that lays unlike parts out in order."""
LEAST_WEIGHT = 1e-3
"""What an outlier keeps of its wide links, so that the Markov chain stays connected."""
FINEST = 0.02
"""Errors below this share of the motion between parts count as noise, however clean the data."""
SMALL = 4
"""Subsets up to this size stay as first chosen: they may already hold a whole part."""


def subset_size(settings: MapSettings, landmarks: int) -> int:
    """The paper's k. More landmarks allow larger subsets, which average more noise away."""
    usual = np.clip(round(landmarks**0.5 / 2), settings.family.smallest_subset, 12)
    return settings.subset_size or int(usual)


class Subsets:
    """Groups of neighbours that are cheap to code together, and the noise level that they show."""

    def __init__(
        self, tracks: Tracks, settings: MapSettings, least_noise: float, progress: Progress
    ) -> None:
        self.tracks, self.settings = tracks, settings
        self.sample = tracks.sample(settings.seed)
        fitted, family = tracks.take(self.sample), settings.family
        self.size = subset_size(settings, len(fitted))
        self.whole = Whole.of(fitted, family)
        self.floor = max(least_noise / tracks.unit, FINEST * self.whole.error, LEAST_NOISE)
        self.coder = Coder(fitted, replace(family, loosest=inf), self.floor, self.whole.error)
        self._adopt(self._grow(part(progress, 0.0, 0.7)), robust=False)
        if self.size > SMALL and not family.views:
            self._adopt(self._widen(part(progress, 0.7, 1.0)), robust=True)

    @property
    def noise(self) -> float:
        """In the landmarks' units."""
        return self.settings.noise or self.coder.noise * self.tracks.unit

    def kernel(self, progress: Progress) -> sparse.csr_array:
        """How readily each landmark joins each subset (eq. 7), and then the wide links."""
        chunks = [self.sample, *self.tracks.chunks_without(self.sample)]
        coded = map_in_threads(self._code, chunks, progress, "Coding landmarks")
        order = np.concatenate(chunks).argsort()
        cheapest, close, wide = (np.concatenate(parts)[order] for parts in zip(*coded, strict=True))
        bandwidth = self._bandwidth(close)
        savings = self.whole.code_alone(self.tracks, self.coder.noise) - close[:, 0]
        belonging = expit(tempered(savings, self.tracks.counts))[:, None]
        shares = softmax(-close / bandwidth, 1) * belonging
        starts = np.arange(len(close) + 1) * close.shape[1]
        shape = (len(close), len(self.models))
        links = sparse.csr_array((shares.ravel(), cheapest.ravel(), starts), shape)
        spread = max(np.quantile(wide - close[:, :1], 0.25), 1.0)
        wide = softmax(-wide / spread, 1) * (belonging + LEAST_WEIGHT)
        return sparse.hstack([links, sparse.csr_array(wide)], "csr")

    def _bandwidth(self, ascending: np.ndarray) -> float:
        """In nats: enough to reach most of the subsets that a typical landmark belongs to."""
        if self.settings.bandwidth:
            return self.settings.bandwidth * log(2)
        held = sum(len(model.members) for model in self.models) / len(self.sample)
        reach = min(round(0.6 * held), ascending.shape[1] - 1)
        return max(float(np.median(ascending[:, reach] - ascending[:, 0])), 1.0)

    def _code(self, chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each landmark's cheapest subsets, its nats with those, and with the widely linked."""
        tracks, fitted = self.tracks.take(chunk), chunk is self.sample
        nats = np.stack([m.code(tracks, m.members if fitted else None) for m in self.models], 1)
        cheapest, wide = smallest(nats, LINKS), np.arange(WIDE_LINKS) % len(self.models)
        return cheapest, np.take_along_axis(nats, cheapest, 1), nats[:, wide]

    def _fit(self, members: np.ndarray) -> SubModel:
        return self.coder.fit(members, self.coder.family.subset_rungs)

    def _grow(self, progress: Progress) -> list[SubModel]:
        """Around each of some landmarks, the neighbours that one motion codes most cheaply."""
        fitted, size = self.coder.tracks, self.size
        count = np.clip(len(fitted) // 4, 128, 400)
        anchors = np.random.default_rng(self.settings.seed).permutation(len(fitted))[:count]
        models: list[SubModel] = []
        for near in fitted.take(anchors).nearest(fitted, 4 * size):
            progress(len(models) / len(anchors), "Growing subsets")
            around = fitted.take(near)
            chosen = np.arange(size) if self.coder.family.views else _steadiest(around)[:size]
            if size > SMALL:
                chosen = self._fit(near[chosen]).code(around, chosen).argsort()[:size]
            models.append(self._fit(near[chosen]))
        return models

    def _widen(self, progress: Progress) -> list[SubModel]:
        """Double each subset with the landmarks that no other serves much better.

        Wider subsets link a part from end to end, and see errors that close neighbours share.
        """
        nats = np.array([model.code(self.coder.tracks, model.members) for model in self.models])
        models: list[SubModel] = []
        best = nats.min(0)
        # Every subset serves an outlier equally badly, which must not count in its favour.
        strays = best > self.whole.code_alone(self.coder.tracks, self.coder.noise)
        for regrets in nats - best + 1e6 * strays:
            progress(len(models) / len(nats), "Growing subsets")
            models.append(self._fit(regrets.argsort(kind="stable")[: 2 * self.size]))
        return models

    def _adopt(self, models: list[SubModel], robust: bool) -> None:
        """Learn the noise level from these subsets, and fit them again at that level.

        Only a subset fitted at a fair noise level can be `robust`, and discount its misfits.
        """
        given = self.settings.noise
        noise = given / self.tracks.unit if given else self._typical_error(models, robust)
        self.coder = replace(self.coder, family=self.settings.family, noise=max(noise, LEAST_NOISE))
        self.models = [self._fit(model.members) for model in models]

    def _typical_error(self, models: list[SubModel], robust: bool) -> float:
        errors = np.zeros(len(models))
        for index, model in enumerate(models):
            group = self.coder.tracks.take(model.members)
            free = max(group.counts.sum() - model.parameters, 1)
            squares = model.place(group)[2] * (model.weights if robust else 1.0)
            errors[index] = np.sqrt(squares.sum() / free)
        # Subsets around outliers, which may be most of them, say nothing about the noise.
        sound = errors <= 5 * max(np.quantile(errors, 0.03), self.floor)
        return max(float(np.median(errors[sound])), self.floor)


def close_links(kernel: sparse.csr_array) -> sparse.csr_array:
    """The kernel without its wide links."""
    return kernel[:, :-WIDE_LINKS]


def _steadiest(around: Tracks) -> np.ndarray:
    """Neighbours in order of how little their distance from the first varies, near ones ahead."""
    distances = np.sqrt(((around.points - around.points[..., :1]) ** 2).sum(1))
    both = around.seen * around.seen[:, :1]
    shared = both.sum(0)
    changes = distances - (both * distances).sum(0) / shared.clip(1)
    variances = (both * changes**2).sum(0) / (shared - 1).clip(1) + (shared < 2)
    return (variances * np.arange(len(around)) ** 0.5).argsort(kind="stable")
