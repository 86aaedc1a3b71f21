"""Cutting a group of landmarks into parts that move differently."""

import numpy as np

from napari_shapemaps.motion.regions import Sites

COMPONENTS = 12
"""How many principal components of the residuals a cut is refined on."""
REFINEMENTS = 8
"""Rounds of expectation-maximisation."""


def likeliest_cut(
    places: np.ndarray,
    residuals: np.ndarray,
    noise: float,
    count: int,
    smallest: int,
    *hints: np.ndarray,
) -> np.ndarray | None:
    """Labels from 0 that cut a group into `count` parts, where its motion changes.

    Cuts start as slices across the `hints`, across the group's own axes, and across the ways in
    which its members depart from one motion. Expectation-maximisation then gives each part a
    region, and a departure that is linear in position. Unlike true motions, that is cheap enough to
    try from every start, and its soft labels let a border travel to a faint step.

    `places` and `residuals` have a row for each member. The result is None if every cut leaves a
    part below `smallest`.
    """
    departures, places = principal_scores(residuals)[:COMPONENTS], principal_scores(places)
    starts = np.array([sliced(along, count) for along in (*hints, *departures[:2], *places)])
    shares = (starts == np.arange(count)[:, None, None]).astype(float)
    shares, nats = _refined(shares, Sites(places.T), departures, noise**2)
    cuts = shares.argmax(0)[nats.argsort(kind="stable")]
    return next((cut for cut in cuts if np.bincount(cut, minlength=count).min() >= smallest), None)


def principal_scores(rows: np.ndarray) -> np.ndarray:
    """Turn points onto their principal axes.

    Parameters
    ----------
    rows
        (point, coordinate)

    Returns
    -------
    numpy.ndarray
        (axis, point): centred scores, the widest axis first.
    """
    centred = rows - rows.mean(0)
    if len(centred) < centred.shape[1]:
        variances, scores = np.linalg.eigh(centred @ centred.T)
        return (scores * np.sqrt(variances.clip(0))).T[::-1]
    return (centred @ np.linalg.eigh(centred.T @ centred)[1]).T[::-1]


def sliced(scores: np.ndarray, count: int) -> np.ndarray:
    """Cut points into equal slices, or into the two halves that leave least variance (Otsu).

    Parameters
    ----------
    scores
        (point,), centred.
    count
        How many slices.

    Returns
    -------
    numpy.ndarray
        (point,): the slice, from 0.
    """
    order, below = scores.argsort(kind="stable"), np.arange(1, len(scores))
    if count > 2:
        return order.argsort() * count // len(scores)
    between = scores[order].cumsum()[:-1] ** 2 / below / below[::-1]
    return (order.argsort() > between.argmax()).astype(int)


def _refined(
    shares: np.ndarray, sites: Sites, departures: np.ndarray, least_variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """`shares` (part, start, member) after refinement, and each start's nats given the positions.

    A part's fit needs only sums of the members' terms, and its log density is linear in the same
    terms. So each round is two matrix products, for all parts and starts at once.
    """
    design = np.vstack([sites.positions.T, np.ones(shares.shape[2])])
    width, energy = len(design), (departures**2).sum()
    terms = (design[:, None] * np.vstack([design, departures])).reshape(-1, shares.shape[2])
    for _ in range(REFINEMENTS):
        sums = (shares.reshape(-1, shares.shape[2]) @ terms.T).reshape(*shares.shape[:2], width, -1)
        regions, inverse = sites.forms(sums[..., :width])
        slopes = inverse @ sums[..., width:]
        left = energy - (slopes * sums[..., width:]).sum((0, 2, 3))
        variances = (left / departures.size).clip(least_variance)
        pulls = slopes / variances[:, None, None]
        forms = np.concatenate([regions - pulls @ slopes.mT / 2, pulls], -1)
        scores = (forms.reshape(-1, len(terms)) @ terms).reshape(shares.shape)
        shares = np.exp(scores - (best := scores.max(0)))
        shares /= (totals := shares.sum(0))
    places = regions.reshape(*shares.shape[:2], -1) @ sites.features.T
    nats = (np.logaddexp.reduce(places) - best - np.log(totals)).sum(1)
    return shares, nats + (departures.size * np.log(variances) + energy / variances) / 2
