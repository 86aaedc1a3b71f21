"""The processes that jobs run in, one at a time each, here as on a cluster's workers.

So a decoder that crashes costs one case, thread limits are set before NumPy loads, and every way
of running gives the same numbers.
"""

import os
import signal
import time
from concurrent.futures import Future
from contextlib import suppress
from threading import Lock, Thread

import psutil
from loky import ProcessPoolExecutor

from napari_shapemaps.cohort.jobs import Job, Outcome
from napari_shapemaps.errors import Cancelled

_LIBRARY_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


class Processes:
    """As many as there are jobs at a time. Each is a pool of its own, for a crash breaks a pool."""

    def __init__(self, threads: int) -> None:
        # Our own threads give the same result however many they are. The libraries' do not.
        ours = dict.fromkeys(("SHAPEMAPS_THREADS", "DASK_NUM_WORKERS"), str(threads))
        self._limits = dict.fromkeys(_LIBRARY_THREADS, "1") | ours | {"DASK_SCHEDULER": "threads"}
        self._latest: dict[ProcessPoolExecutor, Future[Outcome]] = {}
        self._lock, self._closed = Lock(), False

    def submit(self, job: Job) -> Future[Outcome]:
        """The future raises `BrokenProcessPool` if the process dies."""
        with self._lock:
            if self._closed:
                raise Cancelled
            idle = (p for p, last in self._latest.items() if last.done() and not last.exception())
            pool = next(idle, None) or ProcessPoolExecutor(
                1, env=self._limits, initializer=_follow, initargs=(os.getpid(),)
            )
            self._latest[pool] = future = pool.submit(_run, job)
        return future

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for pool in self._latest:
            pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """The parent decides what Ctrl-C means, and a process that outlived it would write unseen."""

    def end_with_parent() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=end_with_parent, daemon=True).start()


def _run(job: Job) -> Outcome:
    from napari_shapemaps.cohort.case_run import run_job  # only the processes need all of it

    return run_job(job)
