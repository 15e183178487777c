"""Defers Ctrl-C and timeout signals (SIGALRM, SIGTERM) during critical sections.

Python may run a signal handler between any two calls. The handler's exception could then leak a C object that has
just been created, or leave a dependency between streams half recorded.
"""

import _signal  # type: ignore[import-not-found]  # `signal` wraps these calls, and takes seven times as long
import sys
from _thread import RLock
from collections.abc import Callable
from threading import get_ident, main_thread
from types import FrameType
from typing import TypeVar

Result = TypeVar("Result")

_SIGNALS = (_signal.SIGINT, _signal.SIGALRM, _signal.SIGTERM)
_main = main_thread()  # signal handlers run only on this thread


class _Uninterrupted:
    """A reentrant context manager that defers signal handlers until the outermost block ends."""

    def __init__(self) -> None:
        self.depth = 0
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._pending: list[int] = []
        self._deferring_handler = self._on_signal

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.depth:
            self._pending.append(number)
        else:
            self._handlers[number](number, frame)

    def __enter__(self) -> None:
        if get_ident() != _main.ident:
            return
        if not self.depth:
            for number in _SIGNALS:
                handler = _signal.getsignal(number)
                if callable(handler) and handler is not self._deferring_handler:
                    self._handlers[number] = handler
                    _signal.signal(number, self._deferring_handler)
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        if get_ident() != _main.ident:
            return
        self.depth -= 1
        if not self.depth:
            pending, self._pending = self._pending, []
            for number, handler in self._handlers.items():
                if _signal.getsignal(number) is self._deferring_handler:
                    _signal.signal(number, handler)
            for number in pending:
                self._handlers[number](number, None)

    def allow_during(self, wait: Callable[[], Result]) -> Result:
        """Calls `wait` with signal handlers enabled, so that a long wait is interruptible even inside a block."""
        if not self.depth or get_ident() != _main.ident:
            return wait()
        depth, self.depth = self.depth, 1
        try:
            self.__exit__()
            return wait()
        finally:
            try:
                self.__enter__()
            finally:
                self.depth = depth


uninterrupted = _Uninterrupted()


if sys.version_info < (3, 14):
    Lock = RLock
else:

    class Lock(RLock):
        """An RLock that is released if a signal handler raises while the lock is being acquired.

        From 3.14, Python may run a handler between a C type's `__enter__` and the block, and so skip `__exit__`.
        """

        def __enter__(self) -> bool:
            held = self._recursion_count()
            try:
                return self.acquire()
            except BaseException:
                if self._recursion_count() > held:
                    self.release()
                raise
