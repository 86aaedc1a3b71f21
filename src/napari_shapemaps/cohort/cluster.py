"""Workers of a `dask.distributed` cluster. Each thread takes one job and keeps to one core."""

import math
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.cohort.jobs import Job, Outcome
from napari_shapemaps.cohort.processes import Processes
from napari_shapemaps.cohort.scheduling import TICK, Waiting, Workers
from napari_shapemaps.errors import InputError

CONNECT_SECONDS = 15

_processes: dict["_Batch", Processes] = {}
"""On a worker, those of each run."""


@dataclass(frozen=True)
class _Batch:
    """One run. Its methods are called on the workers."""

    version: str
    token: str
    """A new file in the output folder. A worker that lacks it has a folder of its own."""

    def problem(self) -> str:
        if (own := version("napari-shapemaps")) != self.version:
            return f"has version {own} of napari-shapemaps, not {self.version}."
        if not os.access(self.token, os.W_OK):
            return "does not see the output folder under the same path, or cannot write there."
        return ""

    def run(self, job: Job) -> Outcome:
        if problem := self.problem():  # it joined after the check
            return Outcome.failure(f"Its worker {problem}")
        multiprocessing.current_process().daemon = False  # Dask's workers may otherwise start none
        return _processes.setdefault(self, Processes(threads=1)).submit(job).result()

    def end(self) -> None:
        _processes.setdefault(self, Processes(threads=1)).close()


@contextmanager
def cluster_workers(address: str, folder: Path, waiting: Waiting) -> Iterator[Workers]:
    """Those at a scheduler's address, once it is certain that they can write into `folder`."""
    token = folder / f".run-{uuid4().hex}"
    batch = _Batch(version("napari-shapemaps"), str(token))
    with _connect(address) as client:

        def are_there() -> bool:
            return bool(client.scheduler_info().get("workers"))

        def submit(job: Job) -> Any:
            return client.submit(batch.run, job, key=f"case-{uuid4().hex}")

        try:
            with atomic_path(token) as draft:
                draft.touch()
            # An adaptive cluster starts a worker only once a task waits for one.
            bait = client.submit(int, key=f"start-{uuid4().hex}")
            while client.status == "running" and not (bait.done() or are_there()):
                waiting("Waiting for workers")
                time.sleep(TICK)
            _check(client, batch)
            yield Workers(submit, math.inf, are_there)
        finally:
            token.unlink(missing_ok=True)
            if client.status == "running":
                client.run(batch.end, on_error="ignore")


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


def _check(client: Any, batch: _Batch) -> None:
    if client.status != "running":
        raise InputError("The scheduler was lost before any case was started.")
    for worker, problem in client.run(batch.problem, on_error="return").items():
        if isinstance(problem, Exception):
            problem = f"lacks version {batch.version} of napari-shapemaps ({problem})."
        if problem:
            raise InputError(f"The worker at {worker} {problem} No case was started.")
