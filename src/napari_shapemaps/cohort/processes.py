"""The processes that cases run in, one case at a time each.

A Dask task only passes its job to one of these, here as on a cluster. So a decoder that crashes
costs one case and no worker, thread limits are set before NumPy loads, and every way of running
gives the same numbers. A process stays for the next case, and ends as soon as its pipe closes.
"""

import json
import os
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from queue import SimpleQueue
from threading import Lock, Thread

from napari_shapemaps.cohort.jobs import Job, Outcome

ATTEMPTS = 2
_LIBRARY_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)

_lock = Lock()
_started: dict[str, list[subprocess.Popen]] = defaultdict(list)
_idle: dict[str, list[subprocess.Popen]] = defaultdict(list)
_ended: set[str] = set()


def run_job(job: Job, batch: str, threads: int) -> Outcome:
    """The Dask task. `batch` names the run, whose processes `end_batch` stops."""
    for _ in range(ATTEMPTS):
        with _lock:
            if batch in _ended:
                break
            process = _idle[batch].pop() if _idle[batch] else _start(batch, threads)
        if answer := _ask(process, json.dumps(asdict(job))):
            with _lock:
                _idle[batch].append(process)
            return Outcome(**json.loads(answer))
        _stop(process)
    return Outcome.failure("Its process died. It may be short of memory, or a file may be damaged.")


def end_batch(batch: str) -> None:
    with _lock:
        _ended.add(batch)
        _idle.pop(batch, None)
        processes = _started.pop(batch, [])
    for process in processes:
        _stop(process)


def thread_limits(threads: int) -> dict[str, str]:
    """Our own threads give the same result however many they are. The libraries' do not."""
    ours = dict.fromkeys(("SHAPEMAPS_THREADS", "DASK_NUM_WORKERS"), str(threads))
    return dict.fromkeys(_LIBRARY_THREADS, "1") | ours | {"DASK_SCHEDULER": "threads"}


def _start(batch: str, threads: int) -> subprocess.Popen:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | thread_limits(threads),
        text=True,
    )
    _started[batch].append(process)
    return process


def _ask(process: subprocess.Popen, line: str) -> str:
    """The answer, or nothing if the process died."""
    with suppress(OSError, ValueError):
        print(line, file=process.stdin, flush=True)
        answer = process.stdout.readline() if process.stdout else ""
        return answer if answer.endswith("\n") else ""
    return ""


def _stop(process: subprocess.Popen) -> None:
    with suppress(OSError), process:  # leaving closes the pipes and waits
        process.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a library prints stays out of the answers
    jobs: SimpleQueue[Job] = SimpleQueue()

    def listen() -> None:
        for line in requests:
            jobs.put(Job(**json.loads(line)))
        os._exit(0)

    Thread(target=listen, daemon=True).start()
    from napari_shapemaps.cohort.pipeline import run_case

    while True:
        print(json.dumps(asdict(run_case(jobs.get()))), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
