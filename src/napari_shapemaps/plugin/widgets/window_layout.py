"""Where docks go. A graft is tall, so the window is three columns: views, canvas and panel."""

from collections.abc import Sequence
from itertools import pairwise, product

from qtpy.compat import isalive
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QTabWidget

LEFT = Qt.DockWidgetArea.LeftDockWidgetArea
NAPARI_DOCKS = ("layer list", "layer controls")
VIEWS_SHARE, PANEL_SHARE = 0.33, 0.23
"""Of the window's width."""


def place_dock(
    window: QMainWindow, dock: QDockWidget, side: str, beside: Sequence[QDockWidget], size: QSize
) -> None:
    """Put a new dock in its column, as a tab over the docks `beside` that are there already.

    The window goes back to the `size` that it had before napari stacked the dock under others.
    """
    if not (isalive(window) and isalive(dock)) or dock.widget() is None:
        return
    beside = [other for other in beside if isalive(other)]
    if beside:
        window.tabifyDockWidget(beside[0], dock)
    elif side == "left":
        window.setTabPosition(LEFT, QTabWidget.TabPosition.South)
        own = [
            other
            for other in window.findChildren(QDockWidget)
            if other.windowTitle() in NAPARI_DOCKS and window.dockWidgetArea(other) == LEFT
        ]
        if not own:
            window.addDockWidget(LEFT, dock)
        # Never stacked, not even for a moment: the window would grow to hold them all.
        for first, second in (*pairwise([*own, dock]), *product([dock], own)):
            window.tabifyDockWidget(first, second)
    if not (window.isMaximized() or window.isFullScreen()):
        window.layout().activate()
        window.resize(size)
    if not beside:
        share = VIEWS_SHARE if side == "left" else PANEL_SHARE
        width = max(round(share * window.width()), dock.widget().sizeHint().width())
        window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)
    dock.raise_()
