"""Fill missing landmarks from their neighbours in the shape map (section 4.3 of the paper)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps.patches import fit_patches
from napari_shapemaps.maps.shape_map import ShapeMap
from napari_shapemaps.progress import Progress, map_in_threads, part, silent
from napari_shapemaps.shapes.completion import complete_shapes
from napari_shapemaps.shapes.matching import matched_columns
from napari_shapemaps.shapes.procrustes import align
from napari_shapemaps.shapes.shape_model import fit_shape_model

Method = Literal["map", "spatial", "covariance"]

METHODS: dict[Method, str] = {
    "map": "Shape map neighbours",
    "spatial": "Spatial neighbours",
    "covariance": "Full covariance",
}
NEIGHBOUR_COUNTS = (3, 5, 7, 10, 15, 23, 34)
PAPER_NEIGHBOURS = 5
MAX_NEIGHBOURS = 200
MAX_TRAINING = 256
"""Examples that each landmark's model learns from, spread over all that show the landmark."""
BATCH = 1024
"""Examples, to learn from or to fill, that are worked on at once."""
POWER = 1.0
_MEAN_OVER_RMS = 0.9  # of the length of a Gaussian vector: 0.89 in 2D, 0.92 in 3D
_UNFILLED = "gaps stay open: their example shows no other landmark, or the map never saw theirs."


def impute(
    landmarks: LandmarkSequence,
    shape_map: ShapeMap,
    *,
    method: Method = "map",
    neighbours: int | None = None,
    progress: Progress = silent,
) -> LandmarkSequence:
    """The landmarks with their gaps filled, marked in `filled` and each with an `uncertainty`.

    They may be the map's own examples or new ones. Landmarks of the map that they lack are added.
    The data choose how many neighbours count, unless `neighbours` is given. The paper's baselines
    are the methods "spatial" (its 5 nearest landmarks) and "covariance" (all landmarks).
    """
    landmarks, columns = _widened(landmarks, shape_map.landmarks)
    wanted = landmarks.missing[:, columns]
    evidence = observed(landmarks).coords[:, columns]
    positions, errors = predict_gaps(evidence, shape_map, wanted, method, neighbours, progress)
    found = np.zeros_like(landmarks.missing)
    found[:, columns] = np.isfinite(positions[..., 0])
    rows, known = np.nonzero(found[:, columns])
    coords = landmarks.coords.copy()
    coords[rows, columns[known]] = positions[rows, known]
    uncertainty = np.full(found.shape, np.nan)
    if landmarks.uncertainty is not None:
        uncertainty[:] = landmarks.uncertainty
    uncertainty[rows, columns[known]] = errors[rows, known]
    notes = [note for note in landmarks.notes if not note.endswith(_UNFILLED)]
    if left := int((landmarks.missing & ~found).sum()):
        notes.append(f"{left:,} {_UNFILLED}")
    return replace(
        landmarks,
        coords=coords,
        filled=found if landmarks.filled is None else found | landmarks.filled,
        pinned=None if landmarks.pinned is None else landmarks.pinned & ~found,
        uncertainty=uncertainty,
        notes=notes,
    )


def observed(landmarks: LandmarkSequence) -> LandmarkSequence:
    """Without imputed positions, which would confirm the model that they were made from."""
    if landmarks.filled is None or not landmarks.filled.any():
        return landmarks
    coords = np.where(landmarks.filled[..., None], np.nan, landmarks.coords)
    uncertainty = landmarks.uncertainty
    if uncertainty is not None:
        uncertainty = np.where(landmarks.filled, np.nan, uncertainty)
    return replace(landmarks, coords=coords, filled=None, uncertainty=uncertainty)


def predict_gaps(
    coords: np.ndarray,
    shape_map: ShapeMap,
    wanted: np.ndarray,
    method: Method = "map",
    neighbours: int | None = None,
    progress: Progress = silent,
) -> tuple[np.ndarray, np.ndarray]:
    """Each wanted position (example, landmark) as the example's other landmarks predict it.

    Returns positions and expected errors, both NaN where not wanted or not predictable.
    """
    if method not in METHODS:
        raise InputError(f"The method must be one of {', '.join(METHODS)}, not {method!r}.")
    if neighbours is not None and not 0 <= neighbours <= MAX_NEIGHBOURS:
        raise InputError(f"The number of neighbours must be from 1 to {MAX_NEIGHBOURS}.")
    training = observed(shape_map.landmarks)
    if method == "covariance":
        return _from_covariance(coords, training, wanted, progress)
    if method == "map":
        places, counts = shape_map.coords, NEIGHBOUR_COUNTS
    else:
        places, counts = align(training).mean, (PAPER_NEIGHBOURS,)
    counts = counts if not neighbours else (neighbours,)
    if neighbours == 0:
        counts = NEIGHBOUR_COUNTS
    tasks = sorted(_tasks(coords, training, places, wanted, counts[-1]), key=_Task.sizes)
    positions, errors = np.full(coords.shape, np.nan), np.full(wanted.shape, np.nan)

    def fill(batch: list[_Task]) -> None:
        members = np.array([task.members for task in batch])
        longest = max(len(task.queries) for task in batch)
        queries = np.array([np.resize(task.queries, longest) for task in batch])
        known = training.coords[
            np.array([task.lessons for task in batch])[..., None], members[:, None]
        ]
        shown = coords[queries[..., None], members[:, None]]
        shown[:, :, 0] = np.nan
        where = queries, members[:, :1]
        positions[where], errors[where] = _blend(
            known, shown, places[members] if method == "map" else None, counts
        )

    map_in_threads(fill, list(_batches(tasks)), progress, "Filling gaps")
    return positions, errors


def _from_covariance(
    coords: np.ndarray, training: LandmarkSequence, wanted: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    model = fit_shape_model(training, progress=part(progress, 0, 0.3))
    coords, wanted = coords[:, model.members], wanted[:, model.members]
    positions = np.full((len(coords), training.n_landmarks, training.n_dims), np.nan)
    errors = np.full(positions.shape[:2], np.nan)
    # Gaps are filled at once. A position that is there is hidden alone, in a copy of its example.
    gaps = np.isnan(coords[..., 0])
    turns = [None, *np.flatnonzero((wanted & ~gaps).any(0))]
    for done, hidden in enumerate(turns):
        turn = wanted & (gaps if hidden is None else ~gaps & (np.arange(gaps.shape[1]) == hidden))
        progress(0.3 + 0.7 * done / len(turns), "Filling gaps")
        filled, variance = complete_shapes(
            model.components, np.where(turn[..., None], np.nan, coords)
        )
        rows, columns = np.nonzero(turn & np.isfinite(filled[..., 0]))
        positions[rows, model.members[columns]] = filled[rows, columns]
        errors[rows, model.members[columns]] = _MEAN_OVER_RMS * np.sqrt(variance[rows, columns])
    return positions, errors


def _widened(
    landmarks: LandmarkSequence, known: LandmarkSequence
) -> tuple[LandmarkSequence, np.ndarray]:
    """With an empty landmark for each known one that is absent, and where each known one is."""
    columns = matched_columns(landmarks, known)
    absent = np.flatnonzero(columns < 0)
    if len(absent) == 0:
        return landmarks, columns
    columns[absent] = landmarks.n_landmarks + np.arange(len(absent))
    blanks = {"coords": np.nan, "confidence": 0, "pinned": 0, "filled": 0, "uncertainty": np.nan}
    wider = {
        field: np.insert(values, [landmarks.n_landmarks] * len(absent), blank, axis=1)
        for field, blank in blanks.items()
        if (values := getattr(landmarks, field)) is not None
    }
    names = [*landmarks.names, *(known.names[column] for column in absent)]
    labels = None if landmarks.labels is None else np.pad(landmarks.labels, (0, len(absent)))
    return replace(landmarks, names=names, labels=labels, **wider), columns


@dataclass(frozen=True, eq=False)
class _Task:
    members: np.ndarray
    """The landmark to predict, then its neighbours from the nearest."""
    lessons: np.ndarray
    """The training examples to learn from."""
    queries: np.ndarray
    """The examples to predict it in."""

    def sizes(self) -> tuple[int, int, int]:
        return len(self.members), len(self.lessons), len(self.queries).bit_length()


def _tasks(
    coords: np.ndarray,
    training: LandmarkSequence,
    places: np.ndarray,
    wanted: np.ndarray,
    count: int,
) -> Iterator[_Task]:
    """Group each landmark's gaps so that one set of neighbours serves every gap of a group."""
    shown, taught = ~np.isnan(coords[..., 0]), ~training.missing
    lengths = np.vecdot(places, places)
    for landmark in np.flatnonzero(wanted.any(0) & taught.any(0)):
        lessons = np.flatnonzero(taught[:, landmark])
        if len(lessons) > MAX_TRAINING:
            lessons = lessons[np.linspace(0, len(lessons) - 1, MAX_TRAINING).astype(int)]
        distances = lengths - 2 * places @ places[landmark]
        company = taught[lessons].sum(0)
        usable = (4 * company >= len(lessons)) & np.isfinite(distances)
        usable[landmark] = False
        order = np.flatnonzero(usable)[np.argsort(distances[usable])]
        waiting = np.flatnonzero(wanted[:, landmark])
        while len(waiting):
            group = waiting[:BATCH]
            near = order[(2 * shown[group].sum(0) > len(group))[order]][:count]
            served = _enough(shown[np.ix_(group, near)], count)
            if not served.any():
                near = order[shown[group[0], order]][:count]
                served = _enough(shown[np.ix_(group, near)], len(near))
                served[0] = True
            if len(near):
                yield _Task(np.append(landmark, near), lessons, group[served])
            waiting = np.setdiff1d(waiting, group[served], assume_unique=True)


def _enough(shown: np.ndarray, count: int) -> np.ndarray:
    return (2 * shown.sum(1) > count) & (shown[:, :10].sum(1) >= min(count, 4))


def _batches(tasks: list[_Task]) -> Iterator[list[_Task]]:
    for (_, lessons, bits), alike in groupby(tasks, _Task.sizes):
        group, step = list(alike), max(1, BATCH // (lessons + 2**bits))
        yield from (group[start : start + step] for start in range(0, len(group), step))


def _blend(
    known: np.ndarray, shown: np.ndarray, places: np.ndarray | None, counts: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Predict from each number of neighbours, and trust each by its expected error."""
    guesses = []
    for size in sorted({min(count + 1, known.shape[2]) for count in counts}):
        patches = fit_patches(known[:, :, :size], None if places is None else places[:, :size])
        guesses.append(patches.predict(shown[:, :, :size]))
    positions, errors = map(np.array, zip(*guesses, strict=True))
    ranks = np.nan_to_num(np.maximum(errors, 1e-300), nan=np.inf)
    weights = (ranks.min(0) / ranks) ** (POWER * 2 * np.sqrt(known.shape[1] * known.shape[3]))
    weights /= weights.sum(0)
    return (weights[..., None] * positions).sum(0), (weights * errors).sum(0)
