"""Changing single positions of landmarks, along with what is recorded for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_shapemaps.landmarks import POSITION_FIELDS, LandmarkSequence

Indices = Sequence[int] | np.ndarray

_UNSET = {
    "coords": np.nan,
    "confidence": 1.0,
    "pinned": False,
    "filled": False,
    "uncertainty": np.nan,
}
PLACED = {**_UNSET, "pinned": True}
DELETED = {**PLACED, "confidence": 0.0}


def with_values(
    landmarks: LandmarkSequence, where: Any, values: dict[str, Any]
) -> LandmarkSequence:
    """With fields set at `where`, which indexes (example, landmark)."""
    changes: dict[str, Any] = {field: values_of(landmarks, field).copy() for field in values}
    for field, value in values.items():
        changes[field][where] = value
    return replace(landmarks, **changes)


def joined(first: LandmarkSequence, second: LandmarkSequence) -> LandmarkSequence:
    arrays: dict[str, Any] = {
        field: np.concatenate([values_of(first, field), values_of(second, field)], axis=1)
        for field in ("coords", *POSITION_FIELDS)
    }
    labels = None if first.labels is None else np.r_[first.labels, labels_of(second)]
    return replace(first, names=[*first.names, *second.names], labels=labels, **arrays)


def values_of(landmarks: LandmarkSequence, field: str) -> np.ndarray:
    values = getattr(landmarks, field)
    return np.full(landmarks.coords.shape[:2], _UNSET[field]) if values is None else values


def labels_of(landmarks: LandmarkSequence) -> np.ndarray:
    return np.zeros(landmarks.n_landmarks, int) if landmarks.labels is None else landmarks.labels
