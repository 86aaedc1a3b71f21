"""napari's Save dialog: Points and Tracks layers in our landmark formats."""

from collections.abc import Sequence
from pathlib import Path

from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.io import write_landmarks
from napari_shapemaps.plugin.layers import ROLE, LayerData
from napari_shapemaps.plugin.session import landmarks_asking

DRAWN_ONLY = ("map", "tracks", "magnified", "scatter", "model scatter")
"""Layers whose coordinates are the viewer's, and may be exaggerated."""


def write(path: str, layers: Sequence[LayerData]) -> list[str]:
    """One writer for both kinds of layer, so that napari ranks its own for points above it."""
    if len(layers) > 1:
        raise InputError("A landmark file holds one layer. Select only the one to save.")
    data, state, kind = layers[0]
    if state.get("metadata", {}).get(ROLE) in DRAWN_ONLY:
        raise InputError(f"{state['name']!r} is drawn for looking at. Save the Landmarks layer.")
    if not Path(path).suffix:  # as napari's dialog offers it, which has not asked about this file
        path += ".csv"
        if Path(path).exists():
            raise FileError(path, "exists already. To replace it, type the name with its suffix.")
    landmarks, segments = landmarks_asking(data, state, kind)
    return [str(written) for written in write_landmarks(landmarks, path, segments=segments)]
