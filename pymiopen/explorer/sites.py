"""Where questions are answered: on the local GPU with the caller's MIOpen, or on the virtual device."""

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress

from pymiopen.device.runtime import as_device, device_count, device_info
from pymiopen.errors import ArgumentError, LibraryNotFoundError
from pymiopen.native.build import user_db_folder
from pymiopen.virtual.install import install
from pymiopen.virtual.launch import WITHOUT_ASSEMBLY, Launcher
from pymiopen.virtual.targets import TARGETS, current_target, find_target
from pymiopen.workers.local import local_place
from pymiopen.workers.process import Place, Worker

Item = TypeVar("Item")
Result = TypeVar("Result")

_workers: "weakref.WeakSet[Worker]" = weakref.WeakSet()
_registering = threading.Lock()


@dataclass(frozen=True)
class Site:
    place: Place
    devices: tuple[int, ...]  # alike, and the first is the one to use for a single question
    virtual: bool
    package: str = ""  # the Debian package that the library is from

    @property
    def width(self) -> int:
        """How many workers can run kernels at once."""
        return cores() if self.virtual else len(self.devices)

    def worker(self) -> Worker:
        worker = Worker(self.place)
        with _registering:
            _workers.add(worker)
        return worker

    def ask(self, worker: Worker, task: str, timeout: float | None, device: int | None = None, **arguments: Any) -> Any:
        """Runs one of the functions in probes.py."""
        where = {"device": self.devices[0] if device is None else device, "user_db": str(user_db_folder().absolute())}
        return worker.call(f"pymiopen.explorer.probes:{task}", timeout, **where, **arguments)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def find_site(target: str | None) -> Site:
    """The local GPU if there is no target or it is the target; otherwise the virtual device, installed if need be."""
    if target is not None and not isinstance(target, str):
        raise ArgumentError(f'target must be a name such as "gfx942" or "MI300X", not {target!r:.60}.')
    running_on = current_target()
    if running_on is None:
        try:
            if devices := _local_devices(target):
                return Site(local_place(), devices, virtual=False)
        except LibraryNotFoundError as error:
            if target is None:
                hint = 'To explore without a GPU, name one: target="gfx942", or --target gfx942.'
                raise LibraryNotFoundError(f"{error}\n{hint}") from None
    wanted = running_on if running_on and target in (None, running_on.arch) else find_target(str(target))
    launcher = Launcher(install(), wanted, int(os.environ["PYMIOPEN_VIRTUAL_MEMORY"]) if wanted == running_on else None)
    # Assembly solvers cannot run there, but AMD's own build would use them, so they are listed.
    cleared = dict.fromkeys([*WITHOUT_ASSEMBLY, "MIOPEN_DEBUG_DISABLE_FIND_DB"])
    place = Place(launcher.command(["python"])[0], {**launcher.environment(), **cleared})
    origin = f"Debian's libmiopen1 {launcher.build.version}" if launcher.build.version else ""
    return Site(place, (0,), virtual=True, package=origin)


def _local_devices(target: str | None) -> tuple[int, ...]:
    found = {device: device_info(device) for device in dict.fromkeys([as_device(None), *range(device_count())])}
    first = next(iter(found.values()))
    if target is None:
        return tuple(device for device, info in found.items() if info == first)
    name = target.strip().lower().partition(":")[0]
    if name.startswith("gfx"):
        return tuple(device for device, info in found.items() if info.arch == name)
    product = find_target(target)
    twins = sum((each.arch, each.units) == (product.arch, product.units) for each in TARGETS) > 1
    return tuple(
        device
        for device, info in found.items()
        if (info.arch, info.units) == (product.arch, product.units) and (not twins or product.product in info.name)
    )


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
