"""Bringing up the viewer and the panel."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import napari
from qtpy.QtWidgets import QApplication

# These load what is used when it is used, so a file that is not ours is declined quickly.
from napari_shapemaps.plugin import layers, session, widgets

if TYPE_CHECKING:
    from napari_shapemaps.study import Study


def show(study: "Study | None" = None, paths: Sequence[Path] = (), run: bool = False) -> None:
    """Open a window on a study or on files, and return when it is closed."""
    layers.drawing.load_napari()
    viewer = napari.Viewer(title="Shape Maps")
    panel = widgets.open_dock(viewer)
    # napari's own size leaves little canvas beside the panel. Resized first, because maximising
    # takes effect only after the data has been fitted to the view.
    panel.window().resize(panel.screen().availableSize())
    panel.window().showMaximized()
    QApplication.processEvents()
    gc.freeze()  # or each full collection would halt the window to look through the libraries
    if study is not None:
        panel.session.open(study)
    panel.session.opener.open_paths(paths)
    if run:
        panel.find_segments()
    napari.run()


@contextmanager
def welcome(viewer: Any) -> Iterator["session.Session"]:
    """The viewer's session, to open something in. The panel follows, unless a dock is there.

    It comes second, so that the first picture need not wait for its charts and forms to load.
    """
    opening = session.wait_for(lambda _: session.session_of)(viewer)

    def lacks_dock() -> bool:
        return not any(widgets.PLUGIN in name for name in viewer.window.dock_widgets)

    try:
        yield opening
    finally:
        opening.load_when_shown(
            "napari_shapemaps.plugin.panel", lambda: lacks_dock() and widgets.open_dock(viewer)
        )
