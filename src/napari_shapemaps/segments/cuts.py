"""Ways to cut a group of landmarks in two."""

import numpy as np
from scipy.special import expit

from napari_shapemaps.motion import GroupMotion
from napari_shapemaps.segments.partitions import PartitionCoder
from napari_shapemaps.segments.regions import region_forms

REFINEMENTS = 8
COMPONENTS = 8
"""How many principal components of the residuals a cut is refined on."""


def best_cut(
    coder: PartitionCoder, members: np.ndarray, coords: np.ndarray
) -> tuple[GroupMotion, GroupMotion]:
    """The two halves that describe `members` most briefly. `coords` are places in the map.

    Cuts start across the map, across the group's own axes, and by how the members depart from one
    motion. The map's cut, and the best that any start is refined to, get their true lengths.
    """
    sides = [_halves(_principal(coords)[:, 0])]
    if len(members) >= 2 * coder.smallest:
        tracks, whole = coder.tracks.take(members), coder.motion(members)
        if whole.has_depth:  # depths may have absorbed the cut
            whole = coder.fitter.fit(members, coder.fitter.family.free)
        inner, residuals, _, _ = whole.place(tracks)
        departures = _principal((residuals * np.sqrt(whole.weights)).reshape(-1, len(members)).T)
        starts = [*sides, *map(_halves, [*departures.T[:2], *_principal(tracks.positions).T])]
        sides += _refined(coder, members, np.array(starts), inner.T, departures[:, :COMPONENTS])
    cuts = [(coder.motion(members[side]), coder.motion(members[~side])) for side in sides]
    return min(cuts, key=lambda cut: coder.nats_apart(*cut))


def _refined(
    coder: PartitionCoder,
    members: np.ndarray,
    starts: np.ndarray,
    inner: np.ndarray,
    departures: np.ndarray,
) -> list[np.ndarray]:
    """The likeliest cut, if any, that expectation-maximisation reaches from the `starts`.

    Each half has a region, and departs from the whole by a linear function of its coordinates.
    Unlike the true motions, that is cheap enough to try from every start at once.
    """
    least, features = coder.fitter.noise**2, coder.features[members]
    design = np.c_[_principal(inner[:, :-1]), inner[:, -1]]
    ridge = np.diag([*[least] * (design.shape[1] - 1), 1e-6])
    shares = starts.astype(float)
    for _ in range(REFINEMENTS):
        weights = np.stack([shares, 1 - shares])
        weighted = weights[..., None, :] * design.T
        errors = design @ np.linalg.solve(weighted @ design + ridge, weighted @ departures)
        errors -= departures
        squares = np.vecdot(errors, errors)
        variances = ((weights * squares).sum((0, 2)) / departures.size).clip(least)[:, None]
        places = region_forms(weights, features, coder.reach) @ features.T
        scores = places - squares / variances / 2
        shares = expit(scores[0] - scores[1])
    likelihoods = (np.logaddexp(*scores) - np.logaddexp(*places)).sum(1)
    likelihoods -= departures.size / 2 * np.log(variances[:, 0])
    sides = shares[(-likelihoods).argsort(kind="stable")] > 0.5
    return [side for side in sides if min(side.sum(), (~side).sum()) >= coder.smallest][:1]


def _principal(rows: np.ndarray) -> np.ndarray:
    """The rows' scores on their principal axes, the widest first."""
    centred = rows - rows.mean(0)
    if len(centred) < centred.shape[1]:
        variances, scores = np.linalg.eigh(centred @ centred.T)
        return (scores * np.sqrt(variances.clip(0)))[:, ::-1]
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]


def _halves(scores: np.ndarray) -> np.ndarray:
    """Cut centred scores where that leaves the least variance (Otsu's rule)."""
    order, below = scores.argsort(kind="stable"), np.arange(1, len(scores))
    between = scores[order].cumsum()[:-1] ** 2 / below / below[::-1]
    return order.argsort() > between.argmax()
