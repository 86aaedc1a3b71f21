"""Hand jobs out, on this machine or on a Dask cluster, and collect what comes of them."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import psutil

from napari_shapemaps.cohort.jobs import Job, Outcome
from napari_shapemaps.cohort.processes import Processes
from napari_shapemaps.progress import thread_count

Key = TypeVar("Key")
Waiting = Callable[[str], None]
"""Called a few times a second with what is going on. It may raise to stop the run."""

SCAN_MEMORY = 3 * 2**30
"""Bytes to allow for a worker that analyses a full-size scan."""
ATTEMPTS = 2
TICK = 0.25
"""Seconds between reports of progress, which are the chances to cancel."""


@dataclass(frozen=True)
class Workers:
    """Where jobs run."""

    submit: Callable[[Job], Any]
    """Gives a future of the outcome."""
    at_once: float
    are_there: Callable[[], bool] = lambda: True


@contextmanager
def local_workers(count: int | None, jobs: Sequence[Job]) -> Iterator[Workers]:
    """By default one for each core, as far as memory allows. The cores are shared out."""
    if count is None:
        room = psutil.virtual_memory().available // SCAN_MEMORY
        with_scans = any(job.ct or job.visits for job in jobs)
        count = max(1, min(thread_count(), room)) if with_scans else thread_count()
    count = min(count, len(jobs))
    with closing(Processes(max(1, thread_count() // count))) as processes:
        yield Workers(processes.submit, count)


def run_jobs(
    workers: Workers, jobs: Mapping[Key, Job], step: str, waiting: Waiting
) -> Iterator[tuple[Key, Outcome]]:
    """Each job's outcome as soon as it is known. One whose process dies gets another try."""
    queue = deque((key, 1) for key in jobs)
    running: dict[Any, tuple[Key, int]] = {}
    done: SimpleQueue[Any] = SimpleQueue()
    while queue or running:
        while queue and len(running) < workers.at_once:
            key, attempt = queue.popleft()
            future = workers.submit(jobs[key])
            running[future] = key, attempt
            future.add_done_callback(done.put)
        waiting(step if workers.are_there() else "Waiting for workers")
        with suppress(Empty):
            future = done.get(timeout=TICK)
            key, attempt = running.pop(future)
            if outcome := _outcome(future, is_last=attempt == ATTEMPTS):
                yield key, outcome
            else:
                queue.appendleft((key, attempt + 1))


def _outcome(future: Any, *, is_last: bool) -> Outcome | None:
    try:
        return future.result()
    except BrokenExecutor:
        died = "Its process died. It may be short of memory, or a file may be damaged."
        return Outcome.failure(died) if is_last else None
    except CancelledError as error:
        return Outcome.failure("The scheduler was lost, or cancelled the case.", str(error))
    except Exception as error:
        reason = "No worker could run it. Each needs this package, and to stay alive."
        return Outcome.failure(reason, repr(error))
