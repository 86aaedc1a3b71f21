"""Predict positions from the neighbours that each example shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from napari_shapemaps.imputation.local_models import TINY, fit_local_models
from napari_shapemaps.progress import Progress, map_in_threads, part

MAX_TRAINING = 256
"""Examples that each landmark's model learns from, spread over all that show the landmark."""
BATCH = 1024
"""Examples, to learn from or to fill, that are worked on at once."""
SEEN_TOGETHER = 0.25
"""The share of a landmark's examples that must show a neighbour, for that to tell anything."""
NEAREST, FOR_A_POSE = 10, 4
"""Of so many nearest neighbours, an example must show so many."""
ORDINARY = 2.5
"""The surprise up to which a model's error in training is taken to hold."""


@dataclass(frozen=True, eq=False)
class _Task:
    members: np.ndarray
    """The landmark to predict, then its neighbours from the nearest."""
    training_rows: np.ndarray
    """The training examples to learn from."""
    queries: np.ndarray
    """The examples to predict it in."""

    def sizes(self) -> tuple[int, int, int]:
        """Tasks that agree in these are stacked, with their queries padded to less than twice."""
        return len(self.members), len(self.training_rows), len(self.queries).bit_length()


def predict_from_neighbours(
    coords: np.ndarray,
    wanted: np.ndarray,
    training: np.ndarray,
    places: np.ndarray,
    counts: Sequence[int],
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Positions and their expected errors, from so many landmarks nearest among `places`."""
    found = _tasks(coords, wanted, training, places, max(counts), part(progress, 0, 0.1))
    batches = list(_batches(sorted(found, key=_Task.sizes)))
    positions, errors = np.full(coords.shape, np.nan), np.full(wanted.shape, np.nan)

    def fill(batch: list[_Task]) -> None:
        members = np.array([task.members for task in batch])
        training_rows = np.array([task.training_rows for task in batch])
        longest = max(len(task.queries) for task in batch)
        queries = np.array([np.resize(task.queries, longest) for task in batch])
        known = training[training_rows[..., None], members[:, None]]
        shown = coords[queries[..., None], members[:, None]]
        shown[:, :, 0] = np.nan
        where = queries, members[:, :1]
        positions[where], errors[where] = _blend(known, shown, places[members], counts)

    map_in_threads(fill, batches, part(progress, 0.1, 1), "Filling gaps")
    return positions, errors


def _tasks(
    coords: np.ndarray,
    wanted: np.ndarray,
    training: np.ndarray,
    places: np.ndarray,
    count: int,
    progress: Progress,
) -> Iterator[_Task]:
    """For each landmark with gaps: what to learn from, and which neighbours to use where."""
    shown, trained = ~np.isnan(coords[..., 0]), ~np.isnan(training[..., 0])
    squares = np.where(shown.any(0), np.vecdot(places, places), np.nan)
    for landmark in np.flatnonzero(wanted.any(0) & trained.any(0)):
        progress(landmark / len(places), "Finding neighbours")
        rows = np.flatnonzero(trained[:, landmark])
        if len(rows) > MAX_TRAINING:
            rows = rows[np.linspace(0, len(rows) - 1, MAX_TRAINING).astype(int)]
        distances = squares - places @ (2 * places[landmark])  # squared, less a constant
        distances[landmark] = np.nan
        order = np.argsort(distances)[: np.isfinite(distances).sum()]
        order = order[(trained[rows].mean(0) >= SEEN_TOGETHER)[order]]
        for near, queries in _groups(np.flatnonzero(wanted[:, landmark]), shown, order, count):
            yield _Task(np.append(landmark, near), rows, queries)


def _groups(
    waiting: np.ndarray, shown: np.ndarray, order: np.ndarray, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of up to `count` neighbours from `order`, each with the examples that it serves.

    Those that most examples show are tried first, and failing that the first example's own.
    """
    while len(waiting):
        group = waiting[:BATCH]
        near = order[(2 * shown[group].sum(0) > len(group))[order]][:count]
        served = _served(shown[np.ix_(group, near)], min(count, len(order)))
        if not served.any():
            near = order[shown[group[0], order]][:count]
            served = _served(shown[np.ix_(group, near)], len(near))
            if len(near) < count:  # an example that shows other landmarks must get to use them
                served &= shown[np.ix_(group, order)].sum(1) <= len(near)
            served[0] = True
        if len(near):
            yield near, group[served]
        waiting = np.concatenate([group[~served], waiting[BATCH:]])


def _served(shown: np.ndarray, count: int) -> np.ndarray:
    """The examples that show most of these neighbours, and enough of the nearest to fix a pose."""
    return (2 * shown.sum(1) > count) & (shown[:, :NEAREST].sum(1) >= min(count, FOR_A_POSE))


def _batches(tasks: list[_Task]) -> Iterator[list[_Task]]:
    for (_, n_training, bits), alike in groupby(tasks, _Task.sizes):
        group, step = list(alike), max(1, BATCH // (n_training + 2**bits))
        yield from (group[start : start + step] for start in range(0, len(group), step))


def _blend(
    known: np.ndarray, shown: np.ndarray, places: np.ndarray, counts: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Predict from each number of neighbours, and trust each by its expected error."""
    sizes = sorted({min(count + 1, known.shape[2]) for count in counts})
    guesses = [
        fit_local_models(known[:, :, :size], places[:, :size]).predict(shown[:, :, :size])
        for size in sizes
    ]
    positions, errors, surprises = map(np.array, zip(*guesses, strict=True))
    errors = np.maximum(errors, TINY)
    doubts = np.nan_to_num(errors, nan=1 / TINY) * np.maximum(surprises / ORDINARY, 1)
    # The more examples measured the errors, the more a small difference between them counts.
    weights = (doubts.min(0) / doubts) ** np.sqrt(known.shape[1] * known.shape[3])
    weights /= weights.sum(0)
    expected = np.exp(np.where(weights > 1e-6, weights * np.log(errors * surprises), 0).sum(0))
    return (weights[..., None] * positions).sum(0), expected
