"""Bringing up the viewer and the panel."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_shapemaps.plugin.session import Session, session_of
from napari_shapemaps.plugin.widgets import PLUGIN, open_dock
from napari_shapemaps.study import Study


def show(study: Study | None = None, paths: Sequence[Path] = (), run: bool = False) -> None:
    """Open a window on a study or on files, and return when it is closed."""
    viewer = napari.Viewer(title="Shape Maps")
    panel, session = open_dock(viewer), session_of(viewer)
    # napari's own size leaves little canvas beside the panel. Resized first, because maximising
    # takes effect only after the data has been fitted to the view.
    panel.window().resize(panel.screen().availableSize())
    panel.window().showMaximized()
    QApplication.processEvents()
    if study is not None:
        session.open(study)
    session.opener.open_paths(paths)
    if run:
        panel.find_segments()
    napari.run()


def welcome(viewer: Any) -> Session:
    """The viewer's session, with the panel opened unless one of our docks is there already."""
    if not any(PLUGIN in name for name in viewer.window.dock_widgets):
        open_dock(viewer)
    return session_of(viewer)
