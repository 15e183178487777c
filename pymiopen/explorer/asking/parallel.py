"""Keeping several workers busy, and leaving none behind."""

import os
import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed, wait
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from pymiopen._interrupts import Lock
from pymiopen._progress import progress_bars
from pymiopen.workers.process import Place, Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

# The workers of each call of `in_parallel`. A job is named by text, as a task may be sent to another process.
_jobs: "dict[str, weakref.WeakSet[Worker]]" = {}
_current_job: ContextVar[str] = ContextVar("job", default="")
_registering = Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0))


def kernels_at_once(place: Place) -> int:
    """How many workers can run kernels there at the same time."""
    return cores() if place.virtual else len(place.devices)


def new_worker(place: Place) -> Worker:
    """A worker that is stopped if the `in_parallel` whose task makes it fails."""
    worker = Worker(place)
    with _registering:
        _jobs.get(_current_job.get(), weakref.WeakSet()).add(worker)
    return worker


def _as_part_of(job: str, function: Callable[[Item], Result], item: Item) -> Result:
    token = _current_job.set(job)
    try:
        return function(item)
    finally:
        _current_job.reset(token)


def _stop_workers(job: str) -> None:
    with _registering:
        workers = list(_jobs[job])
    for worker in workers:
        worker.close()


def in_parallel(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    width: int,
    description: str,
    on_result: Callable[[Item, Result], object],
    executor: Executor | None = None,
    workers: Iterable[Worker] = (),
) -> None:
    """Hands over each result as it arrives, with progress on stderr.

    Any failure, or Ctrl-C, stops `workers` and those that the tasks have made, and no others.
    """
    job = uuid.uuid4().hex
    _jobs[job] = weakref.WeakSet(workers)
    pool = executor or ThreadPoolExecutor(width)
    futures = {}
    try:
        for item in items:
            futures[pool.submit(partial(_as_part_of, job, function), item)] = item
        with progress_bars(len(items) > 1) as progress:
            for future in progress.track(as_completed(futures), len(items), description=description):
                on_result(futures[future], future.result())
    except BaseException:
        running = [future for future in futures if not future.cancel()]
        _stop_workers(job)
        while executor is None and wait(running, timeout=0.05).not_done:
            _stop_workers(job)  # a task may only now have started its own
        raise
    finally:
        del _jobs[job]
        if executor is None:
            pool.shutdown()
