"""Releases an object's resources after the object has been collected.

A `__del__` can be cut short by Ctrl-C, and runs whenever the collector does: in a forked child, at exit, or during a
graph capture. So a weak reference's C callback only records the collection, and a later call does the releasing.
"""

import weakref
from collections import deque
from collections.abc import Callable

from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.library import lock, process

_releases: dict[weakref.ref[object], Callable[[], object]] = {}
dropped: deque[weakref.ref[object]] = deque()


def on_drop(owner: object, release: Callable[[], object]) -> None:
    """Schedules `release` to run some time after `owner` is collected. `release` must not refer to `owner`."""
    _releases[weakref.ref(owner, dropped.append)] = release


def release_dropped() -> None:
    if dropped and not process.forked:
        with uninterrupted, lock:
            while dropped:
                _releases.pop(dropped.popleft())()
