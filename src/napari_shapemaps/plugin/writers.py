"""napari's Save dialog: Points and Tracks layers in our landmark formats."""

from pathlib import Path
from typing import Any

import napari

from napari_shapemaps.errors import ChoiceNeeded, FileError, InputError
from napari_shapemaps.io import write_landmarks
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.plugin.from_layers import landmarks_from_layer
from napari_shapemaps.plugin.geometry import Frame
from napari_shapemaps.plugin.layer_data import ROLE

DRAWN_ONLY = ("map", "tracks", "magnified", "scatter")
"""Layers whose coordinates are the viewer's, and may be exaggerated."""


def write_points(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _write(path, data, meta, "points")


def write_tracks(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _write(path, data, meta, "tracks")


def landmarks_asking(
    data: Any, state: dict[str, Any], kind: str, frame: Frame | None = None
) -> tuple[LandmarkSequence, Any]:
    """`landmarks_from_layer`, with a dialog if the layer leaves its axes open."""
    try:
        return landmarks_from_layer(data, state, kind, frame=frame)
    except ChoiceNeeded as question:
        if napari.current_viewer() is None:
            raise
        from napari_shapemaps.plugin.dialogs import ask

        return landmarks_from_layer(data, state, kind, ask(question), frame)


def _write(path: str, data: Any, meta: dict[str, Any], kind: str) -> list[str]:
    if meta.get("metadata", {}).get(ROLE) in DRAWN_ONLY:
        raise InputError(f"{meta['name']!r} is drawn for looking at. Save the Landmarks layer.")
    if not Path(path).suffix:  # as napari's dialog offers it, which has not asked about this file
        path += ".csv"
        if Path(path).exists():
            raise FileError(path, "exists already. To replace it, type the name with its suffix.")
    landmarks, segments = landmarks_asking(data, meta, kind)
    return [str(written) for written in write_landmarks(landmarks, path, segments=segments)]
