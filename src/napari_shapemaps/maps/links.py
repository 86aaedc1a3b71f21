"""The default kernel: how readily each landmark joins each subset."""

from math import log

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from napari_shapemaps.maps.subsets import Subsets
from napari_shapemaps.motion import TAIL, smallest, tempered
from napari_shapemaps.progress import Progress, map_in_threads, part

LINKS = 16
"""Each landmark is linked to this many subsets, which keeps the kernel sparse."""
WIDE_LINKS = 32
"""It is also linked to each of this many, by a wide kernel that lays unlike parts out in order."""
WIDE_POWER = 0.75
"""A wide link weakens as this power of the misfit, so the map shows coupling at any scale."""
WIDE_WEIGHT = 4.0
"""Of the wide links beside the close ones. With less, all parts lie about equally far apart."""


def link_kernel(subsets: Subsets, progress: Progress) -> sparse.csr_array:
    """(landmark, subset): eq. 7 for each landmark's cheapest subsets, and then the wide links."""
    cheapest, close, wide = _coded(subsets, part(progress, 0.0, 0.6))
    if subsets.cover(close[:, 0]):
        cheapest, close, wide = _coded(subsets, part(progress, 0.6, 1.0))
    tracks = subsets.tracks
    savings = subsets.one_body.code_alone(tracks, subsets.fitter.noise) - close[:, 0]
    belonging = expit(tempered(savings, tracks.counts))[:, None]
    shares = softmax(-close / _bandwidth(subsets, close), 1) * belonging
    starts = np.arange(len(close) + 1) * close.shape[1]
    shape = (len(close), len(subsets.motions))
    links = sparse.csr_array((shares.ravel(), cheapest.ravel(), starts), shape)
    # A large misfit costs its logarithm for each number in a track, so this falls as a power of it.
    spread = (tracks.counts[:, None] + TAIL) / WIDE_POWER
    # Even an outlier keeps a trace of its wide links, so that the Markov chain stays connected.
    wide = softmax(-wide / spread, 1) * (belonging + 1e-3) * WIDE_WEIGHT
    return sparse.hstack([links, sparse.csr_array(wide)], "csr")


def close_links(kernel: sparse.csr_array) -> sparse.csr_array:
    """The kernel without its wide links."""
    return kernel[:, :-WIDE_LINKS]


def _coded(subsets: Subsets, progress: Progress) -> list[np.ndarray]:
    """Each landmark's cheapest subsets, its nats with those, and with the widely linked."""

    def code(chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nats = subsets.codes(chunk)
        cheapest, wide = smallest(nats, LINKS), np.arange(WIDE_LINKS) % nats.shape[1]
        return cheapest, np.take_along_axis(nats, cheapest, 1), nats[:, wide]

    chunks = [subsets.sample, *subsets.tracks.chunks_without(subsets.sample)]
    coded = map_in_threads(code, chunks, progress, "Coding landmarks")
    order = np.concatenate(chunks).argsort()
    return [np.concatenate(parts)[order] for parts in zip(*coded, strict=True)]


def _bandwidth(subsets: Subsets, ascending: np.ndarray) -> float:
    """In nats: enough to reach most of the subsets that a typical landmark belongs to."""
    if subsets.settings.bandwidth:
        return subsets.settings.bandwidth * log(2)
    held = sum(len(motion.members) for motion in subsets.motions) / len(subsets.sample)
    reach = min(round(0.6 * held), ascending.shape[1] - 1)
    return max(float(np.median(ascending[:, reach] - ascending[:, 0])), 1.0)
