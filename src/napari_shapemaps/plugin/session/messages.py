"""The line in which the panel speaks to the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.utils.notifications import notification_manager
from qtpy.QtCore import QObject, Signal

from napari_shapemaps.errors import Cancelled, ShapeMapsError


class Messages(QObject):
    """The latest message, and whether it is a problem."""

    said = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.text, self.is_problem = "", False

    def say(self, text: str, *, problem: bool = False) -> None:
        self.text, self.is_problem = text, problem
        self.said.emit()

    def report(self, error: Exception) -> None:
        if isinstance(error, ShapeMapsError):
            self.say(str(error), problem=not isinstance(error, Cancelled))
        else:
            self.say(f"Something went wrong in the plugin: {error!r}", problem=True)
            notification_manager.receive_error(type(error), error, error.__traceback__)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show errors meant for the user in the panel, rather than as a traceback."""
        try:
            yield
        except ShapeMapsError as error:
            self.report(error)
