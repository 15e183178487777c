"""What the kernels for convolutions and for norms share."""

import re
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

import torch

from pymiopen._bounded import Bounded
from pymiopen._interrupts import Lock
from pymiopen.errors import Error, LibraryNotFoundError, StateError

Kernel = Callable[..., Any]
Result = TypeVar("Result")
EVERYTHING = "everything=True"
MOST_SHAPES = 1 << 15


class Note(Protocol):
    def __call__(self, layer: str, what: str, why: str, *, taken: bool) -> None: ...


class Catcher:
    """Remembers what has been decided for each shape. `everything` and `note` are those of mi.torch.enable.

    Calling Python costs autograd's GPU threads tens of microseconds. So the kernel for gradients is registered only
    once one is to be taken, which `register` is called for.
    """

    def __init__(self, everything: bool, note: Note, register: Callable[[], None]) -> None:
        self.everything, self.note, self._register = everything, note, register
        self.takes_gradients = everything
        self.layers: Bounded[Hashable, str] = Bounded(MOST_SHAPES)  # for gradients, which no module is seen to ask for
        self._writing = Lock()

    def expect_gradients(self) -> None:
        if not self.takes_gradients:
            self.takes_gradients = True
            self._register()

    def remember(self, table: Bounded[Hashable, Result], key: Hashable, value: Result) -> Result:
        with self._writing:
            return table.remember(key, value)

    def attempt(self, work: Callable[[], Result], layer: str, what: str) -> tuple[Result | None, bool]:
        """The result, or None if pymiopen cannot do the work; and whether it is worth trying another time."""
        try:
            with torch.no_grad():
                return work(), True
        except (Error, torch.OutOfMemoryError) as error:
            if self.everything and isinstance(error, LibraryNotFoundError):
                raise  # or a test would pass having tested nothing
            self.note(layer, what, re.split(r"\n|(?<=\.) ", str(error))[0], taken=False)
            return None, isinstance(error, StateError | MemoryError | torch.OutOfMemoryError)
