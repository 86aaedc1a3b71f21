"""Where docks go. A graft is tall, so the window is three columns: views, canvas and panel."""

from collections.abc import Sequence

from qtpy.compat import isalive
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import QDockWidget, QMainWindow, QTabWidget

LEFT = Qt.DockWidgetArea.LeftDockWidgetArea
NAPARI_DOCKS = ("layer list", "layer controls")
ROOM_TO_STACK = 900
"""Pixels of height that napari needs for an image's controls above the list of layers."""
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
    dock.setWindowTitle(dock.windowTitle().split(" (")[0])  # the plugin's name would fill the tab
    beside = [other for other in beside if isalive(other)]
    own = [
        other
        for other in window.findChildren(QDockWidget)
        if other.windowTitle() in NAPARI_DOCKS and window.dockWidgetArea(other) == LEFT
    ]
    is_first_on_left = side == "left" and not beside
    if len(own) > 1 and (is_first_on_left or size.height() < ROOM_TO_STACK):
        window.setTabPosition(LEFT, QTabWidget.TabPosition.South)
        if own[1] not in window.tabifiedDockWidgets(own[0]):
            window.tabifyDockWidget(*own)
            next(other for other in own if other.windowTitle() == NAPARI_DOCKS[0]).raise_()
    if beside:
        window.tabifyDockWidget(beside[0], dock)
    elif is_first_on_left and own:
        window.tabifyDockWidget(own[0], dock)  # never stacked: the window would grow to hold all
    elif is_first_on_left:
        window.addDockWidget(LEFT, dock)
    if not (window.isMaximized() or window.isFullScreen()):
        window.layout().activate()
        window.resize(size)
    if not beside:
        share = VIEWS_SHARE if side == "left" else PANEL_SHARE
        width = max(round(share * window.width()), dock.widget().sizeHint().width())
        window.resizeDocks([dock], [width], Qt.Orientation.Horizontal)
    dock.raise_()
