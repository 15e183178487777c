"""Putting off Ctrl-C, and the signals by which timeouts are made, while a step that must be whole is under way.

Python may run a signal's handler between any two calls. Its exception would then lose a C object that has just been
made, or leave a stream's order half recorded.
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
_main = main_thread()  # handlers run on no other


class _Uninterrupted:
    """A block that no handler interrupts. Signals that arrive in it are handled when the outermost one ends."""

    def __init__(self) -> None:
        self.depth = 0
        self._handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
        self._arrived: list[int] = []
        self._stand_in = self._on_signal

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.depth:
            self._arrived.append(number)
        else:
            self._handlers[number](number, frame)

    def __enter__(self) -> None:
        if get_ident() != _main.ident:
            return
        if not self.depth:
            for number in _SIGNALS:
                handler = _signal.getsignal(number)
                if callable(handler) and handler is not self._stand_in:
                    self._handlers[number] = handler
                    _signal.signal(number, self._stand_in)
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        if get_ident() != _main.ident:
            return
        self.depth -= 1
        if not self.depth:
            arrived, self._arrived = self._arrived, []
            for number, handler in self._handlers.items():
                if _signal.getsignal(number) is self._stand_in:
                    _signal.signal(number, handler)
            for number in arrived:
                self._handlers[number](number, None)

    def lifted_for(self, wait: Callable[[], Result]) -> Result:
        """Calls a long wait, which must stay interruptible wherever it is called from."""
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
        """From 3.14, Python may run a handler after a C type's `__enter__` and before the block, and so never exit."""

        def __enter__(self) -> bool:
            held = self._recursion_count()
            try:
                return self.acquire()
            except BaseException:
                if self._recursion_count() > held:
                    self.release()
                raise
