"""Bringing up the viewer and the panel."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication

from napari_shapemaps.plugin.dialogs import read_asking
from napari_shapemaps.plugin.session import Session, session_of
from napari_shapemaps.study import Study

PLUGIN, PANEL = "napari-shapemaps", "Guided analysis"


def show(study: Study | None = None, paths: Sequence[Path] = (), run: bool = False) -> None:
    """Open a window on a study or on files, and return when it is closed."""
    viewer = napari.Viewer(title="Shape Maps")
    panel, session = open_panel(viewer), session_of(viewer)
    # napari's own size leaves little canvas beside the panel. Resized first, because maximising
    # takes effect only after the data has been fitted to the view.
    panel.window().resize(panel.screen().availableSize())
    panel.window().showMaximized()
    QApplication.processEvents()
    if study is not None:
        session.open(study)
    open_paths(session, paths)
    if run:
        panel.find_segments()
    napari.run()


def open_panel(viewer: Any, name: str = PANEL) -> Any:
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    dock.show()
    dock.raise_()
    return widget


def open_paths(session: Session, paths: Sequence[Path], **options: str) -> None:
    """Files of one kind that follow each other are the examples of one sequence."""
    with session.reporting():
        for _, group in groupby(
            map(Path, paths), key=lambda path: path if path.is_dir() else path.suffix.lower()
        ):
            files = list(group)
            session.arrivals.receive(read_asking(files, dict(options)), files[0])


def welcome(viewer: Any) -> Session:
    """The viewer's session, with the panel opened unless one of our docks is there already."""
    if not any(PLUGIN in name for name in viewer.window.dock_widgets):
        open_panel(viewer)
    return session_of(viewer)
