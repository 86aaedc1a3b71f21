"""Bringing up the viewer and the panel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

# These load what is used when it is used, so a file that is not ours is declined quickly.
from napari_shapemaps.plugin import layers, session, widgets
from napari_shapemaps.study import Study


def show(study: Study | None = None, paths: Sequence[Path] = (), run: bool = False) -> None:
    """Open a window on a study or on files, and return when it is closed."""
    layers.drawing.load_napari()
    viewer = napari.Viewer(title="Shape Maps")
    panel = widgets.open_dock(viewer)
    # napari's own size leaves little canvas beside the panel. Resized first, because maximising
    # takes effect only after the data has been fitted to the view.
    panel.window().resize(panel.screen().availableSize())
    panel.window().showMaximized()
    QApplication.processEvents()
    if study is not None:
        panel.session.open(study)
    panel.session.opener.open_paths(paths)
    if run:
        panel.find_segments()
    napari.run()


def welcome(viewer: Any) -> "session.Session":
    """The viewer's session, with the panel opened unless one of our docks is there already."""
    if not any(widgets.PLUGIN in name for name in viewer.window.dock_widgets):
        widgets.open_dock(viewer)
    return session.session_of(viewer)
