"""A few landmarks, spread over the shape map, that stand for all (section 4.3 of the paper)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from napari_shapemaps.errors import InputError
from napari_shapemaps.imputation.filling import map_places, observed, predict_gaps
from napari_shapemaps.imputation.held_out import held_out_folds, some_positions
from napari_shapemaps.maps import ShapeMap
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.shapes import Alignment, align, farthest_first

if TYPE_CHECKING:
    import pandas as pd

Spread = Literal["map", "space", "random"]

SPREADS: dict[Spread, str] = {
    "map": "Over the shape map",
    "space": "Evenly in space",
    "random": "At random",
}
MAX_CHOSEN = 1000
MAX_CANDIDATES = 2000
"""Of more landmarks than this, a random sample stands for all."""
TARGETS = 48
"""Landmarks that are rebuilt for each fold of the error curve."""
BODIES, BENDING, AS_SEEN = 0.15, 0.6, 0.25
"""The shares of motion that are taken to be of clusters as bodies, smooth in space, and as seen."""
CLUSTER_WIDTH = 0.25
"""Of the usual distance between two landmarks in the map."""
OWN_VARIANCE = 0.02
"""The share of a landmark's motion that no other is taken to explain."""


@dataclass(frozen=True, eq=False)
class SamplingCurve:
    """How well each number of landmarks rebuilds the others, in held-out examples."""

    counts: np.ndarray
    spreads: tuple[str, ...]
    errors: np.ndarray
    """(spread, count): the mean distance of the rebuilt landmarks from the true ones."""
    units: str
    seed: int

    def table(self) -> "pd.DataFrame":
        """A row for each count, and a column for each spread."""
        import pandas as pd

        columns = dict(zip(self.spreads, self.errors, strict=True))
        return pd.DataFrame({"landmarks": self.counts} | columns)


def choose_landmarks(
    shape_map: ShapeMap, count: int, spread: Spread = "map", seed: int = 0
) -> np.ndarray:
    """Choose a few landmarks from which `impute` can rebuild the others.

    Parameters
    ----------
    shape_map
        The map of all landmarks.
    count
        How many to choose.
    spread
        "map", or for comparison "space" or "random".
    seed
        Of the random choices.

    Returns
    -------
    numpy.ndarray
        Their indices, the most telling first, so a smaller set is the start of a larger one.
    """
    if spread not in SPREADS:
        raise InputError(f"The spread must be one of {', '.join(SPREADS)}, not {spread!r}.")
    landmarks = observed(shape_map.landmarks)
    seen = np.flatnonzero(~landmarks.missing.all(0))
    if not 1 <= count <= min(len(seen), MAX_CHOSEN):
        raise InputError(f"Choose from 1 to {min(len(seen), MAX_CHOSEN):,} landmarks, not {count}.")
    candidates = np.random.default_rng(seed).permutation(seen)[:MAX_CANDIDATES]
    if spread == "random":
        return candidates[:count]
    candidates.sort()
    alignment = align(landmarks.select(candidates))
    if spread == "space":
        places, weights = np.ascontiguousarray(alignment.mean.T), np.ones(len(candidates))
        # The heaviest comes first: let that be the outermost.
        weights[np.linalg.norm(alignment.mean - alignment.mean.mean(0), axis=1).argmax()] = 2.0
        return candidates[farthest_first(places, weights, count, 0.0)]
    covariance = _assumed_covariance(map_places(shape_map)[candidates], alignment)
    return candidates[_most_telling_first(covariance, count)]


def sampling_curve(
    shape_map: ShapeMap,
    counts: ArrayLike | None = None,
    seed: int = 0,
    *,
    progress: Progress = silent,
) -> SamplingCurve:
    """Measure how well each number of landmarks rebuilds the others, in held-out examples.

    Parameters
    ----------
    shape_map
        The map of all landmarks. It is learned anew without each fold of the examples.
    counts
        The numbers of landmarks to try. By default 7, up to half of the landmarks or 100.
    seed
        Of the random choices.
    progress
        Told the share that is done. It may cancel.

    Returns
    -------
    SamplingCurve
        The mean error for each count, and for each way to spread the landmarks.
    """
    landmarks = observed(shape_map.landmarks)
    if counts is None:
        most = int(np.clip((~landmarks.missing.all(0)).sum() // 2, 2, 100))
        counts = np.geomspace(min(4, most), most, 7).round()
    counts = np.unique(np.asarray(counts, dtype=int))
    if len(counts) == 0 or counts[0] < 1 or counts[-1] >= landmarks.n_landmarks:
        raise InputError(f"Each count must be from 1 to {landmarks.n_landmarks - 1}.")
    rng = np.random.default_rng(seed)
    sums, totals = np.zeros((2, len(SPREADS), len(counts)))
    for learned, coords, report in held_out_folds(shape_map, progress):
        targets = some_positions(coords, rng, TARGETS)
        for row, spread in enumerate(SPREADS):
            order = choose_landmarks(learned, counts[-1], spread, int(rng.integers(2**31)))
            for column, count in enumerate(counts):
                report((row + column / len(counts)) / len(SPREADS), "Rebuilding from few")
                misses = rebuilding_errors(learned, coords, order[:count], targets)
                sums[row, column] += misses.sum()
                totals[row, column] += len(misses)
    errors = sums / np.where(totals > 0, totals, np.nan)
    return SamplingCurve(counts, tuple(SPREADS.values()), errors, landmarks.units, seed)


def rebuilding_errors(
    shape_map: ShapeMap, coords: np.ndarray, chosen: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """By how far the targets (example, landmark) are missed when only `chosen` are known."""
    kept = np.isin(np.arange(coords.shape[1]), chosen)
    positions, _ = predict_gaps(np.where(kept[:, None], coords, np.nan), shape_map, targets & ~kept)
    misses = np.linalg.norm(positions - coords, axis=-1)
    return misses[np.isfinite(misses)]


def _assumed_covariance(places: np.ndarray, alignment: Alignment) -> np.ndarray:
    """(landmark, landmark): a covariance of motion, with a mean variance of 1.

    Landmarks that are near in the map shift, turn and stretch as one, so each cluster calls for a
    few that lie far apart. All bend smoothly in space, and the examples show which move most.
    """
    positions = alignment.mean
    near = np.exp(-_relative_squares(places) / CLUSTER_WIDTH**2)
    levers = positions - near @ positions / near.sum(1, keepdims=True)
    bodies = near * (1 + _relative_products(levers)) / 2
    bending = np.exp(-_relative_squares(positions))
    moves = np.nan_to_num(alignment.coords - positions).swapaxes(0, 1).reshape(len(places), -1)
    seen = _relative_products(moves) * (2 + near) / 3  # trusted less between clusters
    return BODIES * bodies + BENDING * bending + AS_SEEN * seen


def _most_telling_first(covariance: np.ndarray, count: int) -> list[int]:
    """Pick, again and again, the landmark that explains most of the variance that is left.

    Unlike picking the farthest, this passes over outliers, which explain only themselves.
    """
    chosen: list[int] = []
    for _ in range(count):
        variances = covariance.diagonal() + OWN_VARIANCE
        gains = (np.vecdot(covariance, covariance) - covariance.diagonal() ** 2) / variances
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
    return chosen


def _relative_squares(points: np.ndarray) -> np.ndarray:
    squares = cdist(points, points, "sqeuclidean")
    return squares / (squares.mean() or 1.0)


def _relative_products(vectors: np.ndarray) -> np.ndarray:
    products = vectors @ vectors.T
    return products / (products.diagonal().mean() or 1.0)
