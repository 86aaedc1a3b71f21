"""Rendering off the main thread, so that a scan on a slow disk never holds up the window."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from qtpy.QtCore import QObject, Qt, Signal

from napari_shapemaps.plugin.views.content import PaneContent
from napari_shapemaps.plugin.views.rendering import Rendered, render
from napari_shapemaps.plugin.views.viewport import Viewport

PATIENCE = 0.04
"""Seconds that painting waits for a picture. Then all panes change at once, in one repaint."""
KEPT_BYTES = 48 * 2**20
"""For each pane: a heartbeat of pictures, so that cine only copies them to the screen."""

Request = tuple[PaneContent, Viewport]

_worker = ThreadPoolExecutor(1, "views")  # one, or panes would read the same slices twice


class Renderer(QObject):
    """Makes the pictures of one pane. Requests that are overtaken meanwhile are skipped."""

    arrived = Signal()
    failed = Signal(object)
    _finished = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.latest: Rendered | None = None
        self._kept: dict[Request, Rendered] = {}
        self._wanted: Request | None = None
        self._running: tuple[Request, Future[Rendered], float] | None = None
        self._finished.connect(self._announce, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def request(self, content: PaneContent, viewport: Viewport) -> None:
        request = content, viewport
        if request == self._wanted:
            return
        if self._wanted is not None and self._wanted[0].volumes is not content.volumes:
            self.clear()
        self._wanted = request
        if request in self._kept:
            self.latest = self._kept[request] = self._kept.pop(request)
        elif self._running is None:
            self._start(request)

    def clear(self) -> None:
        self._kept, self._wanted, self.latest = {}, None, None

    def catch_up(self) -> None:
        """Take the picture that is being made, if it is ready in a moment."""
        if self._running is not None:
            _, future, started = self._running
            wait([future], max(0.0, started + PATIENCE - time.monotonic()))
            self._collect()

    def _start(self, request: Request) -> None:
        future = _worker.submit(render, *request)
        self._running = request, future, time.monotonic()
        future.add_done_callback(self._wake)

    def _wake(self, _: Future[Rendered]) -> None:
        with suppress(RuntimeError):  # the pane was closed meanwhile
            self._finished.emit()

    def _announce(self) -> None:
        if self._collect():
            self.arrived.emit()

    def _collect(self) -> bool:
        if self._running is None or not self._running[1].done():
            return False
        (request, future, _), self._running, wanted = self._running, None, self._wanted
        if wanted is None:
            return False
        if (error := future.exception()) is not None:
            if request == wanted:
                self.latest = None
                self.failed.emit(error)
        elif request[0].volumes is wanted[0].volumes:
            self._keep(request, future.result())
            self.latest = self._kept.get(wanted, future.result())
        if request != wanted and wanted not in self._kept:
            self._start(wanted)
        return True

    def _keep(self, request: Request, rendered: Rendered) -> None:
        self._kept[request] = rendered
        while (
            len(self._kept) > 1 and sum(each.n_bytes for each in self._kept.values()) > KEPT_BYTES
        ):
            del self._kept[next(iter(self._kept))]
