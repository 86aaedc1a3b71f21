"""Long work in a background thread, one piece at a time, with progress and Cancel."""

import gc
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal

from napari_shapemaps.errors import Cancelled
from napari_shapemaps.plugin.session.connections import Connections
from napari_shapemaps.plugin.session.exiting import close_at_exit
from napari_shapemaps.progress import Progress

REPORT_INTERVAL = 0.05
"""Seconds. More reports than that would only keep the main thread busy."""
LONGEST_REST = 2.0
"""Seconds."""
TURN_SECONDS = 0.0002
"""How long the worker keeps the GIL from a thread that asks for it. Drawing the window asks some
hundred times, once after each call to OpenGL, so Python's own 5 ms would halt it for seconds."""
RARE_COLLECTIONS = 1000
"""Python's threshold for a full garbage collection, each of which halts the window for 0.3 s.
Loading libraries would set off several."""

_workers: set[object] = set()
_usual_settings: list[tuple[float, tuple[int, int, int]]] = []
_settings_lock = threading.Lock()


@contextmanager
def sparing_the_window(worker: object) -> Iterator[None]:
    """For work in another thread, which must leave the window room to answer.

    The settings are the whole process's, so they go back as the last worker ends or is let go.
    """
    with _settings_lock:
        if not _workers:
            young, middle, old = thresholds = gc.get_threshold()
            _usual_settings.append((sys.getswitchinterval(), thresholds))
            sys.setswitchinterval(TURN_SECONDS)
            gc.set_threshold(young, middle, max(old, RARE_COLLECTIONS))
        _workers.add(worker)
    try:
        yield
    finally:
        _let_go(worker)


def _let_go(worker: object) -> None:
    with _settings_lock:
        _workers.discard(worker)
        if _usual_settings and not _workers:
            interval, thresholds = _usual_settings.pop()
            sys.setswitchinterval(interval)
            gc.set_threshold(*thresholds)


@dataclass
class _Queued:
    title: str
    work: Callable[[Progress], Any]
    then: Callable[[Any], None]
    on_error: Callable[[Exception], None]
    keep: bool
    cancelled: threading.Event = field(default_factory=threading.Event)
    unwanted: bool = False


class Jobs(QObject):
    """A queue of work for one thread."""

    progressed = Signal(float, str)
    busy_changed = Signal(bool)
    _ended = Signal(object, object)

    def __init__(self, report: Callable[[Exception], None]) -> None:
        """`report` is given the errors of jobs that do not handle their own."""
        super().__init__()
        self._report = report
        self._queue: deque[_Queued] = deque()
        self._worker = ThreadPoolExecutor(1)  # Python waits for it at exit
        self.may_run = threading.Event()
        """While it is cleared, the worker rests at its next report, for `LONGEST_REST` at most."""
        self.may_run.set()
        self._connections = Connections()
        self._connections.add(self._ended, self._finish, type=Qt.ConnectionType.QueuedConnection)
        close_at_exit(self.close)

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def start(
        self,
        title: str,
        work: Callable[[Progress], Any],
        then: Callable[[Any], None],
        *,
        on_error: Callable[[Exception], None] | None = None,
        keep: bool = False,
    ) -> None:
        """Queue `work` for the worker.

        Parameters
        ----------
        title
            Shown in the progress bar until the work names its steps.
        work
            Runs in the worker, and must not touch layers or widgets.
        then, on_error
            Get its result or its error, on the main thread.
        keep
            Whether it goes on when the user opens another file, undoes or closes the window.
        """
        self._queue.append(_Queued(title, work, then, on_error or self._report, keep))
        if len(self._queue) == 1:
            self.busy_changed.emit(True)
            self._run_first()

    def load(self, module: str, then: Callable[[], object]) -> None:
        """Import a module once the window has had a turn, and call `then`."""

        def loaded(_: object) -> None:
            then()

        self.start("Loading", lambda _: None, lambda _: None)
        self.start("Loading", lambda _: import_module(module), loaded)

    def cancel(self) -> None:
        """At the user's wish: stop what runs, and what waits for it unless that is to be kept."""
        for place, job in enumerate(self._queue):
            if place == 0 or not job.keep:
                job.cancelled.set()

    def drop(self) -> None:
        """Stop, without a word, the work on a study that the user has left."""
        for job in self._queue:
            if not job.keep:
                job.unwanted = True
                job.cancelled.set()

    def close(self) -> None:
        self.drop()
        self.may_run.set()
        self._connections.close()
        for job in list(self._queue)[1:]:
            self._worker.submit(self._attempt, job)
        self._queue.clear()
        _let_go(self)

    def _run_first(self) -> None:
        job = self._queue[0]
        self.progressed.emit(0.0, job.title)
        self._worker.submit(self._attempt_gently, job)

    def _attempt_gently(self, job: _Queued) -> None:
        with sparing_the_window(self):
            if not self._queue:  # closed before its turn came
                _let_go(self)
            outcome = self._attempt(job)
        self._ended.emit(*outcome)

    def _attempt(self, job: _Queued) -> tuple[Any, Exception | None]:
        reported = (0.0, "")

        def progress(done: float, step: str) -> None:
            nonlocal reported
            if not self.may_run.wait(LONGEST_REST):
                self.may_run.set()
            if job.cancelled.is_set():
                raise Cancelled("Cancelled.")
            if step != reported[1] or time.monotonic() - reported[0] > REPORT_INTERVAL:
                reported = (time.monotonic(), step)
                self.progressed.emit(done, step or job.title)

        try:
            progress(0.0, job.title)
            return job.work(progress), None
        except Exception as error:  # handed to the main thread, which shows it
            return None, error

    def _finish(self, result: Any, error: Exception | None) -> None:
        if not self._queue:
            return  # closed meanwhile
        job = self._queue[0]
        if job.cancelled.is_set() and not job.keep:
            error = Cancelled("Cancelled.")
        try:
            if error is None:
                job.then(result)
            elif not job.unwanted:
                job.on_error(error)
        finally:
            self._queue.popleft()
            if self._queue:
                self._run_first()
            else:
                self.busy_changed.emit(False)
