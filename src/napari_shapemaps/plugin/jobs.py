"""Long work in a background thread, one piece at a time, with progress and Cancel."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from napari.qt import create_worker
from qtpy.QtCore import QObject, Signal

from napari_shapemaps.errors import Cancelled
from napari_shapemaps.progress import Progress

REPORT_INTERVAL = 0.05
"""Seconds. More reports than that would only keep the main thread busy."""


@dataclass
class _Job:
    title: str
    work: Callable[[Progress], Any]
    then: Callable[[Any], None]
    cancelled: threading.Event = field(default_factory=threading.Event)


class Jobs(QObject):
    progressed = Signal(float, str)
    busy_changed = Signal(bool)
    failed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._queue: deque[_Job] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def start(
        self, title: str, work: Callable[[Progress], Any], then: Callable[[Any], None]
    ) -> None:
        """Queue `work` for the worker. `then` gets its result on the main thread."""
        self._queue.append(_Job(title, work, then))
        if len(self._queue) == 1:
            self.busy_changed.emit(True)
            self._run_first()

    def cancel(self) -> None:
        for job in self._queue:
            job.cancelled.set()

    def _run_first(self) -> None:
        job = self._queue[0]
        self.progressed.emit(0.0, job.title)
        create_worker(self._attempt, job, _connect={"returned": self._finish})

    def _attempt(self, job: _Job) -> tuple[Any, Exception | None]:
        reported = (0.0, "")

        def progress(done: float, step: str) -> None:
            nonlocal reported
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

    def _finish(self, outcome: tuple[Any, Exception | None]) -> None:
        (result, error), job = outcome, self._queue[0]
        try:
            if job.cancelled.is_set():
                self.failed.emit(Cancelled("Cancelled."))
            elif error is not None:
                self.failed.emit(error)
            else:
                job.then(result)
        finally:
            self._queue.popleft()
            if self._queue:
                self._run_first()
            else:
                self.busy_changed.emit(False)
