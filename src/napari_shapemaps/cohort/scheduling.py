"""Run jobs on Dask: on this machine, or on a `dask.distributed` cluster."""

from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from napari_shapemaps.cohort.jobs import Job, Outcome
from napari_shapemaps.cohort.processes import end_batch, run_job
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import thread_count

Finished = Callable[[int, Outcome], None]
"""Called with a job's key as soon as it is done."""
Waiting = Callable[[str], None]
"""Called a few times a second with what is going on. It may raise to stop the run."""

SCAN_MEMORY = 3 * 2**30
CONNECT_SECONDS = 15
_TICK = 0.25


def run_locally(
    jobs: Mapping[int, Job], workers: int | None, finished: Finished, waiting: Waiting
) -> None:
    import dask.threaded

    workers = min(workers or _default_workers(jobs), len(jobs))
    batch, threads = uuid4().hex, max(1, thread_count() // workers)
    done: SimpleQueue[tuple[int, Outcome]] = SimpleQueue()

    def task(index: int) -> None:
        done.put((index, run_job(jobs[index], batch, threads)))

    # Dask starts with the highest key, and users expect the order of their table.
    graph = {f"case-{max(jobs) - index:06}": (task, index) for index in jobs}
    with ThreadPoolExecutor(workers) as pool, ThreadPoolExecutor(1) as driver:
        running = driver.submit(dask.threaded.get, graph, list(graph), pool=pool)
        try:
            while not (running.done() and done.empty()):
                waiting("Analysing")
                with suppress(Empty):
                    finished(*done.get(timeout=_TICK))
            running.result()
        finally:
            end_batch(batch)


def run_on_cluster(
    jobs: Mapping[int, Job], address: str, finished: Finished, waiting: Waiting
) -> None:
    """Each thread of a worker takes one case and keeps to one core."""
    batch = uuid4().hex
    done: SimpleQueue[tuple[int, Any]] = SimpleQueue()
    with _connect(address) as client:
        keys = [f"case-{batch}-{index}" for index in jobs]
        futures = client.map(
            partial(run_job, batch=batch, threads=1), list(jobs.values()), key=keys
        )
        for index, future in zip(jobs, futures, strict=True):
            future.add_done_callback(lambda future, index=index: done.put((index, future)))
        try:
            remaining = len(jobs)
            while remaining:
                waiting("Analysing" if _has_workers(client) else "Waiting for workers")
                with suppress(Empty):
                    index, future = done.get(timeout=_TICK)
                    finished(index, _outcome(future))
                    remaining -= 1
        finally:
            if client.status == "running":
                client.run(end_batch, batch, on_error="ignore")


def _default_workers(jobs: Mapping[int, Job]) -> int:
    """One for each core, as far as memory allows."""
    import psutil

    if not any(job.ct for job in jobs.values()):
        return thread_count()
    return max(1, min(thread_count(), psutil.virtual_memory().available // SCAN_MEMORY))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        problem = "A scheduler needs the package 'distributed'. Install our extra 'cluster'."
        raise InputError(problem) from error
    if not address.strip():
        raise InputError("The scheduler's address is empty. It looks like tcp://HOST:8786.")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        problem = f"No Dask scheduler answers at {address} ({error}). Check the address."
        raise InputError(problem) from error


def _has_workers(client: Any) -> bool:
    return bool(client.scheduler_info().get("workers"))


def _outcome(future: Any) -> Outcome:
    try:
        return future.result()
    except CancelledError as error:
        return Outcome.failure("The scheduler was lost, or cancelled the case.", str(error))
    except Exception as error:
        reason = "No worker could run it. Each needs this package, and to stay alive."
        return Outcome.failure(reason, repr(error))
