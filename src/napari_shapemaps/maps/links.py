"""The default kernel: how readily each landmark joins each subset."""

from math import log

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from napari_shapemaps.maps.subsets import Subsets
from napari_shapemaps.motion import principal_scores, smallest_in_rows, tempered
from napari_shapemaps.progress import Progress, part

LINKS = 16
"""Each landmark is linked to this many subsets, which keeps the kernel sparse."""
WIDE_LINKS = 32
"""It is also linked to each of this many, by a wide kernel that lays unlike parts out in order."""
WIDE_WEIGHT = 5.0
"""Of the wide links beside the close ones. With less, all parts lie about equally far apart."""


def link_kernel(subsets: Subsets, progress: Progress) -> sparse.csr_array:
    """(landmark, subset): eq. 7 for each landmark's cheapest subsets, and then the wide links."""
    cheapest, nats = _coded(subsets, part(progress, 0.0, 0.6))
    if subsets.cover(nats[:, 0]):
        cheapest, nats = _coded(subsets, part(progress, 0.6, 1.0))
    tracks = subsets.tracks
    savings = subsets.one_body.code_alone(tracks, subsets.fitter.noise) - nats[:, 0]
    belonging = expit(tempered(savings, tracks.counts))[:, None]
    shares = softmax(-nats / _bandwidth(subsets, nats), 1)
    starts = np.arange(len(nats) + 1) * nats.shape[1]
    shape = (len(nats), len(subsets.motions))
    close = sparse.csr_array((shares.ravel(), cheapest.ravel(), starts), shape)
    # Even an outlier keeps a trace of its wide links, so that the Markov chain stays connected.
    ties = belonging + 1e-3
    wide = close @ _likeness(subsets, ties[:, 0] @ close) * ties * WIDE_WEIGHT
    return sparse.hstack([close * belonging, sparse.csr_array(wide)], "csr")


def close_links(kernel: sparse.csr_array) -> sparse.csr_array:
    """The kernel without its wide links."""
    return kernel[:, :-WIDE_LINKS]


def _coded(subsets: Subsets, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's cheapest subsets, and its nats with those."""

    def code(chunk: np.ndarray) -> np.ndarray:
        nats = subsets.codes(chunk)
        cheapest = smallest_in_rows(nats, LINKS)
        return np.stack([cheapest, np.take_along_axis(nats, cheapest, 1)], 1)

    coded = subsets.tracks.for_each(code, subsets.sample, progress, "Coding landmarks")
    return coded[:, 0].astype(int), coded[:, 1]


def _bandwidth(subsets: Subsets, ascending: np.ndarray) -> float:
    """In nats: enough to reach most of the subsets that a typical landmark belongs to."""
    if subsets.settings.bandwidth:
        return subsets.settings.bandwidth * log(2)
    held = sum(len(motion.members) for motion in subsets.motions) / len(subsets.sample)
    reach = min(round(0.6 * held), ascending.shape[1] - 1)
    return max(float(np.median(ascending[:, reach] - ascending[:, 0])), 1.0)


def _likeness(subsets: Subsets, loads: np.ndarray) -> np.ndarray:
    """(subset, `WIDE_LINKS`): how alike each subset moves with a few that stand for all.

    `loads` is how many landmarks each serves. Likeness falls with the relative motion of two
    subsets, which is how much the distances between their rigid frames vary.
    """
    frames = np.stack([motion.frame(subsets.tracks) for motion in subsets.motions], 1)
    _, count, corners, dims = frames.shape
    # The few are spread evenly by load along the main way in which motions differ.
    paths = (frames - frames.mean(0)).mean(2).swapaxes(0, 1).reshape(count, -1)
    order = principal_scores(paths)[0].argsort(kind="stable")
    shares = loads[order].cumsum() / loads.sum()
    few = order[shares.searchsorted((np.arange(WIDE_LINKS) + 0.5) / WIDE_LINKS)]
    distances = (cdist(each.reshape(-1, dims), each[few].reshape(-1, dims)) for each in frames)
    # Sums of changes from the first example: all distances at once would not fit the cache.
    first = next(distances)
    sums, squares = np.zeros((2, *first.shape))
    for change in distances:
        change -= first
        sums += change
        squares += np.square(change, out=change)
    variances = (squares - sums**2 / len(frames)).reshape(count, corners, -1).sum(1)
    apart = np.sqrt(variances.reshape(count, -1, corners).sum(2).clip(0) / len(frames)) / corners
    return softmax(-apart / (apart[few].mean() / 2 + subsets.fitter.noise), 1)
