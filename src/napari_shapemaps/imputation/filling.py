"""Fill missing landmarks from their neighbours in the shape map (section 4.3 of the paper)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.imputation.neighbour_prediction import predict_from_neighbours
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps import ShapeMap
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.shapes import align, complete_shapes, fit_shape_model, matched_columns

Method = Literal["map", "spatial", "covariance"]

METHODS: dict[Method, str] = {
    "map": "Shape map neighbours",
    "spatial": "Spatial neighbours",
    "covariance": "Full covariance",
}
NEIGHBOUR_COUNTS = (3, 5, 7, 10, 15, 23, 34)
"""Each is tried, and counts by how well it predicts."""
PAPER_NEIGHBOURS = 5
MAX_NEIGHBOURS = 200
LONGEST_DIFFUSION = 50
"""Steps. Without a limit, the first gap between two bodies would hide all else."""
SPACE_WEIGHT = 0.3
"""Landmarks that the map does not tell apart are ranked by their distance in space."""
_MEAN_OVER_RMS = 0.9  # of the length of a Gaussian vector: 0.89 in 2D, 0.92 in 3D
_UNFILLED = "gaps stay open: their example shows nothing that the map often saw with the landmark."


def impute(
    landmarks: LandmarkSequence,
    shape_map: ShapeMap,
    *,
    method: Method = "map",
    neighbours: int | None = None,
    progress: Progress = silent,
) -> LandmarkSequence:
    """Fill the gaps in landmarks from their neighbours in a shape map.

    Parameters
    ----------
    landmarks
        The map's own examples or new ones. Landmarks of the map that they lack are added.
    shape_map
        The map, whose examples the models learn from.
    method
        "map", or one of the paper's baselines: "spatial" (the 5 nearest landmarks) and
        "covariance" (all landmarks).
    neighbours
        How many neighbours count. By default the data choose.
    progress
        Told the share that is done. It may cancel.

    Returns
    -------
    LandmarkSequence
        With each filled position marked in `filled` and given an `uncertainty`.
    """
    landmarks, columns = _with_absent_added(landmarks, shape_map.landmarks)
    wanted, evidence = landmarks.missing[:, columns], observed(landmarks).coords[:, columns]
    positions = np.full(landmarks.coords.shape, np.nan)
    errors = np.full(landmarks.missing.shape, np.nan)
    positions[:, columns], errors[:, columns] = predict_gaps(
        evidence, shape_map, wanted, method, neighbours, progress
    )
    found = np.isfinite(positions[..., 0])
    earlier_errors = np.nan if landmarks.uncertainty is None else landmarks.uncertainty
    notes = [note for note in landmarks.notes if not note.endswith(_UNFILLED)]
    if left := int((landmarks.missing & ~found).sum()):
        notes.append(f"{left:,} {_UNFILLED}")
    return replace(
        landmarks,
        coords=np.where(found[..., None], positions, landmarks.coords),
        filled=found if landmarks.filled is None else found | landmarks.filled,
        pinned=None if landmarks.pinned is None else landmarks.pinned & ~found,
        uncertainty=np.where(found, errors, earlier_errors),
        notes=notes,
    )


def observed(landmarks: LandmarkSequence) -> LandmarkSequence:
    """Open the imputed positions again, which would confirm the model that they were made from.

    Parameters
    ----------
    landmarks
        With or without such positions.

    Returns
    -------
    LandmarkSequence
        The same object if none was imputed.
    """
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
    if neighbours is not None and not 1 <= neighbours <= MAX_NEIGHBOURS:
        raise InputError(f"The number of neighbours must be from 1 to {MAX_NEIGHBOURS}.")
    training = observed(shape_map.landmarks)
    if method == "covariance":
        return _from_covariance(coords, training, wanted, progress)
    mean = align(training).mean
    places = (mean - np.nanmean(mean, 0)) / np.sqrt(np.nanvar(mean, 0).sum())
    counts: Sequence[int] = (PAPER_NEIGHBOURS,)
    if method == "map":
        places = np.hstack([map_places(shape_map), SPACE_WEIGHT * places])
        counts = NEIGHBOUR_COUNTS
    counts = (neighbours,) if neighbours else counts
    return predict_from_neighbours(coords, wanted, training.coords, places, counts, progress)


def map_places(shape_map: ShapeMap) -> np.ndarray:
    """The map summed over all diffusion times, in which segments lie well apart, at unit size."""
    places = shape_map.coords / (1 + 1 / LONGEST_DIFFUSION - shape_map.eigenvalues)
    return places / (np.sqrt(places.var(0).sum()) or 1.0)


def _from_covariance(
    coords: np.ndarray, training: LandmarkSequence, wanted: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    model = fit_shape_model(training, unmirror=False, progress=part(progress, 0, 0.3))
    coords, wanted = coords[:, model.members], wanted[:, model.members]
    positions = np.full((len(coords), training.n_landmarks, training.n_dims), np.nan)
    errors = np.full(positions.shape[:2], np.nan)
    # Gaps are filled at once. A position that is there is hidden alone, in a copy of its example.
    gaps = np.isnan(coords[..., 0])
    to_hide, columns = wanted & ~gaps, np.arange(gaps.shape[1])
    hidden = np.flatnonzero(to_hide.any(0))
    turns = chain([wanted & gaps], (to_hide & (columns == column) for column in hidden))
    for done, turn in enumerate(turns):
        progress(0.3 + 0.7 * done / (1 + len(hidden)), "Filling gaps")
        filled, variance = complete_shapes(
            model.components, np.where(turn[..., None], np.nan, coords)
        )
        found = np.nonzero(turn & np.isfinite(filled[..., 0]))
        where = found[0], model.members[found[1]]
        positions[where], errors[where] = filled[found], _MEAN_OVER_RMS * np.sqrt(variance[found])
    return positions, errors


def _with_absent_added(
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
    names = [*landmarks.names, *(known.names[column] for column in absent.tolist())]
    labels = None if landmarks.labels is None else np.pad(landmarks.labels, (0, len(absent)))
    return replace(landmarks, names=names, labels=labels, **wider), columns
