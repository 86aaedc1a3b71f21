"""Making and editing landmarks. Each function takes a study and returns a new one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_shapemaps.ct import detect_landmarks
from napari_shapemaps.ct.tracking import track_again, track_landmarks
from napari_shapemaps.errors import InputError
from napari_shapemaps.imputation import observed
from napari_shapemaps.landmarks import POSITION_FIELDS, LandmarkSequence
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.study.study import Study
from napari_shapemaps.volumes import VolumeSequence

Indices = Sequence[int] | np.ndarray

_UNSET = {
    "coords": np.nan,
    "confidence": 1.0,
    "pinned": False,
    "filled": False,
    "uncertainty": np.nan,
}
_PLACED = {**_UNSET, "pinned": True}
_DELETED = {**_PLACED, "confidence": 0.0}


def detected(study: Study, progress: Progress = silent, mask: np.ndarray | None = None) -> Study:
    """Detect landmarks in the scan and track them. Seeds and those the user worked on stay."""
    volumes = _moving_volumes(study)
    options = study.settings.of("detection")
    points = detect_landmarks(volumes, mask=mask, progress=part(progress, 0, 0.25), **options)
    if study.landmarks and study.landmarks.n_landmarks and study.landmarks.n_examples == 1:
        kept = tracked(study, part(progress, 0.25, 0.25)).landmarks
    else:
        kept = _worked_on(study)
    if kept is not None:
        gaps = np.linalg.norm(points[:, None] - kept.coords[0], axis=-1)
        points = points[~(gaps < volumes.spacing.max()).any(1)]
        if not len(points):
            return study.with_landmarks(kept)
    found = track_landmarks(volumes, points, progress=part(progress, 0.25, 1))
    found = replace(found, names=study.new_names(len(points)))
    return study.with_landmarks(found if kept is None else _joined(kept, found))


def seeded(
    study: Study, seeds: LandmarkSequence, phase: int = 0, progress: Progress = silent
) -> Study:
    """With these landmarks instead, followed from where they are in `phase`."""
    volumes = _moving_volumes(study)
    if seeds.n_examples not in (1, volumes.n_phases):
        raise InputError(
            f"The seeds are in {seeds.n_examples} phases but the scan has {volumes.n_phases}. "
            "Give the seeds of one phase."
        )
    if seeds.units not in ("", volumes.units):
        raise InputError(f"The seeds are in {seeds.units} but the scan is in {volumes.units}.")
    points = seeds.coords[min(phase, seeds.n_examples - 1)]
    found = track_landmarks(volumes, points, phase, progress=progress)
    return study.with_landmarks(replace(found, names=seeds.names, labels=seeds.labels))


def tracked(study: Study, progress: Progress = silent, only: Indices | None = None) -> Study:
    """Track landmarks again, keeping what is pinned. Those of one phase only are seeds."""
    volumes, landmarks = _moving_volumes(study), observed(study.need_landmarks())
    if landmarks.n_examples == 1:
        return seeded(study, landmarks, progress=progress)
    again = track_again(volumes, landmarks, only, progress=progress)
    return study.with_landmarks(_without_deleted(again, landmarks))


def add(study: Study, example: int, points: np.ndarray) -> Study:
    """New landmarks, known in one example so far. Each gets an identity never used before."""
    points = np.atleast_2d(points)
    old, volumes = study.landmarks, study.volumes
    examples = old.n_examples if old else study.need_scan().volumes.n_phases
    new = LandmarkSequence(
        np.full((examples, *points.shape), np.nan),
        study.new_names(len(points)),
        volumes.units if volumes else "",
        ordering="cycle",
    )
    new = _set(new, (example, slice(None)), {**_PLACED, "coords": points})
    return study.with_landmarks(new if old is None else _joined(old, new))


def place(study: Study, examples: Indices, landmarks: Indices, points: np.ndarray) -> Study:
    """Correct positions, one for each pair of example and landmark, and pin them."""
    values = {**_PLACED, "coords": points}
    return study.with_landmarks(_set(study.need_landmarks(), (examples, landmarks), values))


def delete_positions(study: Study, examples: Indices, landmarks: Indices) -> Study:
    """Delete positions, one for each pair of example and landmark. Tracking leaves them out."""
    edited = _set(study.need_landmarks(), (examples, landmarks), _DELETED)
    emptied = [landmark for landmark in landmarks if edited.missing[:, landmark].all()]
    return delete(study.with_landmarks(edited), emptied)


def delete(study: Study, landmarks: Indices) -> Study:
    """Delete landmarks in all examples."""
    old = study.need_landmarks()
    return study.with_landmarks(old.select(np.setdiff1d(np.arange(old.n_landmarks), landmarks)))


def rename(study: Study, landmark: int, name: str) -> Study:
    old = study.need_landmarks()
    if not name.strip():
        raise InputError("A landmark's name cannot be empty.")
    names = {previous: previous for previous in old.names} | {old.names[landmark]: name.strip()}
    return replace(
        _described(study, names=list(names.values())),
        corrections=tuple(correction.following(names) for correction in study.corrections),
        outdated_labels={
            names[key]: label for key, label in study.outdated_labels.items() if key in names
        },
        last_number=study.highest_number,
    )


def assign_reference(study: Study, landmarks: Indices, label: int) -> Study:
    """Say which segment landmarks truly belong to, for comparing results with."""
    labels = _labels(study.need_landmarks()).copy()
    labels[landmarks] = label
    return _described(study, labels=labels)


def least_confident(landmarks: LandmarkSequence) -> np.ndarray:
    """(example, landmark) rows of the positions that the user has not settled, worst first."""
    confidence = np.where(landmarks.missing, 0, _values(landmarks, "confidence"))
    open_positions = np.argwhere(~_values(landmarks, "pinned") & (confidence < 1))
    return open_positions[np.argsort(confidence[tuple(open_positions.T)], kind="stable")]


def _moving_volumes(study: Study) -> VolumeSequence:
    volumes = study.need_scan().volumes
    if volumes.n_phases < 2:
        raise InputError("The scan has one phase, so nothing moves. Open all phases together.")
    return volumes


def _worked_on(study: Study) -> LandmarkSequence | None:
    """The landmarks that were placed, named or labelled, or that a correction moved."""
    old = study.landmarks
    if old is None:
        return None
    moved = {
        name
        for correction in study.corrections
        for name in (*correction.landmarks, *correction.anchors)
    }
    special = np.array([name in moved or not name.isdecimal() for name in old.names], dtype=bool)
    kept = special | _values(old, "pinned").any(0) | (_labels(old) > 0)
    return old.select(kept) if kept.any() else None


def _without_deleted(tracked: LandmarkSequence, before: LandmarkSequence) -> LandmarkSequence:
    deleted = before.missing & _values(before, "pinned")
    return _set(tracked, deleted, _DELETED) if deleted.any() else tracked


def _described(study: Study, **changes: Any) -> Study:
    """With changes that move nothing, so that every result stays."""
    shape_map = study.shape_map and replace(
        study.shape_map, landmarks=replace(study.shape_map.landmarks, **changes)
    )
    landmarks = replace(study.need_landmarks(), **changes)
    models = study.models.bound_to(landmarks)
    return replace(study, landmarks=landmarks, shape_map=shape_map, models=models)


def _set(landmarks: LandmarkSequence, where: Any, values: dict[str, Any]) -> LandmarkSequence:
    changes: dict[str, Any] = {field: _values(landmarks, field).copy() for field in values}
    for field, value in values.items():
        changes[field][where] = value
    return replace(landmarks, **changes)


def _joined(first: LandmarkSequence, second: LandmarkSequence) -> LandmarkSequence:
    arrays: dict[str, Any] = {
        field: np.concatenate([_values(first, field), _values(second, field)], axis=1)
        for field in ("coords", *POSITION_FIELDS)
    }
    labels = None if first.labels is None else np.r_[first.labels, _labels(second)]
    return replace(first, names=[*first.names, *second.names], labels=labels, **arrays)


def _values(landmarks: LandmarkSequence, field: str) -> np.ndarray:
    values = getattr(landmarks, field)
    return np.full(landmarks.coords.shape[:2], _UNSET[field]) if values is None else values


def _labels(landmarks: LandmarkSequence) -> np.ndarray:
    return np.zeros(landmarks.n_landmarks, int) if landmarks.labels is None else landmarks.labels
