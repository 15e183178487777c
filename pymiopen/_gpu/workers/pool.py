"""Provides shared workers for queries and private workers for kernels, and runs tasks on several at once.

A shared worker stays, with AMD's find-db loaded. A private one is closed after its task, which frees its tensors.
"""

import os
import uuid
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed, wait
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

from cachetools import LRUCache

from pymiopen._core.interrupts import Lock
from pymiopen._gpu.workers.config import WorkerConfig
from pymiopen._gpu.workers.process import Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

# The private workers of each call of `in_parallel`. A job is named by text, as a task may be sent to another process.
_jobs: "dict[str, weakref.WeakSet[Worker]]" = {}
_current_job: ContextVar[str] = ContextVar("job", default="")
_registering = Lock()
_SHARED_PER_DEVICE = 6


def cores() -> int:
    return len(os.sched_getaffinity(0))


@cache
def _shared_workers(process: int, device: int) -> LRUCache[str, Worker]:
    return LRUCache(_SHARED_PER_DEVICE)


def shared_worker(config: WorkerConfig) -> Worker:
    """Returns a long-lived worker for queries, because loading AMD's find-db dominates a worker's first answer."""
    with _registering:
        workers, key = _shared_workers(os.getpid(), config.device), repr(config)
        if key not in workers:
            workers[key] = Worker(config)
        return workers[key]


def private_worker(config: WorkerConfig) -> Worker:
    """Returns a new worker, which the caller closes. If called in a task of `in_parallel`, a failure closes it too."""
    worker = Worker(config)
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
    progress: bool = False,
) -> None:
    """Runs `function` on each item, `width` at a time, and calls `on_result` as each result arrives.

    It shows a progress bar on stderr for several items, or with `progress`. Any failure, or Ctrl-C, stops the private
    workers of these tasks, and no others.
    """
    from pymiopen._core.progress import progress_bars  # imported late, so that plans do not load rich

    job = uuid.uuid4().hex
    _jobs[job] = weakref.WeakSet()
    pool = executor or ThreadPoolExecutor(width)
    futures = {}
    try:
        for item in items:
            futures[pool.submit(partial(_as_part_of, job, function), item)] = item
        with progress_bars(progress or len(items) > 1) as bars:
            for future in bars.track(as_completed(futures), len(items), description=description):
                on_result(futures[future], future.result())
    except BaseException:
        running = [future for future in futures if not future.cancel()]
        _stop_workers(job)
        while executor is None and wait(running, timeout=0.05).not_done:
            _stop_workers(job)  # a task may have started a worker since the last round
        raise
    finally:
        del _jobs[job]
        if executor is None:
            pool.shutdown()
