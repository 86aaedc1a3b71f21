"""Ways to cut a group of landmarks into parts."""

import numpy as np
from scipy.special import logsumexp

from napari_shapemaps.motion import GroupMotion
from napari_shapemaps.segments.partitions import PartitionCoder
from napari_shapemaps.segments.regions import region_forms

REFINEMENTS = 4
"""For each part."""
COMPONENTS = 12
"""How many principal components of the residuals a cut is refined on."""


def best_halves(
    coder: PartitionCoder, members: np.ndarray, coords: np.ndarray
) -> tuple[GroupMotion, GroupMotion]:
    """The map's own cut in two or the likeliest other, whichever describes `members` best."""
    cuts = [_sliced(_principal(coords)[:, 0], 2), *likely_cuts(coder, members, coords, 2)[:1]]
    halves = [tuple(coder.motion(members[cut == half]) for half in (0, 1)) for cut in cuts]
    first, second = min(halves, key=lambda pair: coder.nats_apart(*pair))
    return first, second


def likely_cuts(
    coder: PartitionCoder, members: np.ndarray, coords: np.ndarray, count: int
) -> list[np.ndarray]:
    """Labels from 0 that cut `members` into `count` parts, the likeliest first.

    `coords` are their places in the map. Cuts start across the map, across the group's own axes,
    and by how the members depart from one motion. Expectation-maximisation then gives each part a
    region, and a departure that is linear in position. Unlike true motions, that is cheap enough
    to try from every start at once.
    """
    if len(members) < count * coder.smallest:
        return []
    tracks, whole = coder.tracks.take(members), coder.motion(members)
    if whole.has_depth:  # which may have absorbed the cut
        whole = coder.fitter.fit(members, coder.fitter.family.free)
    inner, residuals, _, _ = whole.place(tracks)
    residuals = (residuals * np.sqrt(whole.weights)).reshape(-1, len(members))
    departures = _principal(residuals.T)[:, :COMPONENTS]
    axes = [_principal(coords)[:, 0], *departures.T[:2], *_principal(tracks.positions).T]
    starts = np.array([_sliced(along, count) for along in axes])
    shares = (starts == np.arange(count)[:, None, None]).astype(float)  # (part, start, landmark)
    least, features = coder.fitter.noise**2, coder.features[members]
    design = np.c_[_principal(inner[:-1].T), inner[-1]]
    ridge = np.diag([*[least] * (design.shape[1] - 1), 1e-6])
    for _ in range(REFINEMENTS * count):
        weighted = shares[..., None, :] * design.T
        errors = design @ np.linalg.solve(weighted @ design + ridge, weighted @ departures)
        errors -= departures
        squares = np.vecdot(errors, errors)
        variances = ((shares * squares).sum((0, 2)) / departures.size).clip(least)
        places = region_forms(shares, features, coder.reach) @ features.T
        scores = places - squares / variances[:, None] / 2
        shares = np.exp(scores - scores.max(0))
        shares /= shares.sum(0)
    nats = (logsumexp(places, 0) - logsumexp(scores, 0)).sum(1)
    nats += departures.size / 2 * np.log(variances)
    cuts = shares.argmax(0)[nats.argsort(kind="stable")]
    return [cut for cut in cuts if np.bincount(cut, minlength=count).min() >= coder.smallest]


def _principal(rows: np.ndarray) -> np.ndarray:
    """The rows' scores on their principal axes, the widest first."""
    centred = rows - rows.mean(0)
    if len(centred) < centred.shape[1]:
        variances, scores = np.linalg.eigh(centred @ centred.T)
        return (scores * np.sqrt(variances.clip(0)))[:, ::-1]
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]


def _sliced(scores: np.ndarray, count: int) -> np.ndarray:
    """Equal slices along centred scores; halves part where that leaves least variance (Otsu)."""
    order, below = scores.argsort(kind="stable"), np.arange(1, len(scores))
    if count > 2:
        return order.argsort() * count // len(scores)
    between = scores[order].cumsum()[:-1] ** 2 / below / below[::-1]
    return (order.argsort() > between.argmax()).astype(int)
