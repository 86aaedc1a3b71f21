"""Waiting for a result with the window alive. Importing this loads nothing heavy."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QMainWindow, QProgressDialog, QWidget

from napari_shapemaps.errors import Cancelled
from napari_shapemaps.plugin.session.background import sparing_the_window
from napari_shapemaps.progress import Progress

Result = TypeVar("Result")

TITLE, NOT_OPENED = "Shape Maps", "Nothing was opened."
UNNOTICED = 0.1
"""Seconds to wait before the dialog is shown."""


def active_window() -> QWidget | None:
    """The parent that gives dialogs napari's theme. Just after a file dialog, none is active."""
    windows = (QApplication.activeWindow(), *QApplication.topLevelWidgets())
    return next((w for w in windows if isinstance(w, QMainWindow) and w.isVisible()), None)


def wait_for(read: Callable[[Progress], Result]) -> Result:
    """Work in another thread behind a dialog, as napari's readers must return their layers.

    Parameters
    ----------
    read
        Gets a progress callback, which raises `Cancelled` once the user has pressed Cancel.

    Returns
    -------
    object
        What `read` returns. Its errors are raised here.
    """
    latest, cancelled = (0.0, "Opening"), False

    def progress(done: float, step: str) -> None:
        nonlocal latest
        latest = (done, step)
        if cancelled:
            raise Cancelled(NOT_OPENED)

    with ThreadPoolExecutor(1) as worker:
        reading = worker.submit(sparing_the_window(progress)(read), progress)
        if wait([reading], UNNOTICED).done:
            return reading.result()
        dialog = QProgressDialog("", "Cancel", 0, 100, active_window())
        dialog.setWindowTitle(TITLE)
        dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
        while not cancelled and wait([reading], 0.03).not_done:
            dialog.setLabelText(latest[1])
            dialog.show()
            dialog.setValue(int(99 * latest[0]))
            QApplication.processEvents()
            cancelled = dialog.wasCanceled()
    dialog.reset()
    dialog.deleteLater()
    if cancelled:
        raise Cancelled(NOT_OPENED)
    return reading.result()


def main_window(viewer: Any) -> QMainWindow | None:
    """A viewer's window, or None for a bare `ViewerModel`."""
    return viewer.window.main_menu.window() if hasattr(viewer, "window") else None
