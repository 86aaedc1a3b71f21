"""Drag and drop: napari's entry to our file formats."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import napari

from napari_shapemaps import cohort, io, study
from napari_shapemaps.errors import Cancelled
from napari_shapemaps.plugin import launch, layers, widgets

NO_LAYERS = [(None,)]
"""Tells napari that the file was handled."""


def get_reader(path: str | Sequence[str]) -> Callable[..., list[Any]] | None:
    first = _paths(path)[0]
    if first.is_dir() and cohort.is_cohort_folder(first):
        return review_cohort
    is_ours = study.is_study(first) or io.is_volume_file(first) or io.is_landmark_file(first)
    return read if is_ours else None


def read(path: str | Sequence[str]) -> list[Any]:
    viewer = napari.current_viewer()
    if viewer is None:
        return layers.input_layers(study.read_study(_paths(path)))
    try:
        if (scan := launch.first_scan(viewer, _paths(path))) is not None:
            return [scan]
        with launch.opening_in(viewer) as session:
            return session.opener.read(_paths(path)) or NO_LAYERS
    except Cancelled:
        return NO_LAYERS


def review_cohort(path: str | Sequence[str]) -> list[Any]:
    if (viewer := napari.current_viewer()) is not None:
        widgets.open_dock(viewer, "Cohort review").open_cohort(_paths(path)[0])
    return NO_LAYERS


def _paths(path: str | Sequence[str]) -> list[Path]:
    return [Path(path)] if isinstance(path, str | Path) else [Path(item) for item in path]
