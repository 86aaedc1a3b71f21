"""Bringing up the viewer and the panel."""

import gc
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
import numpy as np
from napari.utils.notifications import show_error
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication

from napari_shapemaps import io
from napari_shapemaps.errors import ChoiceNeeded

# These load what is used when it is used, so a file that is not ours is declined quickly.
from napari_shapemaps.plugin import layers, session, widgets
from napari_shapemaps.progress import Progress

if TYPE_CHECKING:
    from napari_shapemaps.study import Study

PANEL_MODULE = "napari_shapemaps.plugin.panel"
FIRST_PICTURE_MS = 150
"""Left to napari for drawing a first scan, before loading competes with it."""


def show(study: "Study | None" = None, paths: Sequence[Path] = (), run: bool = False) -> None:
    """Open a window on a study or on files, and return when it is closed."""
    layers.load_napari()
    viewer = napari.Viewer(title="Shape Maps")
    panel = widgets.open_dock(viewer)
    # napari's own size leaves little canvas beside the panel. Resized first, because maximising
    # takes effect only after the data has been fitted to the view.
    panel.window().resize(panel.screen().availableSize())
    panel.window().showMaximized()
    QApplication.processEvents()
    gc.freeze()  # or napari would search the libraries for garbage whenever a layer goes
    try:
        if study is not None:
            panel.session.open(study)
        panel.session.opener.open_paths(paths)
        if run:
            panel.find_segments()
        napari.run()
    finally:
        gc.unfreeze()


@contextmanager
def opening_in(viewer: Any) -> Iterator["session.Session"]:
    """The viewer's session, to open something in. The panel follows, unless a dock is there.

    It comes second, so that the first picture need not wait for its charts and forms to load.
    """
    opening = session.wait_for(lambda _: session.session_of)(viewer)

    try:
        yield opening
    finally:
        opening.loading.load(PANEL_MODULE, partial(_offer_panel, viewer))


def first_scan(viewer: Any, paths: list[Path]) -> "layers.LayerData | None":
    """The layer of a scan that is the first thing opened in a viewer, or else None.

    Loading the analysis takes longer than reading the scan, so the session comes afterwards.
    """
    window = session.main_window(viewer)
    has_ours = any(layers.ROLE in layer.metadata for layer in viewer.layers)
    if window is None or has_ours or inspect.unwrap(viewer) in session.SESSIONS:
        return None

    def read(progress: Progress) -> "layers.LayerData | None":
        if not io.is_volume_file(paths[0]) or io.is_label_file(paths[0]):
            return None
        volumes = io.read_volumes(paths, progress=progress)
        layers.load_napari()
        data, keywords, kind = layers.scan_layer(volumes, volumes, layers.Frame.of_scan(volumes))
        metadata = {layers.ROLE: "scan", layers.SCAN: (volumes, paths)}
        return data, keywords | {"metadata": metadata}, kind

    def loaded() -> None:
        session.session_of(viewer).loading.load(PANEL_MODULE, partial(_offer_panel, viewer))

    try:
        layer = session.wait_for(read)
    except ChoiceNeeded:
        return None
    if layer is not None:
        viewer.scene.camera.orientation = layers.Frame(np.eye(4)[None]).orientation
        loading = session.Jobs(lambda error: show_error(str(error)))
        loading.setParent(window)
        window.destroyed.connect(partial(session.Jobs.close, loading))
        start = QTimer(loading, singleShot=True, interval=FIRST_PICTURE_MS)
        start.timeout.connect(partial(loading.load, PANEL_MODULE, loaded))
        QTimer.singleShot(0, start.start)
        QTimer.singleShot(0, partial(viewer.dims.set_point, -layer[0].ndim, 0))  # the first phase
    return layer


def _offer_panel(viewer: Any) -> None:
    if not any(widgets.PLUGIN in name for name in viewer.window.dock_widgets):
        widgets.open_dock(viewer)
