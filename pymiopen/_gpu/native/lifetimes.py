"""Releasing what an object owned, once the object is gone.

A `__del__` can be cut short by Ctrl-C, and runs whenever the collector does: in a forked child, at exit, or during a
graph capture. So an object's end is only noted, by C code, and a later call does the releasing.
"""

import weakref
from collections import deque
from collections.abc import Callable

from pymiopen._core.interrupts import uninterrupted
from pymiopen._gpu.native.library import lock, process

_releases: dict[weakref.ref[object], Callable[[], object]] = {}
dropped: deque[weakref.ref[object]] = deque()


def on_drop(owner: object, release: Callable[[], object]) -> None:
    """Has `release`, which must not refer to `owner`, called some time after `owner` is gone."""
    _releases[weakref.ref(owner, dropped.append)] = release


def release_dropped() -> None:
    if dropped and not process.forked:
        with uninterrupted, lock:
            while dropped:
                _releases.pop(dropped.popleft())()
