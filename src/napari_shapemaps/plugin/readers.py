"""Drag and drop: napari's entry to our file formats."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari

from napari_shapemaps.errors import Cancelled
from napari_shapemaps.io import is_landmark_file, is_volume_file
from napari_shapemaps.study import is_study

NO_LAYERS = [(None,)]
"""Tells napari that the file was handled."""


def get_reader(path: str | Sequence[str]) -> Callable[..., list[Any]] | None:
    first = _paths(path)[0]
    return read if is_study(first) or is_volume_file(first) or is_landmark_file(first) else None


def read(path: str | Sequence[str]) -> list[Any]:
    # Imported here, so that a file that is not ours is declined quickly.
    from napari_shapemaps.plugin.layers import input_layers
    from napari_shapemaps.study import read_study

    viewer = napari.current_viewer()
    if viewer is None:
        return input_layers(read_study(_paths(path)))
    from napari_shapemaps.plugin.launch import welcome

    try:
        return welcome(viewer).opener.read(_paths(path)) or NO_LAYERS
    except Cancelled:
        return NO_LAYERS


def _paths(path: str | Sequence[str]) -> list[Path]:
    return [Path(path)] if isinstance(path, str | Path) else [Path(item) for item in path]
