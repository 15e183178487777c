"""Keeping several workers busy, and leaving none behind."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed, wait
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

from pymiopen.workers.process import Place, Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()
_registering = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0))


def kernels_at_once(place: Place) -> int:
    """How many workers can run kernels there at the same time."""
    return cores() if place.virtual else len(place.devices)


def new_worker(place: Place) -> Worker:
    """A worker that `stop_workers` reaches."""
    worker = Worker(place)
    with _registering:
        _workers.add(worker)
    return worker


def stop_workers() -> None:
    with _registering:
        workers = list(_workers)
    for worker in workers:
        worker.close()


@contextlib.contextmanager
def leaving_no_workers() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        stop_workers()
        raise


def in_parallel(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    width: int,
    description: str,
    on_result: Callable[[Item, Result], object],
    executor: Executor | None = None,
) -> None:
    """Hands over each result as it arrives, with progress on stderr. Any failure, or Ctrl-C, stops the workers."""
    pool = executor or ThreadPoolExecutor(width)
    futures = {}
    console = Console(stderr=True)
    shown = len(items) > 1 and (console.is_terminal or console.is_jupyter)
    try:
        for item in items:
            futures[pool.submit(function, item)] = item
        with Progress(console=console, transient=True, disable=not shown, redirect_stdout=False) as progress:
            for future in progress.track(as_completed(futures), len(items), description=description):
                on_result(futures[future], future.result())
    except BaseException:
        running = [future for future in futures if not future.cancel()]
        stop_workers()
        while executor is None and wait(running, timeout=0.05).not_done:
            stop_workers()  # a task may only now have started its own
        raise
    finally:
        if executor is None:
            pool.shutdown()
